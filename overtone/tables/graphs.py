"""The size and homophily of graphs."""

from collections.abc import Mapping

import pandas as pd
from torch_geometric.data import Data

from overtone.evaluation.labels import node_labels
from overtone.graph import count_nodes, distinct_edges
from overtone.homophily import edge_homophily
from overtone.tables.table import Table

NOTE = (
    "Edges, density and homophily count each undirected edge once, without self-loops, as the "
    "methods see them. Homophily as listed counts the files' own directed edges and self-loops."
)


def graph_table(
    graphs: Mapping[str, Data], *, published: Mapping[str, Mapping[str, float]] | None = None
) -> Table:
    """One row per graph. `published` adds a paper's figures, by graph and then by column."""
    rows = []
    for name, graph in graphs.items():
        theirs = (published or {}).get(name, {})
        rows.append(
            {"Graph": name, **_describe(graph), **{f"Published {k}": v for k, v in theirs.items()}}
        )
    data = pd.DataFrame(rows)
    return Table(data, data.map(_rounded), [NOTE])


def _describe(graph: Data) -> dict[str, float]:
    nodes, edges = count_nodes(graph), distinct_edges(graph)
    facts: dict[str, float] = {"Nodes": nodes, "Edges": edges.shape[1]}
    if "x" in graph:
        facts["Features"] = graph.x.shape[1]
    facts["Density"] = 2 * edges.shape[1] / max(1, nodes * (nodes - 1))
    if "y" in graph:
        y = node_labels(graph)
        facts["Classes"] = len(y[y >= 0].unique())
        facts["Homophily"] = edge_homophily(y, edges)
        facts["Homophily as listed"] = edge_homophily(y, graph.edge_index)
    return facts


def _rounded(value: str | float) -> str:
    if isinstance(value, str) or pd.isna(value):
        return value if isinstance(value, str) else ""
    return f"{value:,.0f}" if value >= 1 else f"{value:#.2g}"
