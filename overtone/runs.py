"""One method fitted and embedded once, or fetched from the store."""

import copy
import hashlib
import inspect
import time
from collections.abc import Callable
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
from overtone.store import Run, Store, describe_call, describe_run
from overtone.workspace import home


@dataclass(frozen=True, eq=False)
class Given:
    """All that a method gets to see. `fit` sees only the first two."""

    graph: Data
    validation: Tensor | None = None  # Edges.
    pairs: Tensor | None = None  # To be scored, by a model that has no embeddings.
    whole: Data | None = None  # To be embedded too. Its rows follow those of `graph`.

    @cached_property
    def fingerprint(self) -> str:
        seen = fingerprint(self.graph, self.validation)
        if self.whole is not None:
            return seen + fingerprint(self.whole, None)
        return (
            seen
            if self.pairs is None
            else seen + hashlib.sha256(self.pairs.numpy().data).hexdigest()
        )


class Runner:
    def __init__(self, device: DeviceLike, store: bool | str | Path) -> None:
        self.device = device
        self.store = Store(home() / ("runs" if store is True else store)) if store else None
        self.checkpoints = self.store.folder / "checkpoints" if self.store else None
        self.trained = 0  # Runs that the store did not have.

    def run(self, method: Any, given: Given, seed: int) -> Run:
        hardware = Hardware.choose(self.device, getattr(method, "precision", "auto"))
        description = self.describe(method, given, seed)
        if self.store and description and (stored := self.store.get(description)):
            return stored
        run = _fit_and_read(
            method, given, seed, hardware, self.checkpoints if description else None
        )
        self.trained += 1
        if self.store and description:
            self.store.put(description, run)
        return run

    def derive(self, function: Callable[..., Tensor], *arguments: object) -> Tensor:
        """`function(*arguments)`, stored like a run. Mark the function with `remember_code`."""
        if not self.store:
            return function(*arguments)
        try:
            description = describe_call(function, arguments)
        except UntrackedCodeError:
            return function(*arguments)
        derived = Store(self.store.folder / "derived")
        if stored := derived.read(description):
            return stored[0]
        value = function(*arguments)
        derived.write(description, value, None, "value")
        return value

    def describe(self, method: Any, given: Given, seed: int) -> dict[str, Any] | None:
        """The key of a run, or None if it cannot be stored."""
        if not self.store or not isinstance(method, Method):
            return None
        try:
            provenance = method.provenance(given.graph)
            hardware = Hardware.choose(self.device, method.precision)
            return describe_run(method, given.fingerprint, provenance, seed, hardware)
        except UntrackedCodeError as reason:
            say(f"{type(method).__name__} bypasses the store: {reason}.")
            return None


def _fit_and_read(
    method: Any, given: Given, seed: int, hardware: Hardware, checkpoints: Path | None
) -> Run:
    # Copies, since a user's method may keep state in itself or change what it is given.
    method, given = copy.deepcopy((method, given))
    offered: dict[str, Any] = {
        "seed": seed,
        "validation": given.validation,
        "device": hardware.device,
    }
    accepted = inspect.signature(method.fit).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
    graphs = [given.graph] if given.whole is None else [given.graph, given.whole]
    sizes = [graph.num_nodes for graph in graphs]
    started = time.perf_counter()
    with hardware.seeded(seed):
        options = {k: v for k, v in offered.items() if takes_any or k in accepted}
        if checkpoints and "checkpoints" in accepted:
            options["checkpoints"] = checkpoints
        fitted = method.fit(given.graph, **options)
        model = fitted if hasattr(fitted, "embed") or hasattr(fitted, "score_pairs") else method
        if given.pairs is not None and not hasattr(model, "embed"):
            output = _scores(model, given.graph, given.pairs)
        else:
            output = torch.cat(
                [_embeddings(model, *each) for each in zip(graphs, sizes, strict=True)]
            )
    training = getattr(model, "training", None)
    return Run(
        output,
        training if isinstance(training, Training) else Training(),
        time.perf_counter() - started,
        str(hardware) if isinstance(method, Method) else "not recorded",
    )


def _embeddings(model: Any, graph: Data, num_nodes: int) -> Tensor:
    embed = getattr(model, "embed", None) or getattr(model, "node_vectors", None)
    if embed is None:
        raise TypeError(f"{type(model).__name__} has no `embed`, so it cannot classify nodes.")
    z = torch.as_tensor(embed(graph)).detach().float().cpu()
    if z.ndim != 2 or len(z) != num_nodes:
        raise ValueError(
            f"Expected embeddings of shape [{num_nodes}, dim] from {type(model).__name__}, "
            f"got {list(z.shape)}."
        )
    return z


def _scores(model: Any, graph: Data, pairs: Tensor) -> Tensor:
    if not hasattr(model, "score_pairs"):
        raise TypeError(f"{type(model).__name__} needs `embed` or `score_pairs` to rank links.")
    scores = torch.as_tensor(model.score_pairs(graph, pairs)).detach().float().cpu()
    if scores.shape != pairs.shape[1:]:
        raise ValueError(
            f"Expected {pairs.shape[1]} scores from {type(model).__name__}, one for each pair, "
            f"got shape {list(scores.shape)}."
        )
    return scores
