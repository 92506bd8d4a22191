"""A search over a method's settings that sees validation scores only."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from overtone.device import DeviceLike
from overtone.errors import unknown_name
from overtone.evaluation.tasks import make_task
from overtone.method import Method
from overtone.per_split import PerSplit, per_split
from overtone.progress import Countdown
from overtone.runs import Runner

# A space of few settings may run out. This many repeats in a row end the search.
MOST_REPEATS = 200


@dataclass(frozen=True, eq=False)
class Tuning:
    best: Method
    """The best mean validation score: the one to embed with."""
    chosen: Method | PerSplit
    """Each split's own best: the one to pass to `compare`. With one split it is `best`."""
    trials: pd.DataFrame
    """One row per trial, with its settings, its validation score and the method itself."""


def tune(
    method: Method,
    graph: Data,
    *,
    trials: int = 20,
    task: str = "node",
    space: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: DeviceLike = None,
    store: bool | str | Path = True,
) -> Tuning:
    """Try `trials` distinct settings, the first being `method` itself.

    space: a list of values, or an Optuna distribution, for each setting. By default the method's.
    task: "node" scores validation accuracy, and "link" the validation edges' MRR.

    With one split, Optuna's TPE learns from earlier trials. With several, trials are drawn at
    random: one split's validation nodes are another's test nodes, and must not steer the search.
    """
    import optuna

    if not isinstance(trials, int) or trials < 1:
        raise ValueError(f"trials is a count from 1, not {trials!r}.")
    distributions = _distributions(method, graph, space)
    problem, runner = make_task(task, graph), Runner(device, store)
    sampler = optuna.samplers.TPESampler if problem.splits == 1 else optuna.samplers.RandomSampler
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed))
    scores: dict[Method, np.ndarray] = {}
    countdown = Countdown(trials)

    def score(candidate: Method) -> float:
        if candidate not in scores:
            trained = runner.trained
            try:
                scores[candidate] = problem.validation(problem.attempt(candidate, seed, runner))
            except FloatingPointError:  # It diverged.
                scores[candidate] = np.full(problem.splits, np.nan)
            outcome = f"{candidate!r}, validation {scores[candidate].mean():.3f}"
            countdown.done(outcome, stored=runner.trained == trained)
        return float(np.nan_to_num(scores[candidate].mean()))

    score(method)
    repeats = 0
    while len(scores) < trials and repeats < MOST_REPEATS:
        trial = study.ask(distributions)
        candidate = method.replace(**trial.params)
        repeats = repeats + 1 if candidate in scores else 0
        study.tell(trial, score(candidate))
    return _outcome(scores, list(distributions))


def _distributions(method: Method, graph: Data, space: Mapping[str, Any] | None) -> dict[str, Any]:
    from optuna.distributions import BaseDistribution, CategoricalDistribution

    if not isinstance(method, Method):
        raise TypeError(f"tune takes a method with settings, such as ASP(), not {method!r}.")
    space = method.space_for(graph) if space is None else space
    if not space:
        raise ValueError(f"Say what to try for {type(method).__name__}: space={{name: values}}.")
    distributions = {}
    for name, values in space.items():
        if name not in type(method).model_fields:
            raise unknown_name("setting", name, type(method).model_fields)
        if not isinstance(values, BaseDistribution):
            # Through the method, so that a bad value fails now and not hours into the search.
            values = CategoricalDistribution(
                [getattr(method.replace(**{name: value}), name) for value in values]
            )
        distributions[name] = values
    return distributions


def _outcome(scores: dict[Method, np.ndarray], names: list[str]) -> Tuning:
    candidates, table = list(scores), np.stack(list(scores.values()))
    if np.isnan(table).all():
        raise FloatingPointError("Every trial diverged. Try lower learning rates.")
    rows = [{name: getattr(candidate, name) for name in names} for candidate in candidates]
    return Tuning(
        candidates[np.nanargmax(table.mean(axis=1))],
        per_split(candidates[winner] for winner in np.nanargmax(table, axis=0)),
        pd.DataFrame(rows).assign(validation=table.mean(axis=1), method=candidates),
    )
