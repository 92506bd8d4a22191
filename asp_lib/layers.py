"""Layers and augmentations that take sparse features as readily as dense ones."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import APPNP, GCNConv

from overtone.sparse import SparseMatrix

Features = Tensor | SparseMatrix


def dropout(x: Features, rate: float, training: bool = True) -> Features:
    """Ordinary dropout. On sparse features only the non-zeros are drawn."""
    if not training or not rate:
        return x
    if isinstance(x, SparseMatrix):
        return x.with_values(dense_dropout(x.values, rate))
    return dense_dropout(x, rate)


def dense_dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    if not training or not rate:
        return x
    # On a CPU this is several times as fast as torch's own dropout.
    return x * torch.rand(x.shape, device=x.device).ge_(rate).div_(1 - rate)


def mask_columns(x: Features, rate: float) -> Features:
    """Set each feature to zero for all nodes, with chance `rate`."""
    if isinstance(x, SparseMatrix):
        kept = torch.rand(x.shape[1], device=x.values.device) >= rate
        return x.with_values(x.values * kept.index_select(0, x.pattern.columns))
    return x * (torch.rand(x.shape[1], device=x.device) >= rate)


class Linear(nn.Module):
    """x·W + b, initialised as torch does. W is [inputs, outputs], as the sparse product needs."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound)) if bias else None

    @classmethod
    def glorot(cls, inputs: int, outputs: int) -> "Linear":
        """Without a bias, and initialised as PyG's layers are."""
        layer = cls(inputs, outputs, bias=False)
        nn.init.xavier_uniform_(layer.weight)
        return layer

    def forward(self, x: Features) -> Tensor:
        product = x @ self.weight
        return product if self.bias is None else product + self.bias


def _propagate(_: nn.Module, edge_index: SparseMatrix, x: Tensor, **__: object) -> Tensor:
    """Lets a PyG layer take a normalised SparseMatrix in place of `edge_index`."""
    return edge_index @ x


class GraphConvolution(GCNConv):
    propagate = _propagate

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, normalize=False)
        self.lin: nn.Module = Linear.glorot(inputs, outputs)


class PageRankPropagation(APPNP):
    propagate = _propagate

    def __init__(self, hops: int, restart: float) -> None:
        super().__init__(hops, restart, normalize=False)
