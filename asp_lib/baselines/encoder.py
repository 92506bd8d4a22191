"""The stacked encoder and the random views that the self-supervised baselines share."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from asp_lib.inputs import Inputs
from asp_lib.layers import Features, GraphConvolution, Linear, mask_columns
from asp_lib.method import NetworkMethod
from asp_lib.training import Rate
from overtone.sparse import SparseMatrix


class TwoViews(NetworkMethod):
    """Two views of a graph, each with its own share of edges dropped and of features masked."""

    edge_drop_1: Rate = 0.2
    edge_drop_2: Rate = 0.4
    feature_drop_1: Rate = 0.3
    feature_drop_2: Rate = 0.4

    @property
    def drops(self) -> list[tuple[float, float]]:
        return [(self.edge_drop_1, self.feature_drop_1), (self.edge_drop_2, self.feature_drop_2)]

    def views(self, inputs: Inputs) -> list[tuple[Features, SparseMatrix]]:
        return [
            (mask_columns(inputs.x, feature_drop), inputs.graph.matrix(edge_drop))
            for edge_drop, feature_drop in self.drops
        ]


class Encoder(nn.Module):
    """GCN layers, or with `use_edges` off linear ones. `after(width)` follows each of them."""

    def __init__(
        self, widths: Sequence[int], after: Callable[[int], nn.Module], *, use_edges: bool = True
    ) -> None:
        super().__init__()
        layer = GraphConvolution if use_edges else Linear
        self.use_edges = use_edges
        self.layers = nn.ModuleList(layer(*sizes) for sizes in pairwise(widths))
        self.after = nn.ModuleList(after(width) for width in widths[1:])

    def forward(self, x: Features, graph: SparseMatrix) -> Tensor:
        h = x
        for layer, after in zip(self.layers, self.after, strict=True):
            out: Tensor = after(layer(h, graph) if self.use_edges else layer(h))
            h = out
        return out


class MovingAverage(nn.Module):
    """A copy of an encoder that follows it slowly and gets no gradient."""

    def __init__(self, online: Encoder) -> None:
        super().__init__()
        self.encoder = copy.deepcopy(online).requires_grad_(False)

    @torch.no_grad()
    def follow(self, online: Encoder, momentum: float) -> None:
        for own, leading in zip(self.encoder.parameters(), online.parameters(), strict=True):
            own.lerp_(leading, 1 - momentum)

    def forward(self, x: Features, graph: SparseMatrix) -> Tensor:
        return self.encoder(x, graph)
