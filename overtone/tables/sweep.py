"""The homophily sweep as a table and as sentences."""

import pandas as pd

from overtone.tables.cells import label, with_interval
from overtone.tables.table import Table


def sweep_table(rows: pd.DataFrame) -> Table:
    """One row for each graph and homophily that was reached, and one column for each method."""
    lines: dict[tuple[str, float], dict[str, str]] = {}
    for row in rows.itertuples():
        start = {"Graph": row.graph, "Homophily": f"{row.homophily:.2f}"}
        line = lines.setdefault((row.graph, row.level), start)
        line[label(row)] = with_interval(row, "score", "low", "high")
    seeds = rows["seeds"].iloc[0]
    noise = (
        "test nodes and seeds" if seeds > 1 else "test nodes. One seed leaves out training noise"
    )
    notes = [
        f"Test accuracy (%), with 95% intervals over {noise}.",
        "Every method runs at its defaults, with no tuning, and is not told the homophily.",
    ]
    return Table(rows, pd.DataFrame(lines.values()), notes)


def sweep_findings(rows: pd.DataFrame) -> str:
    """At which homophily each method is significantly above or below the first."""
    reference, lines = rows["method"].iloc[0], []
    for graph, part in rows.groupby("graph", sort=False):
        lines.append(f"{graph}:")
        for verdict, word in [("higher", "above"), ("lower", "below")]:
            found = part[part["verdict"] == verdict].groupby("method", sort=False)["homophily"]
            for name, levels in found:
                at = ", ".join(f"{level:.2f}" for level in levels)
                lines.append(f"  {name} is significantly {word} {reference} at {at}.")
        lines.append("  Any other difference is within noise.")
    return "\n".join(lines)
