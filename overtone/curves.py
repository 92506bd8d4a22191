"""Training runs followed step by step: losses, validation scores and signs of collapse."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone import collapse
from overtone.code_hash import UntrackedCodeError, code_hash, remember_code
from overtone.evaluation.probe import classify_splits
from overtone.evaluation.proportions import accuracy, proportion
from overtone.evaluation.tasks.attempt import label_free
from overtone.evaluation.tasks.link import LinkTask
from overtone.evaluation.tasks.node import NodeTask
from overtone.graph import distinct_edges
from overtone.method import Interrupted, Moment
from overtone.progress import say
from overtone.runs import Given, Runner

SAMPLED_EDGES = 1000
# Checks start close together, where scores move fastest, and end a tenth of the cap apart.
GROWTH, CHECKS_PER_CAP = 1.6, 10


@dataclass
class Curve:
    """One run. `kept` checks the weights that `fit` returned, which need not be the last."""

    losses: list[dict[str, float]] = field(default_factory=list)
    checks: list[dict[str, float]] = field(default_factory=list)
    kept: dict[str, float] = field(default_factory=dict)
    singular_values: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Watch:
    record: Callable[[Moment], None]
    on_change: Callable[[], None]
    state: dict[str, Any]  # Kept in checkpoints, so that a resumed curve has its beginning.

    def __call__(self, moment: Moment) -> None:
        self.record(moment)
        self.on_change()


@remember_code
class Curves:
    """Trains on a task's training part and scores its validation part. Test data is never read.

    The checks only observe: the model is the one that an unwatched `fit` gives.
    """

    def __init__(self, graph: Data, task: str, runner: Runner, processes: int = 1) -> None:
        self.runner, self.processes = runner, processes
        self.task = LinkTask(graph) if task == "link" else NodeTask(graph)
        if isinstance(self.task, LinkTask):
            self.given = Given(self.task.graph, self.task.split.validation)
            self.metric, edges = "P@1", self.task.split.validation
        else:
            self.given, self.metric, edges = self.task.given, "accuracy", distinct_edges(graph)
        self._edges = edges[:, np.random.default_rng(0).permutation(edges.shape[1])[:SAMPLED_EDGES]]
        self._needed = edges.unique().numpy()
        self._sample = self._edges.unique() if edges.numel() else torch.arange(graph.num_nodes)
        self.runs: dict[tuple[str, int], Curve] = {}
        self.floors: dict[str, float] = {}
        self.model: Any = None  # The first method's, at the first seed.
        self.interrupted = False

    def train(
        self,
        methods: Mapping[str, Any],
        seeds: list[int],
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """An interrupt ends the training and not the program, and keeps the best model so far."""
        for name, method in methods.items():
            if self.processes > 1 and "processes" not in inspect.signature(method.fit).parameters:
                raise ValueError(f"{name} trains in one process. Leave `processes` at 1.")
        self.runs, self.model, self.interrupted = {}, None, False
        try:
            for name, floor in next(iter(methods.values())).floors().items():
                if floor.deterministic:
                    z = self.runner.run(floor, self.given, 0).output
                    self.floors[name] = self._score(z)["score"]
            for name, method in methods.items():
                for seed in seeds:
                    self.runs[name, seed] = curve = Curve()
                    self._follow(label_free(method), seed, curve, on_change)
                    on_change()
        except KeyboardInterrupt as interrupt:
            self.interrupted = True
            if self.model is None:
                if not isinstance(interrupt, Interrupted):
                    raise
                self.model = interrupt.model
            say(f"Interrupted. The best model so far is kept: {self.model!r}")

    def frame(self, part: str) -> pd.DataFrame:
        """The "losses", "checks" or "kept" of all runs, with their method and seed."""
        rows = [
            {"method": name, "seed": seed} | row
            for (name, seed), curve in self.runs.items()
            for row in ([curve.kept] if part == "kept" else getattr(curve, part))
            if row
        ]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["method", "seed", "epoch"])

    def frames(self) -> dict[str, pd.DataFrame]:
        """Those three, and the "floors" that the checks are set against."""
        floors = pd.DataFrame({"method": list(self.floors), "score": list(self.floors.values())})
        found = {part: self.frame(part) for part in ("losses", "checks", "kept")}
        return found | {"floors": floors, "checks": found["checks"].assign(metric=self.metric)}

    def save_model(self, folder: Path) -> Path:
        """An interrupted model gets a name of its own, so that it never replaces a finished one."""
        return self.model.save(
            folder / ("model-interrupted" if self.model.training.interrupted else "model")
        )

    def _follow(self, method: Any, seed: int, curve: Curve, on_change: Callable[[], None]) -> None:
        store, key, is_first = self.runner.store, self._key(method, seed), self.model is None
        if store and key and (stored := store.read(key)):
            with suppress(OSError, ValueError):  # A model that is gone or damaged is trained again.
                if is_first:
                    folder = store.path(key).with_suffix(".model")
                    self.model = type(method).load(folder, device=self.runner.device)
                vars(curve).update(stored[1])
                return

        options: dict[str, Any] = {"seed": seed, "device": self.runner.device}
        options["watch"] = _Watch(
            lambda moment: self._record(curve, moment), on_change, vars(curve)
        )
        options["checkpoints"] = self.runner.checkpoints if key else None
        if "validation" in inspect.signature(method.fit).parameters:
            options["validation"] = self.given.validation
        if self.processes > 1:
            options["processes"] = self.processes
        model = method.fit(graph := self.given.graph, **options)
        self.model = model if is_first else self.model
        z = model.embed(graph)
        curve.kept = {"steps": model.training.steps} | self._check(z)
        curve.singular_values["kept"] = collapse.singular_values(z[self._sample]).tolist()
        if store and key:
            if is_first:
                with suppress(OSError):  # Without room for it, a rerun trains again.
                    model.save(store.path(key).with_suffix(".model"))
            store.write(key, z, vars(curve), "embeddings")

    def _record(self, curve: Curve, moment: Moment) -> None:
        if moment.losses:
            curve.losses.append({"epoch": moment.epoch} | moment.losses)
        last = curve.checks[-1]["step"] if curve.checks else -np.inf
        gap = min(max(2, last * (GROWTH - 1)), max(1, moment.cap // CHECKS_PER_CAP))
        if moment.step >= min(last + gap, moment.cap):
            z = moment.embed(self._needed)
            if not curve.checks:
                curve.singular_values["start"] = collapse.singular_values(z[self._sample]).tolist()
            curve.checks.append({"step": moment.step, "epoch": moment.epoch} | self._check(z))

    def _check(self, z: Tensor) -> dict[str, float]:
        return self._score(z) | {
            "effective rank": collapse.effective_rank(z[self._sample]),
            "any pair": collapse.mean_cosine(z[self._sample]),
            "linked pair": collapse.linked_cosine(z, self._edges),
        }

    def _score(self, z: Tensor) -> dict[str, float]:
        if isinstance(task := self.task, LinkTask):
            ranks = task.split.rank_validation(z)
            return proportion(float(np.mean(ranks == 1)), len(ranks))
        return accuracy(classify_splits(z, task.y, task.masks[:, :2]) == task.y, task.masks[:, 1])

    def _key(self, method: Any, seed: int) -> dict[str, Any] | None:
        try:
            watched = [code_hash(Curves), self.task.data, self.processes]
        except UntrackedCodeError:
            return None
        description = self.runner.describe(method, self.given, seed)
        return description and description | {"watched": watched}
