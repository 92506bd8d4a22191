"""Deep Graph Infomax (Veličković et al., 2019)."""

from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch_geometric.nn import DeepGraphInfomax

from asp_lib.inputs import Inputs
from asp_lib.layers import GraphConvolution
from asp_lib.method import NetworkMethod
from asp_lib.training import Network
from overtone.device import Precision
from overtone.method import Space


class DGI(NetworkMethod):
    """Tells the nodes of a graph from those of a copy with shuffled features."""

    space: ClassVar[Space] = {
        "width": [128, 256, 512],
        "learning_rate": [1e-3, 1e-2],
        "scaling": ["l1", "none"],
    }

    precision: Precision = "fp32"  # It has no large dense product to gain from bf16.
    width: PositiveInt = 512
    epochs: NonNegativeInt = 10_000

    def network(self, inputs: Inputs) -> Network:
        return _DGI(self, inputs.num_features)


class _DGI(Network[DGI]):
    def __init__(self, settings: DGI, num_features: int) -> None:
        super().__init__(settings)
        self.convolution = GraphConvolution(num_features, settings.width)
        # Shuffling commutes with the linear map, so one product serves both graphs.
        self.weights, self.convolution.lin = self.convolution.lin, nn.Identity()
        self.activation = nn.PReLU()
        self.infomax = DeepGraphInfomax(
            settings.width,
            encoder=lambda h, graph: self.activation(self.convolution(h, graph)),
            summary=lambda z, *_: z.mean(dim=0).sigmoid(),
            corruption=lambda h, graph: (h.index_select(0, _shuffle(h)), graph),
        )

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        outputs = self.infomax(self.weights(inputs.x), inputs.graph.matrix())
        return {"loss": self.infomax.loss(*outputs)}

    def forward(self, inputs: Inputs) -> Tensor:
        return self.infomax.encoder(self.weights(inputs.x), inputs.graph.matrix())


def _shuffle(rows: Tensor) -> Tensor:
    return torch.randperm(len(rows), device=rows.device)
