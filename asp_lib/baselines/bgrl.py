"""BGRL (Thakoor et al., 2021)."""

import math
from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from asp_lib.baselines.encoder import Encoder, MovingAverage, TwoViews
from asp_lib.inputs import Inputs
from asp_lib.training import Network, Rate
from overtone.infonce.unit import unit_rows
from overtone.method import Space

WARM_UP_SHARE = 0.1


class BGRL(TwoViews):
    """Predicts a slowly moving copy's embedding of one view from the other, with no negatives."""

    space: ClassVar[Space] = {
        "width": [64, 128, 256],
        "learning_rate": [1e-4, 1e-3, 1e-2],
        "epochs": [20, 50, 200],
    }

    # The release takes 10,000 epochs at 1e-5, and has no settings for these graphs.
    epochs: NonNegativeInt = 200
    patience: PositiveInt | None = None
    weight_decay: NonNegativeFloat = 1e-5
    momentum: Rate = 0.99
    """That of the moving copy at the start. It rises to 1."""

    def network(self, inputs: Inputs) -> Network:
        return _BGRL(self, inputs.num_features)


class _BGRL(Network[BGRL]):
    def __init__(self, settings: BGRL, num_features: int) -> None:
        super().__init__(settings)
        width = settings.width
        self.online = Encoder(
            [num_features, 2 * width, width],
            lambda size: nn.Sequential(nn.BatchNorm1d(size), nn.PReLU()),
        )
        self.target = MovingAverage(self.online)
        self.predictor = nn.Sequential(
            nn.Linear(width, 2 * width), nn.PReLU(), nn.Linear(2 * width, width)
        )

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        views = self.settings.views(inputs)
        guesses = torch.stack([self.predictor(self.online(*view)) for view in views])
        targets = torch.stack([self.target(*view) for view in reversed(views)])
        return {"loss": 2 - (unit_rows(guesses) * unit_rows(targets)).sum() / inputs.num_nodes}

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            self.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )

    def step(self, optimiser: torch.optim.Optimizer, epoch: int) -> None:
        settings, done = self.settings, (epoch + 1) / self.settings.epochs
        decay = _falling((done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(done / WARM_UP_SHARE, decay)
        optimiser.step()
        self.target.follow(self.online, 1 - (1 - settings.momentum) * _falling(done))

    def forward(self, inputs: Inputs) -> Tensor:
        return self.online(inputs.x, inputs.graph.matrix())


def _falling(share: float) -> float:
    """From 1 to 0 along a cosine."""
    return (1 + math.cos(math.pi * max(share, 0))) / 2
