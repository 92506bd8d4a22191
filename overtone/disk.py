"""Arrays that are too large for memory, mapped from files."""

import math
import os
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from overtone import processes
from overtone.workspace import atomic, home

# Some nodes, and their rows.
Block = tuple[np.ndarray | slice, Tensor]

MAPPED_ABOVE = 2 * 2**30
BLOCK_ROWS = 4096


def scratch(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """An empty float32 tensor. A large one on a CPU lies in a nameless file in `runs/`."""
    if device.type != "cpu" or (size := 4 * math.prod(shape)) <= MAPPED_ABOVE:
        return torch.empty(shape, device=device)
    (folder := home() / "runs").mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free) / 2:
        raise OSError(
            f"{size / 1e9:,.1f} GB of working space would take over half of the {free / 1e9:,.1f} "
            f"GB that is free in {folder}. Set OVERTONE_HOME to a folder on a larger disk."
        )
    with TemporaryFile(dir=folder) as file:
        _reserve(file, size)
        return torch.from_numpy(np.memmap(file, np.float32, "r+", shape=shape))


def row_blocks(total: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, total, BLOCK_ROWS))


def collect(blocks: Iterable[Block], nodes: int, out: str | Path | None = None) -> Tensor:
    """The blocks as one float32 CPU tensor [nodes, dim], with 0 in the rows that none gave.

    With `out` they go straight to that .npy file. Changing the tensor leaves the file as it is.
    """
    if out is not None and (path := Path(out).expanduser()).suffix != ".npy":
        raise ValueError(f"out must end in .npy, not {str(out)!r}. write_embeddings has others.")
    first = next(blocks := iter(blocks))
    shape, blocks = (nodes, first[1].shape[1]), chain([first], blocks)
    if out is None:
        return torch.from_numpy(_fill(np.zeros(shape, np.float32), blocks))
    if processes.rank() == 0:
        with atomic(path) as partial:
            z = np.lib.format.open_memmap(partial, "w+", np.float32, shape)
            with partial.open("r+b") as file:
                _reserve(file, partial.stat().st_size)
            _fill(z, blocks)
            z.flush()
            del z
    for _ in blocks:  # The other processes compute their shares.
        pass
    return torch.from_numpy(np.load(processes.by_first(lambda: path), mmap_mode="c"))


def _fill(z: np.ndarray, blocks: Iterable[Block]) -> np.ndarray:
    for rows, values in blocks:
        z[rows] = values.detach().float().cpu().numpy()
    return z


def _reserve(file: BinaryIO, size: int) -> None:
    """A mapped write that finds the disk full would kill the process. This raises instead."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
