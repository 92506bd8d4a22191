"""The size and homophily of graphs."""

from collections.abc import Mapping

import pandas as pd
from torch_geometric.data import Data

from overtone.evaluation.labels import has_classes, label_matrix, node_labels
from overtone.evaluation.links import split_links
from overtone.graph import count_nodes, distinct_edges, user_mask
from overtone.homophily import edge_homophily
from overtone.tables.table import Table

NOTE = (
    "Edges, density and homophily count each undirected edge once, without self-loops, as the "
    "methods see them. Homophily as listed counts the files' own directed edges and self-loops."
)
LINK_NOTE = (
    "Each undirected edge counts once, without self-loops. Neighbours is the mean over all nodes. "
    "Train, Validation and Test count edges. The paper calls every node with text an item."
)


def graph_table(
    graphs: Mapping[str, Data],
    *,
    published: Mapping[str, Mapping[str, float]] | None = None,
    links: bool = False,
) -> Table:
    """One row per graph. `published` adds a paper's figures, by graph and then by column.

    `links` shows the link task's split in place of the homophily.
    """
    rows = []
    for name, graph in graphs.items():
        theirs = (published or {}).get(name, {})
        rows.append(
            {
                "Graph": name,
                **_describe(graph, links),
                **{f"Published {k}": v for k, v in theirs.items()},
            }
        )
    return described_graphs(pd.DataFrame(rows))


def described_graphs(data: pd.DataFrame) -> Table:
    """The same from the data of such tables."""
    data = data[sorted(data, key=lambda column: column.startswith("Published"))]
    return Table(data, data.map(_rounded), [LINK_NOTE if "Train" in data else NOTE])


def _describe(graph: Data, links: bool) -> dict[str, float]:
    nodes, edges = count_nodes(graph), distinct_edges(graph)
    facts: dict[str, float] = {"Nodes": nodes, "Edges": edges.shape[1]}
    if "x" in graph:
        facts["Features"] = graph.x.shape[1]
    if users := int(user_mask(graph).sum()):
        facts |= {"Users": users, "Items": nodes - users}
    facts["Density"] = 2 * edges.shape[1] / max(1, nodes * (nodes - 1))
    if links:
        split = split_links(graph)
        held = {"Validation": split.validation.shape[1], "Test": split.test.shape[1]}
        facts |= {
            "Neighbours": 2 * edges.shape[1] / nodes,
            "Train": edges.shape[1] - sum(held.values()),
            **held,
        }
    if "y" in graph:
        facts["Classes"] = int(label_matrix(graph).any(dim=0).sum())
    if has_classes(graph) and not links:
        y = node_labels(graph)
        facts["Homophily"] = edge_homophily(y, edges)
        facts["Homophily as listed"] = edge_homophily(y, graph.edge_index)
    return facts


def _rounded(value: str | float) -> str:
    if isinstance(value, str) or pd.isna(value):
        return value if isinstance(value, str) else ""
    if value < 1:
        return f"{value:#.2g}"
    return f"{value:,.0f}" if value == round(value) else f"{value:.2f}"
