"""Tables and sentences from the results of `summarise`."""

from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import Any

import pandas as pd

from overtone.tables.table import Table

# Published scores by method, then by metric.
Published = Mapping[str, Mapping[str, float]]


def score_table(
    summary: pd.DataFrame, *, published: Published | None = None, notes: Sequence[str] = ()
) -> Table:
    """One row per method of a `summarise` result, with notes on how to read it."""
    published = published or {}
    data = summary.assign(
        published=[published.get(r.method, {}).get(r.metric) for r in summary.itertuples()]
    )
    headline, *others = data["metric"].unique()
    scores = data.pivot(index="method", columns="metric", values="score")
    rows = []
    for row in _headline_rows(data).itertuples():
        compared = row.verdict != "reference"
        rows.append(
            {
                "Method": _label(row),
                _title(headline): _with_interval(row, "score", "low", "high"),
                "Difference": _with_interval(row, "difference", "difference_low", "difference_high")
                if compared
                else "",
                "p": f"{row.p:.3f}" if compared else "",
                "Verdict": row.verdict,
                **{metric: f"{scores.loc[row.method, metric]:.3f}" for metric in others},
                "Steps": f"{row.steps:.0f}{'+' if row.still_improving else ''}",
                f"Published {_title(headline)}": _number(row, "published", digits=4),
            }
        )
    cells = pd.DataFrame(rows)
    if data["published"].isna().all():
        cells = cells.iloc[:, :-1]
    return Table(data, cells, [*_protocol_notes(summary), *notes])


def overview_table(tables: Mapping[str, Table], *, notes: Sequence[str] = ()) -> Table:
    """Methods by data sets, from a `score_table` for each data set."""
    data = pd.concat(
        {name: _headline_rows(table.data) for name, table in tables.items()}, names=["dataset"]
    ).reset_index(level="dataset")
    rows: dict[str, dict[str, str]] = {}
    for row in data.itertuples():
        cells = rows.setdefault(_label(row), {"Method": _label(row)})
        if hasattr(row, "spread"):
            cells[row.dataset] = f"{_number(row, 'score')} ± {_number(row, 'spread')}"
        else:
            cells[row.dataset] = _with_interval(row, "score", "low", "high")
        cells[f"{row.dataset}, published"] = _number(row, "published", digits=4)
    laid_out = pd.DataFrame(rows.values()).fillna("")
    spread = "± standard deviation over seeds and splits" if "spread" in data else "[95% interval]"
    seeds = " or ".join(map(str, data["seeds"].unique()))
    first = f"{_title(data['metric'].iloc[0])}: mean {spread}. Seeds: {seeds}."
    notes = [
        first,
        *(note for table in tables.values() for note in _sample_notes(table.data)),
        *notes,
    ]
    return Table(data, laid_out.loc[:, (laid_out != "").any()], list(dict.fromkeys(notes)))


def improvement_table(summaries: Mapping[str, pd.DataFrame]) -> Table:
    """Studies and metrics by methods, with the reference's gain over its best rival.

    Each summary is from `summarise`, or is a `score_table`'s data, which adds the published gain.
    """
    data, cells = [], []
    for study, summary in summaries.items():
        for metric, rows in summary.groupby("metric", sort=False):
            ours = rows[rows["verdict"] == "reference"].iloc[0]
            rivals = rows[(rows["verdict"] != "reference") & (rows["role"] == "method")]
            if rivals.empty:
                continue
            best = rivals.loc[rivals["difference"].idxmax()]
            gains = -best[["difference", "difference_high", "difference_low"]] / (best.score or nan)
            theirs = rivals["published"].astype(float).max() if "published" in rows else nan
            claimed = nan if isnan(theirs) else ours.published / theirs - 1
            verdict = {"higher": "lower", "lower": "higher"}.get(best.verdict, best.verdict)
            place = {"Study": study, "Metric": metric}
            test = {"Over": best.method, "p": best.p, "Verdict": verdict}
            scores = {_label(row): row.score for row in rows.itertuples()}
            interval = dict(zip(("Improvement", "low", "high"), gains, strict=True))
            data.append(place | scores | interval | test | {"Published improvement": claimed})
            cells.append(
                place
                | {_label(row): _number(row, "score") for row in rows.itertuples()}
                | {"Improvement": "{} [{}, {}]".format(*map(_percent, gains))}
                | test
                | {"p": f"{best.p:.3f}", "Published improvement": _percent(claimed)}
            )
    laid_out = pd.DataFrame(cells).fillna("")
    notes = [
        "Improvement is the first method's relative gain over its best rival in that row, with a "
        "95% interval. Floors are no rivals. The test is paired, with Holm's correction over the "
        "row's methods.",
        *(note for summary in summaries.values() for note in _sample_notes(summary)),
    ]
    return Table(
        pd.DataFrame(data), laid_out.loc[:, (laid_out != "").any()], list(dict.fromkeys(notes))
    )


