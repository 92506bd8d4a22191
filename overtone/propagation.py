"""The normalised adjacency matrix that GCN and SGC propagate with."""

import torch
from torch import Tensor

from overtone.sparse import SparseMatrix


class Propagation:
    """Directed edges [2, E] without self-loops, along which messages go from row 0 to row 1."""

    def __init__(self, edges: Tensor, num_nodes: int, *, self_loops: bool = True) -> None:
        if self_loops:
            loops = torch.arange(num_nodes, device=edges.device).expand(2, -1)
            edges = torch.cat([edges, loops], dim=1)
        sources, targets = edges
        ones = torch.ones(len(sources), device=edges.device)
        self.links = SparseMatrix.from_entries(targets, sources, ones, (num_nodes, num_nodes))
        self._is_loop = self.links.pattern.rows == self.links.pattern.columns
        self._whole = self._normalised(ones)

    def matrix(self, drop: float = 0.0) -> SparseMatrix:
        """S = D^(−½)·A·D^(−½) with in-degrees D, once each edge is dropped with chance `drop`."""
        if not drop:
            return self._whole
        return self._normalised(
            ((torch.rand_like(self.links.values) >= drop) | self._is_loop) * 1.0
        )

    def _normalised(self, kept: Tensor) -> SparseMatrix:
        pattern = self.links.pattern
        degree = kept.new_zeros(pattern.shape[0]).scatter_add_(0, pattern.rows, kept)
        scale = degree.clamp(min=1).rsqrt()
        weights = scale.index_select(0, pattern.rows) * scale.index_select(0, pattern.columns)
        return self.links.with_values(kept * weights)
