"""`read_graph`: two tables, a folder with them, or a NetworkX graph."""

import json
import re
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from overtone.evaluation.labels import MASKS, TEST_SHARE, VALIDATION_SHARE, label_matrix
from overtone.evaluation.splits import by_time, earliest
from overtone.graph import both_ways, distinct_edges
from overtone.progress import say
from overtone.tabular import values
from overtone.tabular.columns import Layout, plain
from overtone.tabular.labels import read_labels
from overtone.tabular.sheet import SUFFIXES, Sheet, file_type, read_sheet

KEYWORDS_FILE = "graph.json"
TOTALS = ("total", "totals", "grandtotal", "sum")


def read_graph(nodes: Any, edges: Any = None, **keywords: Any) -> Data:
    """A graph from a table of nodes and a table of edges. It prints an account of what it read.

    nodes, edges: CSV, TSV, Parquet, JSON Lines or xlsx files, gzipped or not, or DataFrames.
        Or give only a NetworkX graph, or a folder with `nodes.*`, `edges.*` and any `graph.json`.
    keywords: the fields of `overtone.tabular.columns.Layout`, such as id="doi" or decimal=",".
    """
    if isinstance(nodes, nx.Graph):
        nodes, edges = _from_networkx(nodes, keywords)
    elif edges is None:
        nodes, edges, kept = _in_folder(nodes)
        keywords = kept | keywords
    layout = Layout(**keywords)
    node_table = _Roles(read_sheet(nodes, "nodes", ["id"], layout), layout)
    edge_table = _Roles(read_sheet(edges, "edges", ["source", "target"], layout), layout)
    graph = _read_nodes(node_table)
    dropped = _read_edges(edge_table, graph, node_table.sheet.name)
    _check_last_row(node_table.sheet, graph)
    for role in ("split", "time"):
        if (name := getattr(layout, role)) and role not in node_table.used | edge_table.used:
            raise ValueError(f"Neither table has a column {name!r} to serve as the {role}.")
    say("\n".join([_account(graph, dropped), f"  Nodes: {node_table}", f"  Edges: {edge_table}"]))
    return graph


def tables_in(folder: Path, kind: str) -> list[Path]:
    named = (path for path in folder.iterdir() if path.name.lower().startswith(f"{kind}."))
    return sorted(path for path in named if file_type(path) in SUFFIXES)


class _Roles:
    """A sheet, and which of its columns have been given which role."""

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self.sheet, self.layout = sheet, layout
        self.used: dict[str, list[str]] = {}

    def take(self, role: str) -> list[str]:
        names, sheet = self.layout.names(role), self.sheet
        if getattr(self.layout, role) and role not in ("split", "time"):
            return self.assign(role, [sheet.required(name) for name in names])
        named = {sheet.column([name]) for name in self.layout.features or []}
        found = (sheet.column([name]) for name in names)
        return self.assign(role, [c for c in found if c in self.free() and c not in named][:1])

    def assign(self, role: str, columns: list[str]) -> list[str]:
        self.used |= {role: columns} if columns else {}
        return columns

    def free(self) -> list[str]:
        taken = {column for columns in self.used.values() for column in columns}
        return [column for column in self.sheet.frame if column not in taken]

    def __str__(self) -> str:
        roles = self.used | ({"not used": self.free()} if self.free() else {})
        shown = {
            r: c if len(c) <= 6 else [*c[:5], f"{len(c) - 5:,} more"] for r, c in roles.items()
        }
        return "; ".join(f"{role}: {', '.join(columns)}" for role, columns in shown.items())


def _read_nodes(table: _Roles) -> Data:
    sheet, layout = table.sheet, table.layout
    ids = sheet.strings(*table.take("id"))
    _check_ids(sheet, ids)
    graph = Data(node_id=ids.tolist(), num_nodes=len(ids))
    if columns := table.take("text"):
        parts = zip(*map(sheet.strings, columns), strict=True)
        graph.text = [" ".join(filter(None, cells)) for cells in parts]
    if columns := table.take("label"):
        y, names = read_labels(sheet, columns[0], layout)
        graph.update({"y": y, "class_names": names} if names else {})
    if columns := table.take("node_type"):
        graph.node_type = sheet.strings(*columns).tolist()
    graph.update(_node_splits(table))

    if layout.features is None:
        # A label that was turned off must not come back as a feature.
        off = {sheet.column([name]) for name in (*layout.ignore, *Layout().names("label"))}
        off |= {sheet.column([name]) for name in (*Layout().names("id"), *Layout().names("time"))}
        columns = [c for c in table.free() if c not in off and values.is_numeric(sheet, c)]
    else:
        columns = [sheet.required(name) for name in layout.features]
    if table.assign("features", columns):
        x = values.numbers(sheet, columns, layout, "pass ignore=[{!r}] to do without it")
        graph.x = torch.from_numpy(x).float()
        graph.feature_names = columns if len(columns) == x.shape[1] else None
    return graph


