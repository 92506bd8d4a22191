"""PolyGCL (Chen et al., 2024)."""

from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import softplus

from asp_lib.inputs import Inputs
from asp_lib.layers import dense_dropout, dropout
from asp_lib.method import NetworkMethod
from asp_lib.training import Network, Rate
from overtone.method import Space
from overtone.propagation import Propagation
from overtone.sparse import SparseMatrix


class PolyGCL(NetworkMethod):
    """DGI's loss on a learnt low-pass and a learnt high-pass Chebyshev filter."""

    space: ClassVar[Space] = {
        "filter_learning_rate": [1e-4, 1e-3, 1e-2],
        "dropout": [0.1, 0.4, 0.8],
        "filtered_dropout": [0.3, 0.5, 0.7],
        "batch_norm": [False, True],
    }

    width: PositiveInt = 512
    order: PositiveInt = 10
    filter_learning_rate: PositiveFloat = 5e-4
    filter_weight_decay: NonNegativeFloat = 0.0
    dropout: Rate = 0.3
    filtered_dropout: Rate = 0.3
    batch_norm: bool = False
    """With PReLU in place of ReLU."""

    def network(self, inputs: Inputs) -> Network:
        return _PolyGCL(self, inputs.num_features)


class _PolyGCL(Network[PolyGCL]):
    def __init__(self, settings: PolyGCL, num_features: int) -> None:
        super().__init__(settings)
        self.increments = nn.Parameter(torch.full((2, settings.order), 2 / settings.order))
        self.mix = nn.Parameter(torch.full((2, 1, 1), 0.5))
        self.head = nn.Sequential(
            nn.BatchNorm1d(num_features) if settings.batch_norm else nn.Identity(),
            nn.Linear(num_features, settings.width),
            nn.PReLU() if settings.batch_norm else nn.ReLU(),
        )
        self.discriminator = nn.Linear(settings.width, settings.width, bias=False)
        self.offset = nn.Parameter(torch.zeros(()))

    def branches(self, inputs: Inputs, *, shuffled: bool = False) -> Tensor:
        """The high-pass and the low-pass embedding [2, nodes, width]."""
        settings = self.settings
        x = dropout(inputs.x, settings.dropout, self.training).to_dense()
        x = x[torch.randperm(len(x), device=x.device)] if shuffled else x
        basis = chebyshev_basis(inputs.derived(_shifted_laplacian), x, settings.order)
        with torch.autocast(x.device.type, enabled=False):
            filtered = (chebyshev_weights(self.increments) @ basis.flatten(1)).view(2, *x.shape)
        filtered = dense_dropout(filtered, settings.filtered_dropout, self.training)
        return torch.stack([self.head(branch) for branch in filtered]).float()

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        real, fake = self.branches(inputs), self.branches(inputs, shuffled=True)
        summary = self.discriminator((self.mix * real).sum(dim=0).mean(dim=0).relu())
        on_real, on_fake = ((z * summary).sum(dim=2) + self.offset for z in (real, fake))
        return {"loss": (softplus(-on_real).mean() + softplus(on_fake).mean()) / 2}

    def optimiser(self) -> torch.optim.Optimizer:
        settings = self.settings
        filters = {
            "lr": settings.filter_learning_rate,
            "weight_decay": settings.filter_weight_decay,
        }
        rest = [*self.head.parameters(), *self.discriminator.parameters(), self.offset]
        groups: list[dict[str, Any]] = [
            {"params": [self.increments, self.mix], **filters},
            {"params": rest},
        ]
        rate, decay = settings.learning_rate, settings.weight_decay
        return torch.optim.Adam(groups, rate, weight_decay=decay, fused=True)

    def forward(self, inputs: Inputs) -> Tensor:
        return (self.mix * self.branches(inputs)).sum(dim=0)


def chebyshev_weights(increments: Tensor) -> Tensor:
    """Coefficients [2, K + 1] of the filters that rise from 0 and fall from 2 by `increments`."""
    rising, fallen = nn.functional.pad(increments.relu(), (1, 0)).cumsum(dim=1)
    degrees = torch.arange(len(rising), device=rising.device)
    angles = (degrees.flip(0) + 0.5) * torch.pi / len(degrees)
    weights = torch.stack([rising, 2 - fallen]) @ (angles[:, None] * degrees).cos()
    return weights * degrees.clamp(max=1).add(1) / len(degrees)


def chebyshev_basis(matrix: SparseMatrix, x: Tensor, order: int) -> Tensor:
    """T_k(M)·x for k from 0 to `order`."""
    basis = x.new_empty(order + 1, *x.shape)
    basis[0], basis[1] = x, matrix @ x
    doubled = matrix.with_values(2 * matrix.values)
    for k in range(2, order + 1):
        torch.sub(doubled @ basis[k - 1], basis[k - 2], out=basis[k])
    return basis


def _shifted_laplacian(inputs: Inputs) -> SparseMatrix:
    """L − I, whose eigenvalues lie in [−1, 1]."""
    adjacency = Propagation(inputs.edges, inputs.num_nodes, self_loops=False).matrix()
    return adjacency.with_values(-adjacency.values)
