"""Train several methods on one split and score them on the same test edges."""

import copy
import inspect
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from tqdm import tqdm

from overtone.code_hash import UntrackedCodeError
from overtone.device import DeviceLike, Hardware
from overtone.errors import unknown_name
from overtone.evaluation.links import CANDIDATES, LinkSplit, link_metrics, split_links
from overtone.graph import fingerprint
from overtone.method import Method, Training
from overtone.progress import say
from overtone.store import Run, Store, describe_run
from overtone.workspace import home


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each test edge's rank, for paired tests. The wrapper keeps a printed table short."""

    values: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.values)} ranks>"


def compare(
    methods: Iterable[Any] | Mapping[str, Any],
    graph: Data,
    *,
    task: str = "link",
    seeds: int | Iterable[int] = 1,
    device: DeviceLike = None,
    floors: bool = True,
    filtered: bool = True,
    store: bool | str | Path = True,
) -> pd.DataFrame:
    """One row per method and seed, with its test scores. Pass it to `summarise` for intervals.

    methods: anything with `fit` and `embed`, as a list or by name. Each is given the training
        edges without labels, and `seed`, `validation` and `device` if its `fit` takes them.
    seeds: how many, or which.
    floors: add the training-free floors of the first method that has any.
    filtered: False gives GraphFormers' protocol, where other true neighbours count as errors.
    store: the folder of finished runs. True is `runs/` in the workspace, False stores nothing.
    """
    if task != "link":
        raise unknown_name("task", task, ["link"])
    named, chosen_seeds = _name(methods), seed_list(seeds)
    added = _floors(named.values()) if floors else {}
    added = {name: floor for name, floor in added.items() if name not in named}
    split = split_links(graph)
    runner = _Runner(split, device, store)
    say(f"Comparing on {Hardware.choose(device)}. Test edges: {split.test.shape[1]:,}.")

    rows, total = [], len(named | added) * len(chosen_seeds)
    for name, method in (named | added).items():
        for seed in chosen_seeds:
            if seed == chosen_seeds[0] or not getattr(method, "deterministic", False):
                run, origin = runner.run(method, seed)
                ranks = split.rank_test(run.embeddings, filtered=filtered)
            scores = {metric: values.mean() for metric, values in link_metrics(ranks).items()}
            rows.append(
                {
                    "method": name,
                    "role": "floor" if name in added else "method",
                    "seed": seed,
                    **scores,
                    "validation": run.training.validation,
                    "steps": run.training.steps,
                    "still_improving": run.training.still_improving,
                    "seconds": run.seconds,
                    "device": run.device,
                    "candidates": min(CANDIDATES, len(ranks)),
                    "filtered": filtered,
                    "data": runner.data[:16],
                    "ranks": Ranks(ranks),
                }
            )
            left = runner.time_left(total - len(rows))
            say(f"[{len(rows)}/{total}] {name}, seed {seed}: {origin}{left}")
    return pd.DataFrame(rows)


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """3 means seeds 0, 1 and 2."""
    listed = range(seeds) if isinstance(seeds, int | np.integer) else seeds
    chosen = list(listed) if isinstance(listed, Iterable) else []
    whole = all(isinstance(seed, Integral) and int(seed) >= 0 for seed in chosen)
    if not chosen or not whole or len(set(chosen)) < len(chosen):
        raise ValueError(f"seeds is a count from 1, or distinct numbers from 0, not {seeds!r}.")
    return [int(seed) for seed in chosen]


class _Runner:
    """Fetches a run from the store, or makes it."""

    def __init__(self, split: LinkSplit, device: DeviceLike, store: bool | str | Path) -> None:
        self.split, self.device = split, device
        self.store = Store(home() / ("runs" if store is True else store)) if store else None
        self.data = fingerprint(split.train, split.validation)
        self.durations: list[float] = []

    def run(self, method: Any, seed: int) -> tuple[Run, str]:
        hardware = Hardware.choose(self.device, getattr(method, "precision", "auto"))
        description = self._describe(method, seed, hardware)
        if self.store and description and (stored := self.store.get(description)):
            return stored, "stored"
        run = self._fit_and_embed(method, seed, hardware)
        self.durations.append(run.seconds)
        if self.store and description:
            self.store.put(description, run)
        return run, f"{run.seconds:.0f} s"

    def time_left(self, runs: int) -> str:
        if not runs or not self.durations:
            return ""
        return f", about {tqdm.format_interval(runs * float(np.mean(self.durations)))} left"

    def _describe(self, method: Any, seed: int, hardware: Hardware) -> dict[str, Any] | None:
        if not self.store or not isinstance(method, Method):
            return None
        try:
            return describe_run(method, self.data, seed, hardware)
        except UntrackedCodeError as reason:
            say(f"{type(method).__name__} bypasses the store: {reason}.")
            return None

    def _fit_and_embed(self, method: Any, seed: int, hardware: Hardware) -> Run:
        # Copies, since a user's method may keep state in itself or change what it is given.
        method, graph, validation = copy.deepcopy((method, self.split.train, self.split.validation))
        offered = {"seed": seed, "validation": validation, "device": hardware.device}
        accepted = inspect.signature(method.fit).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
        started = time.perf_counter()
        with hardware.seeded(seed):
            options = {k: v for k, v in offered.items() if takes_any or k in accepted}
            fitted = method.fit(graph, **options)
            model = fitted if hasattr(fitted, "embed") else method
            embeddings = torch.as_tensor(model.embed(graph)).detach().float().cpu()
        training = getattr(model, "training", None)
        return Run(
            embeddings,
            training if isinstance(training, Training) else Training(),
            time.perf_counter() - started,
            str(hardware) if isinstance(method, Method) else "not recorded",
        )


def _name(methods: Iterable[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """A listed method is called by its class, and by its settings where classes repeat."""
    if isinstance(methods, Mapping):
        named = dict(methods)
    elif hasattr(methods, "fit"):
        raise TypeError("compare takes a list of methods: write compare([method], graph).")
    else:
        listed, named = list(methods), {}
        classes = Counter(type(method).__name__ for method in listed)
        for method in listed:
            name = type(method).__name__
            if classes[name] > 1 and isinstance(method, Method):
                name = _distinguish(method, listed)
            named[f"{name} #{len(named) + 1}" if name in named else name] = method
    if not named:
        raise ValueError("compare needs at least one method.")
    for method in named.values():
        if isinstance(method, type) or not hasattr(method, "fit"):
            raise TypeError(f"{method!r} is not a method. Pass an object with fit, as HashCode().")
    return named


def _distinguish(method: Method, listed: list[Any]) -> str:
    peers = [dict(other) for other in listed if type(other) is type(method)]
    differing = [f"{k}={v!r}" for k, v in method if any(peer[k] != v for peer in peers)]
    return f"{type(method).__name__}({', '.join(differing)})"


def _floors(methods: Iterable[Any]) -> dict[str, Method]:
    return next((found for m in methods if isinstance(m, Method) and (found := m.floors())), {})
