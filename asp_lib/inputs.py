"""A graph as the networks read it: on the device, without labels, with each view built once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor

from asp_lib.layers import Features
from overtone.graph import both_ways
from overtone.knn import SPARSE_BELOW
from overtone.propagation import Propagation
from overtone.sparse import SparseMatrix

T = TypeVar("T")


class Inputs:
    """Features [nodes, columns] and distinct undirected edges [2, E], which are read both ways."""

    def __init__(self, features: Tensor, edges: Tensor) -> None:
        self.dense = features
        self.edges = both_ways(edges).to(features.device)
        self.num_nodes, self.num_features = features.shape
        self._derived: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def x(self) -> Features:
        is_sparse = self.dense.count_nonzero() < SPARSE_BELOW * self.dense.numel()
        return SparseMatrix.from_dense(self.dense) if is_sparse else self.dense

    @cached_property
    def graph(self) -> Propagation:
        return Propagation(self.edges, self.num_nodes)

    def derived(self, build: Callable[..., T], *settings: object) -> T:
        """`build(self, *settings)`, computed once and in full precision."""
        if (key := (build, *settings)) not in self._derived:
            with torch.autocast(self.dense.device.type, enabled=False):
                self._derived[key] = build(self, *settings)
        return self._derived[key]

    def random_neighbours(self, nodes: Tensor) -> Tensor:
        """One uniformly drawn neighbour of each node. An isolated node draws itself."""
        links = self.graph.links.pattern
        # Each row ends with its self-loop, which leaves `degree` neighbours before it.
        degree = self.derived(_degrees)[nodes]
        offsets = (torch.rand(len(nodes), device=nodes.device) * degree).long()
        return links.columns[links.row_starts[nodes] + offsets]


def _degrees(inputs: Inputs) -> Tensor:
    return inputs.edges[1].bincount(minlength=inputs.num_nodes)
