"""The whole state of a fit in progress, so that a rerun carries on where it was cut off."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone.code_hash import UntrackedCodeError
from overtone.device import Hardware
from overtone.graph import fingerprint
from overtone.method import Method, Watch
from overtone.processes import by_first, is_first
from overtone.progress import say
from overtone.store import Store, describe_run
from overtone.tensor_files import DamagedError, read_tensors, write_tensors

FORMAT_VERSION = 1
SECONDS, WRITING_SHARE = 60, 0.05

# JSON values and tensors, nested at will.
State = dict[str, Any]


class Checkpoint:
    """One file, named by all that decides the run, so that no other run can resume from it.

    Without a path it does nothing. A `watch` with a dictionary `state` has that kept too.
    """

    def __init__(
        self, path: Path | None = None, hardware: Hardware | None = None, watch: Watch | None = None
    ) -> None:
        self.path, self.watched = path, getattr(watch, "state", {})
        self.gpus = [hardware.device] if hardware and hardware.device.type == "cuda" else []
        self.interval = float(os.environ.get("OVERTONE_CHECKPOINT_SECONDS", SECONDS))
        self.due = time.monotonic() + self.interval

    def offer(self, state: Callable[[], State]) -> None:
        """Write the state if it is time to."""
        if self.path is None or not is_first() or (started := time.monotonic()) < self.due:
            return
        tensors: dict[str, Tensor] = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            tensors[name := str(len(tensors))] = tensor
            return {"tensor": name}

        random = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self.gpus)]
        text = json.dumps(state() | {"random": random, "watched": self.watched}, default=set_aside)
        try:
            write_tensors(self.path, tensors, {"format": str(FORMAT_VERSION), "state": text})
        except OSError as error:
            say(f"Training goes on without a new checkpoint. {error}", again=False)
        spent = time.monotonic() - started
        self.due = time.monotonic() + (self.interval and max(self.interval, spent / WRITING_SHARE))

    def resume(self, restore: Callable[[State], None]) -> None:
        """Hand any state that was written to `restore`, and then put the random state back."""
        if (path := self.path) is None:
            return
        try:
            tensors, metadata = by_first(lambda: read_tensors(path))
        except FileNotFoundError:
            return
        except DamagedError as error:
            say(f"{error}, so training starts again.")
            return
        state = json.loads(
            metadata["state"], object_hook=lambda d: tensors.get(d.get("tensor", ""), d)
        )
        say(f"Resuming from the checkpoint at step {state['steps']}.")
        restore(state)
        self.watched.update(state["watched"])
        torch.set_rng_state(state["random"][0])
        for gpu, random in zip(self.gpus, state["random"][1:], strict=True):
            torch.cuda.set_rng_state(random, gpu)

    def remove(self) -> None:
        if self.path and is_first():
            self.path.unlink(missing_ok=True)


def checkpoint_for(
    folder: str | Path | None,
    method: Method,
    graph: Data,
    held: Tensor | None,
    seed: int,
    hardware: Hardware,
    watch: Watch | None,
) -> Checkpoint:
    """`held` is whatever else `fit` was given: validation edges, or a split's labels."""
    if folder is None:
        return Checkpoint()
    try:
        key = describe_run(
            method, fingerprint(graph, held), method.provenance(graph), seed, hardware
        )
    except UntrackedCodeError as reason:
        say(f"{type(method).__name__} gets no checkpoints: {reason}.")
        return Checkpoint()
    path = Store(Path(folder).expanduser()).path(key | {"checkpoint": hasattr(watch, "state")})
    return Checkpoint(path, hardware, watch)


def restore_optimiser(optimiser: torch.optim.Optimizer, state: State) -> None:
    """JSON has turned the weights' numbers into strings."""
    optimiser.load_state_dict(state | {"state": {int(k): v for k, v in state["state"].items()}})
