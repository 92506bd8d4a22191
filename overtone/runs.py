"""One method fitted and embedded once, or fetched from the store."""

import copy
import inspect
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone.code_hash import UntrackedCodeError
from overtone.device import DeviceLike, Hardware
from overtone.graph import fingerprint
from overtone.method import Method, Training
from overtone.progress import say
from overtone.store import Run, Store, describe_run
from overtone.workspace import home


@dataclass(frozen=True, eq=False)
class Given:
    """All that a method gets to see."""

    graph: Data
    validation: Tensor | None = None  # Edges.

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.graph, self.validation)


class Runner:
    def __init__(self, device: DeviceLike, store: bool | str | Path) -> None:
        self.device = device
        self.store = Store(home() / ("runs" if store is True else store)) if store else None
        self.trained = 0  # Runs that the store did not have.

    def run(self, method: Any, given: Given, seed: int) -> Run:
        hardware = Hardware.choose(self.device, getattr(method, "precision", "auto"))
        description = self._describe(method, given, seed, hardware)
        if self.store and description and (stored := self.store.get(description)):
            return stored
        run = _fit_and_embed(method, given, seed, hardware)
        self.trained += 1
        if self.store and description:
            self.store.put(description, run)
        return run

    def _describe(
        self, method: Any, given: Given, seed: int, hardware: Hardware
    ) -> dict[str, Any] | None:
        if not self.store or not isinstance(method, Method):
            return None
        try:
            provenance = method.provenance(given.graph)
            return describe_run(method, given.fingerprint, provenance, seed, hardware)
        except UntrackedCodeError as reason:
            say(f"{type(method).__name__} bypasses the store: {reason}.")
            return None


def _fit_and_embed(method: Any, given: Given, seed: int, hardware: Hardware) -> Run:
    # Copies, since a user's method may keep state in itself or change what it is given.
    method, graph, validation = copy.deepcopy((method, given.graph, given.validation))
    offered = {"seed": seed, "validation": validation, "device": hardware.device}
    accepted = inspect.signature(method.fit).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
    started = time.perf_counter()
    with hardware.seeded(seed):
        options = {k: v for k, v in offered.items() if takes_any or k in accepted}
        fitted = method.fit(graph, **options)
        model = fitted if hasattr(fitted, "embed") else method
        embeddings = torch.as_tensor(model.embed(graph)).detach().float().cpu()
    if embeddings.ndim != 2 or len(embeddings) != given.graph.num_nodes:
        raise ValueError(
            f"Expected embeddings of shape [{given.graph.num_nodes}, dim] from "
            f"{type(method).__name__}, got {list(embeddings.shape)}."
        )
    training = getattr(model, "training", None)
    return Run(
        embeddings,
        training if isinstance(training, Training) else Training(),
        time.perf_counter() - started,
        str(hardware) if isinstance(method, Method) else "not recorded",
    )
