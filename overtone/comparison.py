"""Train several methods on the same splits and score them on the same test items."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from overtone.device import DeviceLike, Hardware
from overtone.errors import unknown_name
from overtone.evaluation.links import CANDIDATES
from overtone.evaluation.tasks import Task, make_task
from overtone.evaluation.tasks.node import Hits
from overtone.jobs import finished
from overtone.method import Method
from overtone.per_split import PerSplit
from overtone.progress import Countdown, say
from overtone.runs import Runner


def compare(
    methods: Iterable[Any] | Mapping[str, Any],
    graph: Data,
    *,
    task: str = "link",
    seeds: int | Iterable[int] = 1,
    one_seed: Collection[str] = (),
    device: DeviceLike = None,
    floors: bool = True,
    filtered: bool = True,
    candidates: int | str = CANDIDATES,
    train_share: float = 1.0,
    store: bool | str | Path = True,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """One row per method and seed, with its test scores. Pass it to `summarise` for intervals.

    methods: anything with `fit`, and `embed` or `score_pairs`, as a list or by name. Each gets
        the graph without labels or test edges, and `seed`, `validation` and `device` if its
        `fit` takes them. A supervised one also gets a split's training and validation labels.
    task: "link" ranks held-out edges, and "node" classifies nodes with a linear probe.
        "transductive" and "inductive" rank each node's classes with an MLP.
    seeds: how many, or which.
    one_seed: the names of slow methods that get only the first seed.
    floors: add the training-free floors of the first method that has any.
    filtered: False gives GraphFormers' protocol, where other true neighbours count as errors.
    candidates: 300 ranks a held-out edge within its block, and "all" among all nodes.
    train_share: keep only this share of the training edges.
    store: the folder of finished runs. True is `runs/` in the workspace, False stores nothing.
    executor: a `concurrent.futures` one, such as Dask's, that gets a job per method and seed.
    """
    named, chosen_seeds = _name(methods), seed_list(seeds)
    for name in one_seed:
        if name not in named:
            raise unknown_name("method", name, named)
    problem = make_task(
        task, graph, filtered=filtered, candidates=candidates, train_share=train_share
    )
    runner = Runner(device, store)
    added = _floors(named.values()) if floors else {}
    added = {name: floor for name, floor in added.items() if name not in named}
    say(f"Comparing on {Hardware.choose(device)}. {problem}")

    line_up = named | added
    listed = {name: chosen_seeds[:1] if name in one_seed else chosen_seeds for name in line_up}
    # One run of a method that ignores its seed serves every seed.
    seeds_of = {
        name: chosen_seeds[:1] if getattr(method, "deterministic", False) else listed[name]
        for name, method in line_up.items()
    }
    jobs = {
        (name, seed): partial(_score, problem, line_up[name], seed, runner)
        for name in line_up
        for seed in seeds_of[name]
    }
    scored, countdown = {}, Countdown(len(jobs))
    for (name, seed), (scores, was_stored) in finished(jobs, executor):
        scored[name, seed] = scores
        countdown.done(f"{name}, seed {seed}", stored=was_stored)
    return pd.DataFrame(
        {"method": name, "role": "floor" if name in added else "method", "seed": seed}
        | scored.get((name, seed), scored[name, chosen_seeds[0]])
        for name in line_up
        for seed in listed[name]
    )


def _score(problem: Task, method: Any, seed: int, runner: Runner) -> tuple[dict[str, Any], bool]:
    """A row's scores and costs, and whether the store had all its runs."""
    trained = runner.trained
    attempt = problem.attempt(method, seed, runner)
    runs = attempt.runs
    return {
        **problem.test(attempt),
        "steps": round(np.mean([run.training.steps for run in runs])),
        "still_improving": any(run.training.still_improving for run in runs),
        "seconds": np.mean([run.seconds for run in runs]),
        "device": runs[0].device,
        "data": problem.data,
    }, runner.trained == trained


def best_on_validation(results: pd.DataFrame, variants: Sequence[str], name: str) -> pd.DataFrame:
    """Node results with rows `name` put first: in each split, the best of `variants`.

    The best is the one whose validation accuracy, averaged over the seeds, is highest.
    """
    rows = [results[results["method"] == variant].sort_values("seed") for variant in variants]
    hits = [list(variant["hits"]) for variant in rows]
    validation = np.array([[run.validation for run in runs] for runs in hits])
    correct = np.array([[run.correct for run in runs] for runs in hits])
    winners, splits = validation.mean(axis=1).argmax(axis=0), np.arange(validation.shape[-1])
    usual = rows[np.bincount(winners).argmax()].assign(method=name).to_dict("records")
    for seed, row in enumerate(usual):
        picked = (winners, seed, splits)
        row |= Hits(correct[picked], row["hits"].is_test, validation[picked]).columns()
    return pd.concat([pd.DataFrame(usual), results], ignore_index=True)


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """3 means seeds 0, 1 and 2."""
    listed = range(seeds) if isinstance(seeds, int | np.integer) else seeds
    chosen = list(listed) if isinstance(listed, Iterable) else []
    whole = all(isinstance(seed, Integral) and int(seed) >= 0 for seed in chosen)
    if not chosen or not whole or len(set(chosen)) < len(chosen):
        raise ValueError(f"seeds is a count from 1, or distinct numbers from 0, not {seeds!r}.")
    return [int(seed) for seed in chosen]


def _name(methods: Iterable[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """A listed method is called by its class, and by its settings where classes repeat."""
    if isinstance(methods, Mapping):
        named = dict(methods)
    elif _is_method(methods):
        raise TypeError("compare takes a list of methods: write compare([method], graph).")
    else:
        listed, named = list(methods), {}
        classes = Counter(_class_name(method) for method in listed)
        for method in listed:
            name = _class_name(method)
            if classes[name] > 1 and isinstance(method, Method):
                name = _distinguish(method, listed)
            named[f"{name} #{len(named) + 1}" if name in named else name] = method
    if not named:
        raise ValueError("compare needs at least one method.")
    for method in named.values():
        if isinstance(method, type) or not _is_method(method):
            raise TypeError(f"{method!r} is not a method. Pass an object with fit, as HashCode().")
    return named


def _is_method(method: object) -> bool:
    return hasattr(method, "fit") or isinstance(method, PerSplit)


def _class_name(method: object) -> str:
    return type(method.methods[0] if isinstance(method, PerSplit) else method).__name__


def _distinguish(method: Method, listed: list[Any]) -> str:
    peers = [dict(other) for other in listed if type(other) is type(method)]
    differing = [f"{k}={v!r}" for k, v in method if any(peer[k] != v for peer in peers)]
    return f"{type(method).__name__}({', '.join(differing)})"


def _floors(methods: Iterable[Any]) -> Mapping[str, Any]:
    offered = (method.floors() for method in methods if isinstance(method, Method | PerSplit))
    return next((floors for floors in offered if floors), {})
