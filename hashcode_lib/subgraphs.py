"""Context subgraphs: who is in them, their encoder and their readout (section 4.2.1)."""

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv

from hashcode_lib.network import masked_mean
from hashcode_lib.pagerank import important_nodes
from overtone.graph import has_edges


class SubgraphSampler:
    """Each node's top-`size` PageRank subgraph, found when first asked for."""

    def __init__(self, links: csr_array, size: int) -> None:
        self.links, self.size = links, size
        self._members = np.full((links.shape[0], size), -1)
        self._space = np.zeros((2, links.shape[0]))

    def members(self, nodes: np.ndarray) -> np.ndarray:
        """[nodes, size]: the node, then the others by importance, padded with −1."""
        missing = np.unique(nodes[self._members[nodes, 0] < 0])
        self._members[missing] = important_nodes(self.links, missing, self.size, space=self._space)[
            0
        ]
        return self._members[nodes]

    def induced_adjacency(self, members: np.ndarray) -> np.ndarray:
        """A[idx, idx] for each row of `members`: boolean [subgraphs, size, size]."""
        return has_edges(self.links, members[:, :, None], members[:, None, :])


class SubgraphEncoder(nn.Module):
    """s = R(E(A, X)), with one GCN layer and a PReLU for E, and the mean for R."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.convolution = DenseGCNConv(dim, dim)
        # Both start as the identity, so that s starts in the space of the nodes it is set against.
        self.activation = nn.PReLU(dim, init=1.0)
        nn.init.eye_(self.convolution.lin.weight)

    def forward(self, features: Tensor, adjacency: Tensor, present: Tensor) -> Tensor:
        """features [S, k, dim], adjacency [S, k, k] and present [S, k] give [S, dim]."""
        hidden = self.convolution(features, adjacency.to(features.dtype))
        hidden = self.activation(hidden.flatten(0, 1)).view_as(hidden)
        return masked_mean(hidden, present)
