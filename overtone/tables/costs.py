"""Time and memory against the neighbour count."""

from collections.abc import Sequence

import pandas as pd

from overtone.tables.table import Table

UNITS = {"milliseconds": ("Time (ms)", ",.0f"), "GiB": ("Peak memory (GiB)", ".2f")}


def cost_table(costs: pd.DataFrame, *, notes: Sequence[str] = ()) -> Table:
    """One row per unit, work and method, and one column per neighbour count."""
    rows = [
        {"Cost": title, "Work": work, "Method": name}
        | {
            str(count): "too large" if pd.isna(value) else format(value, style)
            for count, value in zip(sizes["neighbours"], sizes[unit], strict=True)
        }
        for unit, (title, style) in UNITS.items()
        for (work, name), sizes in costs.groupby(["work", "method"], sort=False)
    ]
    first = (
        f"Columns are neighbours per centre. Run on {'; '.join(costs['device'].dropna().unique())}."
    )
    return Table(costs, pd.DataFrame(rows).fillna(""), [first, *notes])
