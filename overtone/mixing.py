"""How classes mix along edges: five measures of homophily, and the views that ASP adds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.special import xlogy
from torch_geometric.data import Data

from overtone.evaluation.labels import is_multi_label, node_labels
from overtone.evaluation.proportions import accuracy
from overtone.graph import adjacency, both_ways, distinct_edges

WALKS = 200_000
LOCAL_LIMITS = np.linspace(0, 1, 6)


def class_names(graph: Data) -> list[str]:
    count = graph.y.shape[1] if is_multi_label(graph) else int(node_labels(graph).max()) + 1
    given = [str(name) for name in graph.class_names] if "class_names" in graph else []
    return [*given, *(f"class {number}" for number in range(len(given), count))][:count]


def class_pairs(y: Tensor, edges: Tensor) -> Tensor:
    """P [classes, classes]: the share of the labelled undirected `edges` that run from a to b."""
    ends, classes = y[_labelled(y, edges)], int(y.max()) + 1
    if not ends.numel():
        raise ValueError("No edge joins two labelled nodes, so this graph has no homophily.")
    counts = (ends[0] * classes + ends[1]).bincount(minlength=classes**2).view(classes, classes)
    return counts.double() / counts.sum()


def local_homophily(y: Tensor, edges: Tensor) -> Tensor:
    """The share of each node's labelled neighbours that are in its class. NaN if it has none."""
    nodes, others = _labelled(y, edges)
    alike = nodes[y[nodes] == y[others]].bincount(minlength=len(y))
    return alike / nodes.bincount(minlength=len(y))


def homophily_measures(y: Tensor, edges: Tensor) -> dict[str, float]:
    """Five measures of undirected `edges` [2, E]. With p_a = Σ_b P_ab and class sizes n_a:

    Edge: Σ P_aa. Node: the mean local homophily, over the nodes that have one.
    Class-insensitive (Lim et al., 2021): Σ max(0, P_aa/p_a − n_a/N) / (C − 1).
    Adjusted (Platonov et al., 2023): (Σ P_aa − Σ p_a²) / (1 − Σ p_a²).
    Label informativeness (the same): 2 − Σ P_ab·ln P_ab / Σ p_a·ln p_a.
    The last three are NaN with a single class.
    """
    pairs, sizes = class_pairs(y, edges), y[y >= 0].bincount().double()
    ends, within = pairs.sum(dim=1), pairs.diagonal()
    by_chance, excess = ends.square().sum(), (within / ends - sizes / sizes.sum()).nan_to_num()
    measures = {
        "Edge": within.sum(),
        "Node": local_homophily(y, edges).nanmean(),
        "Class-insensitive": excess.clamp(min=0).sum() / (sizes.count_nonzero() - 1),
        "Adjusted": (within.sum() - by_chance) / (1 - by_chance),
        "Label informativeness": 2 - xlogy(pairs, pairs).sum() / xlogy(ends, ends).sum(),
    }
    return {name: float(value) for name, value in measures.items()}


def measure_views(graph: Data, views: Mapping[str, Tensor]) -> pd.DataFrame:
    """One row of measures for each named set of edges."""
    y = node_labels(graph)
    return pd.DataFrame({name: homophily_measures(y, edges) for name, edges in views.items()}).T


def compatibility(graph: Data, edges: Tensor) -> pd.DataFrame:
    """Row a: the classes of the neighbours of class a, as shares. NaN if it has no neighbour."""
    pairs, names = class_pairs(node_labels(graph), edges), class_names(graph)
    return pd.DataFrame((pairs / pairs.sum(dim=1, keepdim=True)).numpy(), names, names)


def walk_pairs(edges: Tensor, num_nodes: int, hops: int) -> Tensor:
    """The ends of random walks, as a sample of the pairs that S^hops weighs. None is a loop.

    Like S, a step may stay where it is.
    """
    loops = torch.arange(num_nodes).expand(2, -1)
    links, rng = adjacency(torch.cat([edges, loops], dim=1), num_nodes), np.random.default_rng(0)
    starts = ends = rng.choice(links.indices, WALKS)
    for _ in range(hops):
        ends = links.indices[rng.integers(links.indptr[ends], links.indptr[ends + 1])]
    return torch.from_numpy(np.stack([starts, ends])[:, starts != ends]).long()


def accuracy_by_homophily(results: pd.DataFrame, graph: Data) -> pd.DataFrame:
    """Node results of `compare`, split by the test nodes' local homophily in `graph`."""
    local = local_homophily(node_labels(graph), distinct_edges(graph)).double().numpy()
    group = np.where(np.isnan(local), -1, np.digitize(local + 1e-6, LOCAL_LIMITS[1:-1]))
    rows = []
    for (method, role), runs in results.groupby(["method", "role"], sort=False)["hits"]:
        correct, is_test = np.stack([run.correct for run in runs]), runs.iloc[0].is_test
        for number, middle in enumerate((LOCAL_LIMITS[1:] + LOCAL_LIMITS[:-1]) / 2):
            if (inside := is_test & (group == number)).any():
                point = {"method": method, "role": role, "homophily": middle}
                rows.append(point | accuracy(correct, inside))
    return pd.DataFrame(rows)


def _labelled(y: Tensor, edges: Tensor) -> Tensor:
    return both_ways(edges[:, (y[edges] >= 0).all(dim=0)])
