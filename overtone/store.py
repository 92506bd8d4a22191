"""Finished runs on disk, so that a rerun or an interrupted sweep does only what is missing."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from torch import Tensor

from overtone.code_hash import code_hash
from overtone.device import Hardware
from overtone.method import Method, Training
from overtone.processes import by_first
from overtone.progress import say
from overtone.tensor_files import DamagedError, read_tensors, write_tensors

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


def describe_call(function: Callable[..., Any], arguments: Iterable[object]) -> dict[str, Any]:
    """All that decides the value of a pure function of tensors, numbers and strings."""
    return {
        "format": FORMAT_VERSION,
        "function": f"{function.__module__}.{function.__qualname__}",
        "arguments": [_summary(argument) for argument in arguments],
        "code": code_hash(function),
        "libraries": {name: version(name) for name in ("torch", "scipy")},
    }


def _summary(argument: object) -> object:
    if not isinstance(argument, Tensor):
        return argument
    digest = hashlib.sha256(argument.contiguous().numpy().data).hexdigest()
    return f"{argument.dtype} {list(argument.shape)} {digest}"


@dataclass(frozen=True)
class Store:
    """A folder with one safetensors file per run, named by the hash of its description."""

    folder: Path

    def get(self, description: dict[str, Any]) -> Run | None:
        if (stored := self.read(description)) is None:
            return None
        output, facts = stored
        return Run(output, Training(**facts["training"]), facts["seconds"], facts["device"])

    def put(self, description: dict[str, Any], run: Run) -> None:
        facts = {"training": asdict(run.training), "seconds": run.seconds, "device": run.device}
        self.write(
            description, run.output, facts, "embeddings" if run.output.ndim == 2 else "scores"
        )

    def read(self, description: dict[str, Any]) -> tuple[Tensor, Any] | None:
        try:
            tensors, metadata = by_first(lambda: read_tensors(self.path(description)))
        except FileNotFoundError:
            return None
        except DamagedError as error:
            say(f"{error}, so that run is repeated.")
            return None
        (output,) = tensors.values()
        return output, json.loads(metadata["run"])

    def write(self, description: dict[str, Any], output: Tensor, facts: Any, name: str) -> None:
        metadata = {
            "format": str(FORMAT_VERSION),
            "description": json.dumps(description),
            "run": json.dumps(facts),
        }
        try:
            by_first(lambda: write_tensors(self.path(description), {name: output}, metadata))
        except OSError as error:
            say(f"The result is used, but a rerun will have to compute it again. {error}")

    def path(self, description: dict[str, Any]) -> Path:
        key = hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
        return self.folder / f"{key[:32]}.safetensors"
