"""safetensors files that are written whole, and notice when they have been damaged."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from overtone.workspace import atomic


class DamagedError(ValueError):
    """A file that is not as it was written."""


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    if len({tensor.untyped_storage().data_ptr() for tensor in plain.values()}) < len(plain):
        plain = {name: tensor.clone() for name, tensor in plain.items()}  # It refuses shared ones.
    with atomic(path) as partial:
        try:
            save_file(plain, partial, metadata | {"crc32": _checksum(plain, metadata)})
        except SafetensorError as error:
            raise OSError(f"Could not write {path}: {error}") from None


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        # The default opens the path twice, and so can mix two writers' files.
        with safe_open(path, "pt", backend="pread") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
    except SafetensorError as error:
        raise DamagedError(f"{path} is damaged ({error})") from None
    if "crc32" in metadata and metadata.pop("crc32") != _checksum(tensors, metadata):
        raise DamagedError(f"{path} is damaged (its checksum differs)")
    return tensors, metadata


def _checksum(tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> str:
    value = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        value = zlib.crc32(f"{name} {tensor.dtype} {[*tensor.shape]}".encode(), value)
        if tensor.numel():
            value = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, value)
    return f"{value:08x}"
