"""GRACE (Zhu et al., 2020)."""

from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from asp_lib.baselines.encoder import Encoder, TwoViews
from asp_lib.inputs import Inputs
from asp_lib.losses import contrast_views
from asp_lib.method import Contrastive
from asp_lib.training import Network
from overtone.infonce import RivalSums, Temperature
from overtone.method import Space


class GRACE(TwoViews, Contrastive):
    """InfoNCE between the same node in two randomly thinned views."""

    space: ClassVar[Space] = {
        "width": [64, 128, 256],
        "learning_rate": [1e-4, 5e-4, 1e-3],
        "temperature": [0.4, 0.7, 1.0],
        "epochs": [20, 50, 200],
    }
    uses_edges: ClassVar[bool] = True

    width: PositiveInt = 128
    epochs: NonNegativeInt = 200
    patience: PositiveInt | None = None
    learning_rate: PositiveFloat = 5e-4
    weight_decay: NonNegativeFloat = 1e-5
    temperature: Temperature = 0.4
    activation: Literal["relu", "prelu"] = "relu"

    def network(self, inputs: Inputs) -> Network:
        return _GRACE(self, inputs.num_features)


class GRACEMLP(GRACE):
    """GRACE with linear layers in place of GCN layers. It ignores the edges."""

    uses_edges: ClassVar[bool] = False


class _GRACE(Network[GRACE]):
    def __init__(self, settings: GRACE, num_features: int) -> None:
        super().__init__(settings)
        width, activation = (
            settings.width,
            {"relu": nn.ReLU, "prelu": nn.PReLU}[settings.activation],
        )
        self.encoder = Encoder(
            [num_features, 2 * width, width], lambda _: activation(), use_edges=settings.uses_edges
        )
        self.projector = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))
        self.rivals: RivalSums = RivalSums(settings.temperature, settings.infonce)

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        u, v = (self.projector(self.encoder(*view)) for view in self.settings.views(inputs))
        pairs = [("u", "v"), ("v", "u")]
        directions = contrast_views({"u": u, "v": v}, pairs, self.rivals, both_intra=False)
        return {"loss": torch.stack(directions).mean()}

    def forward(self, inputs: Inputs) -> Tensor:
        return self.encoder(inputs.x, inputs.graph.matrix())