def _check_ids(sheet: Sheet, ids: pd.Series) -> None:
    if ids.empty:
        raise ValueError(f"{sheet.name} has a header and no nodes.")
    if (ids == "").any():
        raise sheet.error((ids == "").idxmax(), "the id is empty. Give it one, or remove the row.")
    if ids.duplicated().any():
        row = ids.duplicated().idxmax()
        first = (ids == ids[row]).idxmax()
        raise sheet.error(row, f"the id {ids[row]!r} is also in row {first}. Remove or rename one.")


def _check_last_row(sheet: Sheet, graph: Data) -> None:
    last, is_linked = graph.node_id[-1], (graph.edge_index == graph.num_nodes - 1).any()
    if plain(last) in TOTALS and not is_linked and sheet.may_have_totals:
        raise sheet.error(
            sheet.frame.index[-1],
            f"{last!r} looks like a total, not a node. Remove the row, or move it up.",
        )


def _node_splits(table: _Roles) -> dict[str, torch.Tensor]:
    sheet, layout = table.sheet, table.layout
    several = [c for c in table.free() if re.fullmatch(r"split[_ ]?\d+", c, re.I)]
    if columns := table.take("split") or table.assign("split", several * (layout.split is None)):
        found = np.stack([values.parts(sheet, c, may_be_empty=True) for c in columns], axis=1)
    elif "label" in table.used and (columns := table.take("time")):
        found = by_time(values.times(sheet, columns[0], layout), VALIDATION_SHARE, TEST_SHARE)[
            :, None
        ]
    else:
        return {}
    for split in found.T:
        if not (split == 1).any():  # The probe needs some, and they come from the training nodes.
            training = np.random.default_rng(0).permutation(np.flatnonzero(split == 0))
            split[training[: round(VALIDATION_SHARE * len(training))]] = 1
    return {name: torch.from_numpy(found == part).squeeze(1) for part, name in enumerate(MASKS)}


def _read_edges(table: _Roles, graph: Data, nodes_name: str) -> tuple[int, int]:
    """Adds the edges both ways. Returns how many repeats and self-loops were dropped."""
    sheet, known, ends = table.sheet, pd.Index(graph.node_id), []
    for role in ("source", "target"):
        names = sheet.strings(*table.take(role))
        ends.append(known.get_indexer(names))
        if len(unknown := names[ends[-1] < 0]):
            raise sheet.error(
                unknown.index[0],
                f"the {role} {unknown.iloc[0]!r} is no id in {nodes_name} (rows like this: "
                f"{len(unknown):,}). Add the node or remove the edge. Ids must be typed alike, "
                f"as in {known[0]!r}.",
            )
    given = torch.from_numpy(np.stack(ends)).long()
    edges = distinct_edges(Data(edge_index=given, num_nodes=len(known)))
    graph.edge_index = both_ways(edges)
    if columns := table.take("split"):
        parts = torch.tensor(values.parts(sheet, columns[0], may_be_empty=False))
        graph.edge_split = earliest(given, parts, len(known)).repeat(2)
    elif columns := table.take("time"):
        times = torch.tensor(values.times(sheet, columns[0], table.layout))
        graph.edge_time = earliest(given, times, len(known)).repeat(2)
    loops = int((given[0] == given[1]).sum())
    return given.shape[1] - loops - edges.shape[1], loops


def _account(graph: Data, dropped: tuple[int, int]) -> str:
    counts = {
        "duplicate edges dropped": dropped[0],
        "self-loops dropped": dropped[1],
        "isolated nodes": graph.num_nodes - len(graph.edge_index[0].unique()),
    }
    if "text" in graph:
        counts["empty texts"] = graph.text.count("")
    if "y" in graph:
        counts["classes"] = len(graph.class_names)
        counts["missing labels"] = int((~label_matrix(graph).any(dim=1)).sum())
    listed = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    edges = graph.edge_index.shape[1] // 2
    return (
        f"Read {graph.num_nodes:,} nodes and {edges:,} undirected edges.\n  {listed.capitalize()}"
    )


def _in_folder(source: Any) -> tuple[Path, Path, dict[str, Any]]:
    if not isinstance(source, str | Path) or not (folder := Path(source).expanduser()).is_dir():
        raise ValueError("Give the nodes and the edges, a folder with both, or a NetworkX graph.")
    found = {kind: tables_in(folder, kind) for kind in ("nodes", "edges")}
    for kind, paths in found.items():
        if len(paths) != 1:
            has = " and ".join(path.name for path in paths) or "none"
            raise ValueError(f"{folder} needs one file such as {kind}.csv, and has {has}.")
    path = folder / KEYWORDS_FILE
    try:
        keywords = {**json.loads(path.read_bytes())} if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} must hold one JSON object: {error}.") from None
    return found["nodes"][0], found["edges"][0], keywords


def _from_networkx(graph: nx.Graph, keywords: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The nodes' own keys are the ids, whatever attributes they have."""
    keywords |= {"id": "NetworkX node", "source": "NetworkX source", "target": "NetworkX target"}
    nodes = [facts | {keywords["id"]: str(node)} for node, facts in graph.nodes(data=True)]
    ends = [keywords["source"], keywords["target"]]
    edges = [facts | {ends[0]: str(a), ends[1]: str(b)} for a, b, facts in graph.edges(data=True)]
    return pd.DataFrame(nodes), pd.DataFrame(edges) if edges else pd.DataFrame(columns=ends)
