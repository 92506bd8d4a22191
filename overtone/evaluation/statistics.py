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
    scores, draws = _mean(values, weights).mean(axis=-1), bootstrap(values, weights)
    differences = values - values[base]
    difference = _mean(differences, weights).mean(axis=-1)
    difference_draws = bootstrap(differences, weights)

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
        ranked = results.groupby("method")["ranks"].agg(lambda runs: len(runs.iloc[0].values))
        return summary.assign(**protocol, test_edges=summary["method"].map(ranked))
    if "per_node" in results:
        return summary.assign(task=results["task"].iloc[0], test_nodes=len(weights))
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
    added as a Student-t draw. With one seed, training noise is left out. NaN marks an item that
    was not scored.
    """
    seeds, items = values.shape[-2:]
    rng = np.random.default_rng(0)
    per_item = values.mean(axis=-2)
    is_scored, per_item = ~np.isnan(per_item), np.nan_to_num(per_item)
    at_once = max(1, 2_000_000 // items)
    means = []
    for done in range(0, DRAWS, at_once):
        picks = rng.integers(items, size=(min(at_once, DRAWS - done), items))
        counts = np.stack([np.bincount(row, minlength=items) for row in picks]) * weights
        total, mass = (np.tensordot(part, counts, axes=(-1, 1)) for part in (per_item, is_scored))
        means.append(total / mass.clip(min=1e-300))
    draws = np.concatenate(means, axis=-1)
    if seeds > 1:
        error = _mean(values, weights).std(axis=-1, ddof=1) / np.sqrt(seeds)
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


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values) @ weights / (~np.isnan(values) @ weights)


def _interval(draws: np.ndarray) -> np.ndarray:
    return np.quantile(draws, [LEVEL / 2, 1 - LEVEL / 2], axis=-1)


def _per_item(results: pd.DataFrame, names: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The metrics' names, their values [methods, metrics, seeds, items], and the items' weights."""
    if len(results.filter(["data", "filtered", "candidates"]).drop_duplicates()) > 1:
        raise ValueError("These results mix graphs or protocols. Summarise each on its own.")
    runs = pd.crosstab(results["method"], results["seed"])
    if not ((runs == 1).all(axis=1) | (runs.sum(axis=1) == 1)).all():
        raise ValueError(
            f"Paired tests need one run per method and seed, or a single one. There are:\n{runs}"
        )
    column = next(name for name in ("ranks", "per_node", "hits") if name in results)
    by_seed = results.sort_values("seed", kind="stable").groupby("method")[column]
    table = np.empty((len(names), runs.shape[1]), object)
    for row, name in zip(table, names, strict=True):
        row[:] = by_seed.get_group(name).to_numpy()  # A single run meets each of the others' seeds.
    if column != "hits":
        scored = [link_metrics(r.values) if column == "ranks" else r.values for r in table.flat]
        metrics, items = list(scored[0]), max(len(run["P@1"]) for run in scored)
        # A model that scores pairs has ranked only the first of the test edges.
        values = np.full((*table.shape, len(metrics), items), np.nan)
        for place, run in zip(np.ndindex(table.shape), scored, strict=True):
            values[place][:, : len(run["P@1"])] = list(run.values())
        return metrics, values.swapaxes(1, 2), np.full(items, 1 / items)
    # A node that several splits test is one item, or the intervals would be too narrow.
    is_test = table[0, 0].is_test
    shares = is_test / is_test.sum(axis=1, keepdims=True) / len(is_test)
    weights, tested = shares.sum(axis=0), is_test.any(axis=0)
    earned = np.array([[(run.correct * shares).sum(axis=0) for run in row] for row in table])
    return ["Accuracy"], earned[:, None][..., tested] / weights[tested], weights[tested]
