"""Intervals and paired tests over test items and seeds."""

import numpy as np
import pandas as pd

from overtone.errors import unknown_name
from overtone.evaluation.links import link_metrics

DRAWS = 10_000
LEVEL = 0.05


def summarise(results: pd.DataFrame, *, reference: str | None = None) -> pd.DataFrame:
    """One row per method and metric, from the rows of `compare`.

    `score` has a 95% interval, `low` to `high`. `difference` is the score minus that of
    `reference` (by default the first method) on the same test items and seeds, with an interval of
    its own. `p` carries Holm's correction over the methods, and `verdict` reads it at 5%.
    """
    names = list(results["method"].unique())
    reference = names[0] if reference is None else reference
    if reference not in names:
        raise unknown_name("reference", reference, names)
    base = names.index(reference)
    metrics, values, weights = _per_item(results, names)
    scores, draws = values.mean(axis=-2) @ weights, bootstrap(values, weights)
    differences = values - values[base]
    difference, difference_draws = scores - scores[base], bootstrap(differences, weights)

    others = np.arange(len(names)) != base
    p = np.full(scores.shape, np.nan)
    p[others] = holm(two_sided_p(difference_draws[others]))
    low, high = _interval(draws).clip(0, 1)
    difference_low, difference_high = _interval(difference_draws).clip(-1, 1)
    verdict = np.select(
        [np.isnan(p), p >= LEVEL, difference > 0], ["reference", "within noise", "higher"], "lower"
    )
    columns = {
        "score": scores,
        "low": low,
        "high": high,
        "difference": difference,
        "difference_low": difference_low,
        "difference_high": difference_high,
        "p": p,
        "verdict": verdict,
    }
    index = pd.MultiIndex.from_product([names, metrics], names=["method", "metric"])
    summary = pd.DataFrame({name: column.ravel() for name, column in columns.items()}, index)
    facts = results.groupby("method").agg(
        role=("role", "first"),
        seeds=("seed", "size"),
        steps=("steps", "mean"),
        still_improving=("still_improving", "any"),
        seconds=("seconds", "mean"),
        device=("device", "first"),
    )
    summary = summary.reset_index().join(facts, on="method")
    if "ranks" in results:
        protocol = results[["candidates", "filtered"]].iloc[0].to_dict()
        return summary.assign(**protocol, test_edges=len(weights))
    runs = results.groupby("method")
    spread = runs["hits"].agg(lambda hits: np.std([run.accuracies for run in hits]))
    return summary.assign(
        spread=summary["method"].map(spread),
        validation=summary["method"].map(runs["validation"].mean()),
        splits=results["splits"].iloc[0],
        test_nodes=len(weights),
    )


def bootstrap(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Draws [..., DRAWS] of the mean of `values` [..., seeds, items], whose `weights` sum to 1.

    Items are resampled. A handful of seeds is too few to resample, so their standard error is
    added as a Student-t draw. With one seed, training noise is left out.
    """
    seeds, items = values.shape[-2:]
    rng = np.random.default_rng(0)
    per_item = values.mean(axis=-2)
    at_once = max(1, 2_000_000 // items)
    means = []
    for done in range(0, DRAWS, at_once):
        picks = rng.integers(items, size=(min(at_once, DRAWS - done), items))
        counts = np.stack([np.bincount(row, minlength=items) for row in picks]) * weights
        means.append(np.tensordot(per_item, counts, axes=(-1, 1)) / counts.sum(axis=1))
    draws = np.concatenate(means, axis=-1)
    if seeds > 1:
        error = (values @ weights).std(axis=-1, ddof=1) / np.sqrt(seeds)
        draws += error[..., None] * rng.standard_t(seeds - 1, DRAWS)
    return draws


def two_sided_p(draws: np.ndarray) -> np.ndarray:
    """Twice the share of `draws` [..., n] on the far side of 0."""
    tail = np.minimum((draws <= 0).sum(axis=-1), (draws >= 0).sum(axis=-1))
    return np.minimum(1, 2 * (tail + 1) / (draws.shape[-1] + 1))


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction along the first axis."""
    order = p.argsort(axis=0)
    scaled = (np.take_along_axis(p, order, 0).T * np.arange(len(p), 0, -1)).T
    adjusted = np.maximum.accumulate(scaled, axis=0).clip(max=1)
    return np.take_along_axis(adjusted, order.argsort(axis=0), 0)


def _interval(draws: np.ndarray) -> np.ndarray:
    return np.quantile(draws, [LEVEL / 2, 1 - LEVEL / 2], axis=-1)


def _per_item(results: pd.DataFrame, names: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The metrics' names, their values [methods, metrics, seeds, items], and the items' weights."""
    if len(results.filter(["data", "filtered"]).drop_duplicates()) > 1:
        raise ValueError("These results mix graphs or protocols. Summarise each on its own.")
    runs = pd.crosstab(results["method"], results["seed"])
    if (runs != 1).any(axis=None):
        raise ValueError(f"Paired tests need one run per method and seed, but there are:\n{runs}")
    column = "ranks" if "ranks" in results else "hits"
    table = results.pivot(index="method", columns="seed", values=column).loc[names].to_numpy()
    if column == "ranks":
        metrics = link_metrics(np.array([[run.values for run in row] for row in table]))
        values = np.stack(list(metrics.values()), axis=1)
        return list(metrics), values, np.full(values.shape[-1], 1 / values.shape[-1])
    # A node that several splits test is one item, or the intervals would be too narrow.
    is_test = table[0, 0].is_test
    shares = is_test / is_test.sum(axis=1, keepdims=True) / len(is_test)
    weights, tested = shares.sum(axis=0), is_test.any(axis=0)
    earned = np.array([[(run.correct * shares).sum(axis=0) for run in row] for row in table])
    return ["Accuracy"], earned[:, None][..., tested] / weights[tested], weights[tested]
