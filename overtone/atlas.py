"""A graph's nodes with their embeddings: what the explorer draws, searches and lists."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from overtone.evaluation.labels import is_multi_label, label_matrix, node_labels
from overtone.export import write_csv, write_embeddings
from overtone.graph import (
    adjacency,
    checked_embeddings,
    count_nodes,
    distinct_edges,
    node_ids,
    node_texts,
)
from overtone.mixing import class_names, local_homophily
from overtone.projection import project
from overtone.runs import Runner

LISTED_NEIGHBOURS, SAMPLED_NODES = 5, 2000


class Chart:
    """What a scatter draws: `nodes`, with the columns "method x" and "method y" of each method."""

    def __init__(self, nodes: pd.DataFrame, total: int | None = None) -> None:
        self.nodes, self.total = nodes, total or len(nodes)
        self.methods = [name.removesuffix(" x") for name in nodes if name.endswith(" x")]

    def coordinates(self, method: str, dimensions: int = 2) -> np.ndarray:
        return self.nodes[[f"{method} {axis}" for axis in "xyz"[:dimensions]]].to_numpy()

    @cached_property
    def titles(self) -> pd.Series:
        """What a reader knows each node by: its text, or else any id."""
        ids = "node " + self.nodes.get("id", pd.Series("", self.nodes.index)).astype(str)
        texts = self.nodes.get("text", ids)
        return texts.where(texts.str.strip() != "", ids)


class Atlas(Chart):
    """`nodes` has each node's id and degree, and any text, label and local homophily."""

    def __init__(
        self, graph: Data, embeddings: Mapping[str, Tensor], runner: Runner | None = None
    ) -> None:
        if not embeddings:
            raise ValueError("Give at least one method's embeddings, as {name: z}.")
        size, edges = count_nodes(graph), distinct_edges(graph)
        self.graph, self.runner = graph, runner or Runner(None, store=False)
        self.embeddings = {name: checked_embeddings(z, size) for name, z in embeddings.items()}
        self.links = adjacency(edges, size)
        self.nodes = pd.DataFrame({"id": node_ids(graph), "degree": np.diff(self.links.indptr)})
        if "text" in graph:
            self.nodes.insert(1, "text", node_texts(graph))
        if is_multi_label(graph):
            names = np.array(class_names(graph))
            self.nodes["label"] = [
                ", ".join(names[row]) or None for row in label_matrix(graph).numpy()
            ]
        elif "y" in graph:
            y = node_labels(graph)
            self.nodes["label"] = np.array([*class_names(graph), None])[y.numpy()]
            self.nodes["local homophily"] = local_homophily(y, edges).numpy()
        self.methods, self.total = list(embeddings), size
        self._coordinates: dict[tuple[str, int], np.ndarray] = {}

    def coordinates(self, method: str, dimensions: int = 2) -> np.ndarray:
        if (key := (method, dimensions)) not in self._coordinates:
            projected = self.runner.derive(project, self.embeddings[method], dimensions)
            self._coordinates[key] = projected.numpy()
        return self._coordinates[key]

    def search(self, query: str) -> np.ndarray:
        """The node with this id, then those whose id, text or label has every word, in any case."""
        if not (words := query.casefold().split()):
            return np.empty(0, int)
        found = self._searchable
        for word in words:
            found = found[found.str.contains(word, regex=False)]
        exact = np.flatnonzero(self.nodes["id"].astype(str) == query.strip())
        return pd.unique(np.concatenate([exact, found.index]))

    def graph_neighbours(self, node: int) -> np.ndarray:
        return self.links.indices[self.links.indptr[node] : self.links.indptr[node + 1]]

    def nearest(self, nodes: Sequence[int], method: str, count: int = LISTED_NEIGHBOURS) -> Tensor:
        """[nodes, count]: the nearest other nodes by cosine, in the embedding itself."""
        z, rows = self._unit[method], torch.tensor(nodes, dtype=torch.long)
        similarity = (z[rows] @ z.T).scatter_(1, rows[:, None], -torch.inf)
        return similarity.topk(min(count, len(z) - 1)).indices

    def describe(self, nodes: Sequence[int], method: str) -> pd.DataFrame:
        """The rows of `nodes`, with lists of their first graph neighbours and their nearest."""
        linked = [self.graph_neighbours(node)[:LISTED_NEIGHBOURS] for node in nodes]
        lists: dict[str, Any] = {
            "graph neighbours": linked,
            f"nearest by {method}": self.nearest(nodes, method),
        }
        titles = {
            name: [self.titles.iloc[row.tolist()].tolist() for row in rows]
            for name, rows in lists.items()
        }
        return self.nodes.iloc[list(nodes)].assign(**titles)

    def placed(self) -> pd.DataFrame:
        """`nodes`, with each method's 2-D coordinates."""
        places = {
            f"{method} {axis}": values
            for method in self.embeddings
            for axis, values in zip("xy", self.coordinates(method).T, strict=True)
        }
        return self.nodes.assign(**places)

    def sample(self) -> pd.DataFrame:
        """Enough of `placed` to draw a `Chart`, with no ids or texts."""
        rows = self.placed().drop(columns=["id", "text"], errors="ignore").round(2)
        return rows.sample(min(SAMPLED_NODES, self.total), random_state=0)

    def export(self, folder: Path) -> list[Path]:
        """nodes.csv with the 2-D coordinates, and each method's embeddings as Parquet."""
        paths = [write_csv(self.placed(), folder / "nodes.csv")]
        for number, (method, z) in enumerate(self.embeddings.items(), start=1):
            name = re.sub(r"\W+", "-", method.lower())
            paths.append(write_embeddings(z, self.graph, folder / f"{number}-{name}.parquet"))
        return paths

    @cached_property
    def _unit(self) -> dict[str, Tensor]:
        return {name: normalize(z, eps=1e-30) for name, z in self.embeddings.items()}

    @cached_property
    def _searchable(self) -> pd.Series:
        first, *others = (
            c.fillna("").astype(str) for _, c in self.nodes.filter(["id", "text", "label"]).items()
        )
        return sum((" " + column for column in others), first).str.casefold()
