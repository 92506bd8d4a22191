"""How the rows of `summarise` read in a table."""

from typing import Any

import pandas as pd


def label(row: Any) -> str:
    return f"{row.method} (floor)" if row.role == "floor" else str(row.method)


def title(metric: str) -> str:
    return "Accuracy (%)" if metric == "Accuracy" else metric


def number(row: Any, field: str, *, digits: int = 3) -> str:
    sign = "+" if field.startswith("difference") else ""
    return formatted(getattr(row, field), row.metric, sign=sign, digits=digits)


def formatted(value: float, metric: str, *, sign: str = "", digits: int = 3) -> str:
    """As the papers print them: accuracy in percent, and link metrics as fractions."""
    if pd.isna(value):
        return ""
    return f"{100 * value:{sign}z.1f}" if metric == "Accuracy" else f"{value:{sign}z.{digits}f}"


def with_interval(row: Any, middle: str, low: str, high: str) -> str:
    return f"{number(row, middle)} [{number(row, low)}, {number(row, high)}]"


def headline_rows(summary: pd.DataFrame) -> pd.DataFrame:
    return summary.drop_duplicates("method")


def sample_notes(summary: pd.DataFrame) -> list[str]:
    """Which rows had fewer seeds or test items than the others."""
    once = summary.loc[summary["seeds"] < summary["seeds"].max(), "method"].unique()
    notes = [
        f"{name} had one seed, so its intervals leave out its training noise." for name in once
    ]
    if "test_edges" not in summary:
        return notes
    rows = headline_rows(summary[summary["test_edges"] < summary["test_edges"].max()])
    return notes + [
        f"{row.method} scores each pair on its own, so it ranks a random {row.test_edges:,} of the "
        "test edges, and is compared on those."
        for row in rows.itertuples()
    ]
