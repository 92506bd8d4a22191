"""Graphs at a chosen edge homophily: a block model, or a real graph rewired."""

import copy

import numpy as np
import torch
from torch_geometric.data import Data

from overtone.evaluation.labels import node_labels
from overtone.graph import both_ways, distinct_edges

REWIRING_ROUNDS = 400


def block_model(
    homophily: float,
    *,
    nodes: int = 1000,
    classes: int = 4,
    degree: float = 10,
    features: int = 64,
    signal: float = 1.5,
    seed: int = 0,
) -> Data:
    """A contextual stochastic block model. At one seed, only the edges depend on `homophily`.

    An edge stays in its class with that chance, and otherwise joins any other class alike. A node's
    features are its class's mean, a random vector of length `signal`, plus standard normal noise.
    """
    _check(homophily)
    if not 2 <= classes <= nodes:
        raise ValueError(f"A block model needs from 2 to {nodes} classes, not {classes}.")
    rng = np.random.default_rng(seed)
    y = rng.permutation(nodes) % classes
    means = rng.standard_normal((classes, features), np.float32)
    means *= signal / np.linalg.norm(means, axis=1, keepdims=True)
    x = means[y] + rng.standard_normal((nodes, features), np.float32)

    sources = rng.integers(nodes, size=round(nodes * degree / 2))
    shifts = rng.integers(1, classes, len(sources)) * (rng.random(len(sources)) >= homophily)
    wanted, sizes = (y[sources] + shifts) % classes, np.bincount(y)
    places = (sizes.cumsum() - sizes)[wanted] + rng.integers(sizes[wanted])
    edges = torch.from_numpy(np.stack([sources, y.argsort(kind="stable")[places]]))
    graph = Data(x=torch.from_numpy(x), y=torch.from_numpy(y), edge_index=edges)
    graph.edge_index = both_ways(distinct_edges(graph))
    return graph


def rewired(graph: Data, homophily: float, *, seed: int = 0) -> Data:
    """A copy whose edges have traded ends until its edge homophily is the one wanted.

    Every node keeps its degree, features and label, and edges to unlabelled nodes stay. The degrees
    may not allow the value: a hub can have more neighbours than its class has nodes.
    """
    _check(homophily)
    y, edges = node_labels(graph).numpy(), distinct_edges(graph).numpy()
    is_labelled = (y[edges] >= 0).all(axis=0)
    fixed, edges, rng = edges[:, ~is_labelled], edges[:, is_labelled], np.random.default_rng(seed)

    def is_alike(pairs: np.ndarray) -> np.ndarray:
        return (y[pairs[0]] == y[pairs[1]]).astype(int)

    def keys(pairs: np.ndarray) -> np.ndarray:
        return pairs.min(axis=0) * len(y) + pairs.max(axis=0)

    for attempt in range(REWIRING_ROUNDS):
        if not (missing := round(homophily * edges.shape[1]) - is_alike(edges).sum()):
            break
        # Every other round, the edges that have to change meet each other.
        is_settled = (is_alike(edges) == (missing > 0)) * (attempt % 2)
        edges = edges[:, np.argsort(is_settled + rng.random(edges.shape[1]))]
        edges = np.where(rng.random(edges.shape[1]) < 0.5, edges, edges[::-1])
        old = edges[:, : edges.shape[1] // 2 * 2].reshape(2, -1, 2)  # [ends, swaps, 2 edges]
        new = np.stack([old[0], old[1, :, ::-1]])
        gain = np.sign(missing) * (is_alike(new) - is_alike(old)).sum(axis=1)
        present = np.concatenate([keys(edges), keys(fixed), keys(new)[gain > 0].ravel()])
        distinct, counts = np.unique(present, return_counts=True)
        is_clean = (new[0] != new[1]) & ~np.isin(keys(new), distinct[counts > 1])
        gain *= (gain > 0) & is_clean.all(axis=1)
        taken = np.flatnonzero((gain > 0) & (gain.cumsum() <= abs(missing)))
        edges[:, 2 * taken[:, None] + np.arange(2)] = new[:, taken]

    result = copy.copy(graph)
    for name in {*graph.keys()} & {"edge_attr", "edge_weight", "edge_split", "edge_time"}:
        del result[name]
    result.edge_index = both_ways(torch.from_numpy(np.hstack([edges, fixed])))
    return result


def _check(homophily: float) -> None:
    if not 0 <= homophily <= 1:
        raise ValueError(f"homophily is a share of the edges, from 0 to 1, not {homophily}.")
