"""Tables and sentences from the results of `summarise`."""

from collections.abc import Mapping, Sequence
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
    return Table(data, laid_out.loc[:, (laid_out != "").any()], [first, *dict.fromkeys(notes)])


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
    return summary[summary["metric"] == summary["metric"].iloc[0]]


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


def _with_interval(row: Any, middle: str, low: str, high: str) -> str:
    return f"{_number(row, middle)} [{_number(row, low)}, {_number(row, high)}]"


def _protocol_notes(summary: pd.DataFrame) -> list[str]:
    first = summary[summary["verdict"] == "reference"].iloc[0]
    if "test_edges" in summary:
        items = "test edges"
        protocol = (
            f"{first.test_edges:,} test edges, each ranked among {first.candidates} candidates, "
            f"{'filtered' if first.filtered else 'unfiltered'}."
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
    if summary["still_improving"].any():
        notes.append("A + after the steps marks a run that hit its cap while still improving.")
    return notes
