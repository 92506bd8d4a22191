"""Tables and sentences from the results of `summarise`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from overtone.tables.cells import headline_rows, label, number, sample_notes, title, with_interval
from overtone.tables.table import Table

# Published scores by method, then by metric.
Published = Mapping[str, Mapping[str, float]]


def score_table(
    summary: pd.DataFrame, *, published: Published | None = None, notes: Sequence[str] = ()
) -> Table:
    """One row per method of a `summarise` result, or of a table's own data, with notes."""
    data = summary
    if published is not None or "published" not in summary:
        theirs = ((published or {}).get(r.method, {}).get(r.metric) for r in summary.itertuples())
        data = summary.assign(published=list(theirs))
    headline, *others = data["metric"].unique()
    scores = data.pivot(index="method", columns="metric", values="score")
    rows = []
    for row in headline_rows(data).itertuples():
        compared = row.verdict != "reference"
        rows.append(
            {
                "Method": label(row),
                title(headline): with_interval(row, "score", "low", "high"),
                "Difference": with_interval(row, "difference", "difference_low", "difference_high")
                if compared
                else "",
                "p": f"{row.p:.3f}" if compared else "",
                "Verdict": row.verdict,
                **{metric: f"{scores.loc[row.method, metric]:.3f}" for metric in others},
                "Steps": f"{row.steps:.0f}{'+' if row.still_improving else ''}",
                f"Published {title(headline)}": number(row, "published", digits=4),
            }
        )
    cells = pd.DataFrame(rows)
    if data["published"].isna().all():
        cells = cells.iloc[:, :-1]
    return Table(data, cells, [*_protocol_notes(summary), *notes])


def overview_table(tables: Mapping[str, Table], *, notes: Sequence[str] = ()) -> Table:
    """Methods by data sets, from a `score_table` for each data set."""
    data = pd.concat(
        {name: headline_rows(table.data) for name, table in tables.items()}, names=["dataset"]
    ).reset_index(level="dataset")
    rows: dict[str, dict[str, str]] = {}
    for row in data.itertuples():
        cells = rows.setdefault(label(row), {"Method": label(row)})
        if hasattr(row, "spread"):
            spread = f" ± {number(row, 'spread')}" if row.seeds * row.splits > 1 else ""
            cells[row.dataset] = number(row, "score") + spread
        else:
            cells[row.dataset] = with_interval(row, "score", "low", "high")
        cells[f"{row.dataset}, published"] = number(row, "published", digits=4)
    laid_out = pd.DataFrame(rows.values()).fillna("")
    spread = "± standard deviation over seeds and splits" if "spread" in data else "[95% interval]"
    seeds = " or ".join(map(str, data["seeds"].unique()))
    first = f"{title(data['metric'].iloc[0])}: mean {spread}. Seeds: {seeds}."
    notes = [first, *_overview_notes(tables, data), *notes]
    return Table(data, laid_out.loc[:, (laid_out != "").any()], list(dict.fromkeys(notes)))


def _overview_notes(tables: Mapping[str, Table], data: pd.DataFrame) -> list[str]:
    notes, places = [], defaultdict(list)
    if "candidates" in data:
        counts = " or ".join(f"{count:,.0f}" for count in data["candidates"].dropna().unique())
        notes.append(f"Each test edge is ranked among {counts} candidates.")
    if capped := data.loc[data["still_improving"], "method"].nunique():
        notes.append(f"Methods with a run that hit its cap while still improving: {capped}.")
    for name, table in tables.items():
        for note in sample_notes(table.data):
            places[note].append(name)
    return notes + [
        note if len(names) == len(tables) else f"On {', '.join(names)}: {note}"
        for note, names in places.items()
    ]


def findings(summary: pd.DataFrame) -> str:
    """What the paired tests say about the first metric, in sentences."""
    rows = headline_rows(summary)
    first = rows[rows["verdict"] == "reference"].iloc[0]
    lines = [
        f"{first.method} scores {title(first.metric)} {number(first, 'score')} "
        f"(95% interval {number(first, 'low')} to {number(first, 'high')})."
    ]
    for verdict, opening in {
        "higher": "Significantly above it",
        "lower": "Significantly below it",
        "within noise": "Within noise of it",
    }.items():
        group = rows[rows["verdict"] == verdict].itertuples()
        if named := [f"{row.method} ({number(row, 'difference')})" for row in group]:
            lines.append(f"{opening}: {'; '.join(named)}.")
    return "\n".join(lines)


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
    notes += sample_notes(summary)
    if summary["still_improving"].any():
        notes.append("A + after the steps marks a run that hit its cap while still improving.")
    return notes