def findings(summary: pd.DataFrame) -> str:
    """What the paired tests say about the first metric, in sentences."""
    rows = _headline_rows(summary)
    first = rows[rows["verdict"] == "reference"].iloc[0]
    lines = [
        f"{first.method} scores {_title(first.metric)} {_number(first, 'score')} "
        f"(95% interval {_number(first, 'low')} to {_number(first, 'high')})."
    ]
    for verdict, opening in {
        "higher": "Significantly above it",
        "lower": "Significantly below it",
        "within noise": "Within noise of it",
    }.items():
        group = rows[rows["verdict"] == verdict].itertuples()
        if named := [f"{row.method} ({_number(row, 'difference')})" for row in group]:
            lines.append(f"{opening}: {'; '.join(named)}.")
    return "\n".join(lines)


def _headline_rows(summary: pd.DataFrame) -> pd.DataFrame:
    return summary.drop_duplicates("method")


def _label(row: Any) -> str:
    return f"{row.method} (floor)" if row.role == "floor" else str(row.method)


def _title(metric: str) -> str:
    return "Accuracy (%)" if metric == "Accuracy" else metric


def _number(row: Any, field: str, *, digits: int = 3) -> str:
    """As the papers print them: accuracy in percent, and link metrics as fractions."""
    value, sign = getattr(row, field), "+" if field.startswith("difference") else ""
    if pd.isna(value):
        return ""
    return f"{100 * value:{sign}z.1f}" if row.metric == "Accuracy" else f"{value:{sign}z.{digits}f}"


def _percent(share: float) -> str:
    return "" if isnan(share) else f"{share:+z.1%}"


def _with_interval(row: Any, middle: str, low: str, high: str) -> str:
    return f"{_number(row, middle)} [{_number(row, low)}, {_number(row, high)}]"


def _sample_notes(summary: pd.DataFrame) -> list[str]:
    if "test_edges" not in summary:
        return []
    rows = _headline_rows(summary[summary["test_edges"] < summary["test_edges"].max()])
    return [
        f"{row.method} scores each pair on its own, so it ranks a random {row.test_edges:,} of the "
        "test edges, and is compared on those."
        for row in rows.itertuples()
    ]


def _protocol_notes(summary: pd.DataFrame) -> list[str]:
    first = summary[summary["verdict"] == "reference"].iloc[0]
    if "test_edges" in summary:
        items = "test edges"
        protocol = (
            f"{summary['test_edges'].max():,} test edges, each ranked among {first.candidates} "
            f"candidates, {'filtered' if first.filtered else 'unfiltered'}."
        )
    elif "task" in summary:
        items = "test nodes"
        protocol = (
            f"{first.test_nodes:,} test nodes, {first.task}. Their classes are ranked by a 2-layer "
            "MLP on frozen embeddings, and scores are the mean of its five repeats."
        )
    else:
        items = "test nodes"
        protocol = (
            f"{first.test_nodes:,} test nodes in "
            f"{'one split' if first.splits == 1 else f'{first.splits} splits'}. Embeddings are "
            "scored by logistic regression, its L2 strength chosen on each split's validation."
        )
    notes = [
        f"{protocol} Run on {'; '.join(summary['device'].unique())}.",
        f"Brackets are 95% bootstrap intervals. Differences in {first.metric} are paired with "
        f"{first.method}, and p carries Holm's correction.",
        "One seed: the intervals leave out training noise."
        if first.seeds == 1
        else f"Means of {first.seeds} seeds. The intervals cover {items} and seeds.",
    ]
    notes += _sample_notes(summary)
    if summary["still_improving"].any():
        notes.append("A + after the steps marks a run that hit its cap while still improving.")
    return notes
