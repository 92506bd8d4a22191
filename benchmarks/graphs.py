"""Generated graphs of any size, on which nothing was tuned."""

import numpy as np
import torch
from torch_geometric.data import Data

from overtone.graph import both_ways, distinct_edges
from overtone.synthetic import block_model

KINDS = ("power-law", "uniform")
CLASSES, HOMOPHILY, EDGES_PER_NODE, EXPONENT = 8, 0.7, 10, 2.5
WORDS, WORDS_PER_TEXT = 4000, (5, 17)


def feature_graph(nodes: int, kind: str = "power-law", features: int = 128) -> Data:
    """Classes with Gaussian features, and ten distinct edges a node. Up to 1,000 labels train."""
    graph = block_model(HOMOPHILY, nodes=nodes, classes=CLASSES, features=features, degree=0)
    y, rng = graph.y.numpy(), np.random.default_rng(1)
    # Chung and Lu's model: a node's share of the edges follows its weight.
    weights = (1 + np.arange(nodes)) ** (-1 / (EXPONENT - 1) if kind == "power-law" else 0.0)
    by_class = np.argsort(y, kind="stable")
    totals = np.concatenate([[0], rng.permutation(weights)[by_class].cumsum()])
    bounds = totals[np.searchsorted(y[by_class], np.arange(CLASSES + 1))]

    def members(classes: np.ndarray) -> np.ndarray:
        drawn = rng.uniform(bounds[classes], bounds[classes + 1])
        return by_class[np.searchsorted(totals[1:-1], drawn)]

    wanted = EDGES_PER_NODE * nodes
    own = rng.integers(CLASSES, size=round(1.3 * wanted))  # Some are drawn twice.
    other = (
        own + rng.integers(1, CLASSES, len(own)) * (rng.random(len(own)) > HOMOPHILY)
    ) % CLASSES
    graph.edge_index = torch.from_numpy(np.stack([members(own), members(other)]))
    edges = distinct_edges(graph)
    graph.edge_index = both_ways(edges[:, np.sort(rng.permutation(edges.shape[1])[:wanted])])
    place, part = torch.arange(nodes), min(1000, nodes // 4)
    graph.train_mask, graph.test_mask = place < part, place >= 2 * part
    graph.val_mask = ~graph.train_mask & ~graph.test_mask
    return graph


def text_graph(nodes: int, vocabulary: list[str], kind: str = "power-law") -> Data:
    """The same links, with a title a node. A third of its words belong to its class."""
    graph, rng = feature_graph(nodes, kind, features=1), np.random.default_rng(2)
    words = np.array(rng.permutation(vocabulary)[:WORDS], object)
    lengths = rng.integers(*WORDS_PER_TEXT, size=nodes)
    picks = rng.integers(len(words) // CLASSES, size=lengths.sum()) * CLASSES
    own, any_class = graph.y.numpy().repeat(lengths), rng.integers(CLASSES, size=len(picks))
    picks += np.where(rng.random(len(picks)) < 1 / 3, own, any_class)
    graph.text = [" ".join(text) for text in np.split(words[picks], lengths.cumsum()[:-1])]
    graph.x, graph.num_nodes = None, nodes
    return graph


def whole_words(encoder: str) -> list[str]:
    from overtone.text.pretrained import load_pretrained

    return sorted(w for w in load_pretrained(encoder)[1].get_vocab() if w.isascii() and w.isalpha())
