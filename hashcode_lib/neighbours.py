"""Which neighbours a centre node sees."""

import numpy as np
from scipy.sparse import csr_array

from overtone.disk import row_blocks


class NeighbourSampler:
    """Takes up to `count` neighbours, evenly spaced through a node's sorted list.

    A hub costs no more than any other node. A random offset gives each neighbour the same chance.
    Only the nodes of the mask `readers`, if there is one, get any.
    """

    def __init__(self, links: csr_array, count: int, readers: np.ndarray | None = None) -> None:
        self.links, self.count = links, count
        self.degree = np.diff(links.indptr).astype(np.int64)
        sources = np.repeat(np.arange(len(self.degree)), self.degree)
        self._edge_keys = sources * len(self.degree) + links.indices
        if readers is not None:
            self.degree *= readers

    def fixed(self, nodes: np.ndarray) -> np.ndarray:
        """The same neighbours at every call: [nodes, ≤ count], padded with −1."""
        return self._lookup(nodes, self._spaced(self.degree[nodes], 0))

    def all_fixed(self, nodes: np.ndarray) -> np.ndarray:
        """The distinct nodes among those."""
        is_taken = np.zeros(len(self.degree) + 1, bool)  # The last place takes the padding.
        for block in row_blocks(len(nodes)):
            is_taken[self.fixed(nodes[block])] = True
        return np.flatnonzero(is_taken[:-1])

    def sample(self, nodes: np.ndarray, hidden: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A fresh draw for each node, as if its edge to its `hidden` neighbour were absent."""
        degree = (self.degree[nodes] - 1).clip(min=0)
        places = self._spaced(degree, rng.integers(degree.clip(min=1))[:, None])
        edge = np.searchsorted(self._edge_keys, nodes * len(self.degree) + hidden)
        hidden_place = edge - self.links.indptr[nodes]
        return self._lookup(nodes, places + (places >= hidden_place[:, None]))

    def _spaced(self, degree: np.ndarray, offset: np.ndarray | int) -> np.ndarray:
        taken = np.minimum(degree, self.count)[:, None]
        column = np.arange(taken.max())
        places = (column * degree[:, None] + offset) // taken.clip(min=1)
        return np.where(column < taken, places, -1)

    def _lookup(self, nodes: np.ndarray, places: np.ndarray) -> np.ndarray:
        neighbours = np.full(places.shape, -1)
        real = places >= 0
        neighbours[real] = self.links.indices[(self.links.indptr[nodes][:, None] + places)[real]]
        return neighbours
