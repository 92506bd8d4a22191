"""The one training loop, for ASP and every baseline."""

import math
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from asp_lib.inputs import Inputs
from overtone.device import Hardware
from overtone.features import FeatureMethod
from overtone.infonce import RivalSums
from overtone.method import Training
from overtone.progress import progress_bar, say

Rate = Annotated[float, Field(ge=0, lt=1)]


class TrainingSettings(FeatureMethod):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "smoke": {"epochs": 3, "width": 16, "layers": 2, "max_tokens": 8},
        "quick": {},
        "paper": {"precision": "fp32", "encoder": "google-bert/bert-base-uncased"},
    }

    width: PositiveInt = 256
    epochs: NonNegativeInt = 500
    """The cap. Each epoch is one step."""
    patience: PositiveInt | None = 20
    """Stop after this many epochs without a new best, and keep the best. None runs them all."""
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0


S = TypeVar("S", bound=TrainingSettings)


class Network(nn.Module, Generic[S]):
    """A method's weights. Subclasses give `forward`, which embeds, and `losses`."""

    rivals: RivalSums | None = None

    def __init__(self, settings: S) -> None:
        super().__init__()
        self.settings = settings

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        """One epoch's "loss", and any parts of it that are worth recording."""
        raise NotImplementedError

    def backpropagate(self, inputs: Inputs, hardware: Hardware) -> dict[str, Tensor]:
        with hardware.autocast():
            losses = self.losses(inputs)
        losses["loss"].backward()
        return losses

    def optimiser(self) -> torch.optim.Optimizer:
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        return torch.optim.Adam(self.parameters(), rate, weight_decay=decay, fused=True)

    def validate(self, inputs: Inputs) -> dict[str, float]:
        """A supervised network's "validation" accuracy and "validation_loss"."""
        return {}

    def step(self, optimiser: torch.optim.Optimizer, epoch: int) -> None:
        optimiser.step()


def train(network: Network, inputs: Inputs, hardware: Hardware) -> Training:
    """Train until the validation accuracy, or without labels the loss, stops improving."""
    settings, name = network.settings, type(network.settings).__name__
    optimiser = network.optimiser()
    history: list[dict[str, float]] = []
    best, kept = 0, {}
    with progress_bar(name, settings.epochs, "epoch") as bar:
        for epoch in range(settings.epochs):
            optimiser.zero_grad()
            history.append({"step": epoch} | _measure(network, inputs, hardware))
            if settings.patience is not None:
                if epoch == 0 or _is_better(history[epoch], history[best]):
                    best, kept = epoch, {k: v.clone() for k, v in network.state_dict().items()}
                elif epoch - best >= settings.patience:
                    break
            network.step(optimiser, epoch)
            bar.update()
    if not kept:
        return Training(len(history), history=history)
    network.load_state_dict(kept)
    still_improving = len(history) - 1 - best < settings.patience
    if still_improving:
        say(f"{name} was still improving at its cap of {settings.epochs} epochs.")
    return Training(len(history), still_improving, history[best].get("validation"), history)


def _measure(network: Network, inputs: Inputs, hardware: Hardware) -> dict[str, float]:
    losses = network.train().backpropagate(inputs, hardware)
    row = dict(zip(losses, torch.stack([*losses.values()]).tolist(), strict=True))
    if not math.isfinite(row["loss"]):
        raise FloatingPointError(f"The loss became {row['loss']}. Lower learning_rate.")
    if network.rivals is not None:
        row["infonce"] = int(network.rivals.stage)
    return row | network.validate(inputs)


def _is_better(row: dict[str, float], best: dict[str, float]) -> bool:
    if "validation" in row:
        return (row["validation"], -row["validation_loss"]) > (
            best["validation"],
            -best["validation_loss"],
        )
    # The forms of InfoNCE differ slightly in value, so a change of form starts afresh.
    return row["loss"] < best["loss"] or row.get("infonce") != best.get("infonce")
