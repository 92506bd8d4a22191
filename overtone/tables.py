"""A summary as a table for reading, and as CSV, Markdown and LaTeX files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tabulate import LATEX_ESCAPE_RULES, tabulate

from overtone.workspace import atomic

HEADLINE = "P@1"
# Published scores by method, then by metric.
Published = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Table:
    """`data` has the full numbers, `cells` the same rounded for reading."""

    data: pd.DataFrame
    cells: pd.DataFrame
    notes: list[str]

    def markdown(self) -> str:
        notes = "\n".join(f"- {_escape_markdown(note)}" for note in self.notes)
        return f"{_layout(self.cells.map(_escape_markdown), 'pipe')}\n\n{notes}\n"

    def latex(self) -> str:
        # An empty group keeps a row's leading [ or * from being read as an option of \\.
        table = re.sub(r"(?m)^ (?=[\[*])", " {}", _layout(self.cells, "latex_booktabs"))
        escapes = LATEX_ESCAPE_RULES | {"|": r"\textbar{}"}
        notes = " ".join(self.notes).translate(str.maketrans(escapes))
        table = table.replace("|", escapes["|"])
        return (
            "% Needs the booktabs and graphicx packages.\n"
            f"\\noindent\\resizebox{{\\linewidth}}{{!}}{{%\n{table}}}\n\n"
            f"\\smallskip\\noindent{{\\footnotesize {notes}\\par}}\n"
        )

    def csv(self) -> str:
        return self.data.map(_escape_formula).to_csv(index=False, float_format="%.6g")

    def save(self, stem: Path) -> list[Path]:
        """Write `stem`.csv, .md and .tex."""
        texts = {"csv": self.csv(), "md": self.markdown(), "tex": self.latex()}
        files = {Path(f"{stem}.{suffix}"): text for suffix, text in texts.items()}
        for path, text in files.items():
            with atomic(path) as partial:
                partial.write_text(text, encoding="utf-8", newline="")
        return list(files)

    def __str__(self) -> str:
        return "\n".join([_layout(self.cells, "simple"), "", *self.notes])

    _repr_markdown_ = markdown
    __repr__ = __str__


def score_table(
    summary: pd.DataFrame, *, published: Published | None = None, notes: Sequence[str] = ()
) -> Table:
    """One row per method of a `summarise` result, with notes on how to read it."""
    published = published or {}
    data = summary.assign(
        published=[published.get(r.method, {}).get(r.metric) for r in summary.itertuples()]
    )
    scores = data.pivot(index="method", columns="metric", values="score")
    rows = []
    for row in data[data["metric"] == HEADLINE].itertuples():
        compared = row.verdict != "reference"
        interval = f"[{row.difference_low:+z.3f}, {row.difference_high:+z.3f}]"
        others = [metric for metric in data["metric"].unique() if metric != HEADLINE]
        rows.append(
            {
                "Method": f"{row.method} (floor)" if row.role == "floor" else str(row.method),
                HEADLINE: f"{row.score:.3f} [{row.low:.3f}, {row.high:.3f}]",
                "Difference": f"{row.difference:+z.3f} {interval}" if compared else "",
                "p": f"{row.p:.3f}" if compared else "",
                "Verdict": row.verdict,
                **{metric: f"{scores.loc[row.method, metric]:.3f}" for metric in others},
                "Steps": f"{row.steps:.0f}{'+' if row.still_improving else ''}",
                f"Published {HEADLINE}": f"{row.published:.4f}" if pd.notna(row.published) else "",
            }
        )
    cells = pd.DataFrame(rows)
    if not published:
        cells = cells.drop(columns=f"Published {HEADLINE}")
    return Table(data, cells, [*_protocol_notes(summary), *notes])


def findings(summary: pd.DataFrame) -> str:
    """What the paired tests say about P@1, in sentences."""
    rows = summary[summary["metric"] == HEADLINE]
    first = rows[rows["verdict"] == "reference"].iloc[0]
    lines = [
        f"{first.method} scores {HEADLINE} {first.score:.3f} "
        f"(95% interval {first.low:.3f} to {first.high:.3f})."
    ]
    for verdict, opening in {
        "higher": "Significantly above it",
        "lower": "Significantly below it",
        "within noise": "Within noise of it",
    }.items():
        group = rows[rows["verdict"] == verdict]
        if named := [f"{row.method} ({row.difference:+z.3f})" for row in group.itertuples()]:
            lines.append(f"{opening}: {'; '.join(named)}.")
    return "\n".join(lines)


def _protocol_notes(summary: pd.DataFrame) -> list[str]:
    first = summary[summary["verdict"] == "reference"].iloc[0]
    notes = [
        f"{first.test_edges:,} test edges, each ranked among {first.candidates} candidates, "
        f"{'filtered' if first.filtered else 'unfiltered'}. "
        f"Run on {'; '.join(summary['device'].unique())}.",
        f"Brackets are 95% bootstrap intervals. Differences in {HEADLINE} are paired with "
        f"{first.method}, and p carries Holm's correction.",
        "One seed: the intervals leave out training noise."
        if first.seeds == 1
        else f"Means of {first.seeds} seeds. The intervals cover test edges and seeds.",
    ]
    if summary["still_improving"].any():
        notes.append("A + after the steps marks a run that hit its cap while still improving.")
    return notes


def _layout(cells: pd.DataFrame, style: str) -> str:
    return tabulate(cells, "keys", style, showindex=False, disable_numparse=True)


def _escape_markdown(text: str) -> str:
    one_line = " ".join(text.split())
    return re.sub(r"[\\`*_|<>&$~]|\](?=[(\[])", r"\\\g<0>", one_line)


def _escape_formula(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
