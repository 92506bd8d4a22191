"""Finished runs on disk, so that a rerun or an interrupted sweep does only what is missing."""

import hashlib
import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from overtone.code_hash import code_hash
from overtone.device import Hardware
from overtone.method import Method, Training
from overtone.progress import say
from overtone.workspace import atomic

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    output: Tensor  # Embeddings [nodes, dim], or the scores [pairs] of a model without any.
    training: Training
    seconds: float
    device: str


def describe_run(
    method: Method, data: str, provenance: dict[str, str], seed: int, hardware: Hardware
) -> dict[str, Any]:
    """All that decides a run's embeddings. `data` is a hash of what the method is given."""
    return {
        "format": FORMAT_VERSION,
        "method": f"{type(method).__module__}.{type(method).__qualname__}",
        "settings": method.model_dump(mode="json") | {"precision": hardware.precision},
        "provenance": provenance,
        "data": data,
        "seed": seed,
        "device": hardware.device.type,
        "code": code_hash(type(method), "overtone.runs"),
        "libraries": {name: version(name) for name in ("torch", "torch-geometric", "transformers")},
    }


@dataclass(frozen=True)
class Store:
    """A folder with one safetensors file per run, named by the hash of its description."""

    folder: Path

    def get(self, description: dict[str, Any]) -> Run | None:
        path = self._path(description)
        if not path.is_file():
            return None
        try:
            with safe_open(path, "pt") as file:
                facts = json.loads(file.metadata()["run"])
                (output,) = map(file.get_tensor, file.keys())
        except SafetensorError:
            say(f"{path} is damaged, so that run is repeated.")
            return None
        return Run(output, Training(**facts["training"]), facts["seconds"], facts["device"])

    def put(self, description: dict[str, Any], run: Run) -> None:
        facts = {"training": asdict(run.training), "seconds": run.seconds, "device": run.device}
        metadata = {
            "format": str(FORMAT_VERSION),
            "description": json.dumps(description),
            "run": json.dumps(facts),
        }
        with atomic(self._path(description)) as path:
            name = "embeddings" if run.output.ndim == 2 else "scores"
            save_file({name: run.output.contiguous()}, path, metadata)

    def _path(self, description: dict[str, Any]) -> Path:
        key = hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
        return self.folder / f"{key[:32]}.safetensors"
