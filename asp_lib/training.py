"""The one training loop, for ASP and every baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize

from asp_lib.inputs import Inputs
from overtone.checkpoint import Checkpoint, State, restore_optimiser
from overtone.device import Hardware
from overtone.disk import Block, collect
from overtone.features import FeatureMethod
from overtone.infonce import RivalSums
from overtone.method import Moment, Training, Watch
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
    """A method's weights. Subclasses give `forward` or `blocks`, which embed, and `losses`."""

    rivals: RivalSums | None = None

    def __init__(self, settings: S) -> None:
        super().__init__()
        self.settings = settings

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        """One epoch's "loss", and any parts of it that are worth recording."""
        raise NotImplementedError

    def blocks(self, inputs: Inputs) -> Iterator[Block]:
        """The embeddings, some nodes at a time where that saves memory."""
        yield slice(None), self(inputs)

    @torch.no_grad()
    def embed(self, inputs: Inputs, out: str | Path | None = None) -> Tensor:
        """Unit vectors, or a supervised network's logits."""
        blocks = self.eval().blocks(inputs)
        if not self.settings.supervised:
            blocks = ((nodes, normalize(z)) for nodes, z in blocks)
        return collect(blocks, inputs.num_nodes, out)

    def shape(self) -> dict[str, Any]:
        """What the network took from its training graph, other than weights and their width."""
        return {}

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


@dataclass
class _Progress:
    history: list[dict[str, float]] = field(default_factory=list)
    best: int = 0
    kept: dict[str, Tensor] = field(default_factory=dict)


def train(
    network: Network,
    inputs: Inputs,
    hardware: Hardware,
    watch: Watch | None,
    checkpoint: Checkpoint,
) -> Training:
    """Train until the validation accuracy, or without labels the loss, stops improving."""
    settings, so_far, interrupted = network.settings, _Progress(), False
    try:
        _run_epochs(network, inputs, hardware, watch, checkpoint, so_far)
        checkpoint.remove()
    except KeyboardInterrupt:
        interrupted = True
    history, best = so_far.history, so_far.best
    if not so_far.kept:
        return Training(len(history), history=history, interrupted=interrupted)
    network.load_state_dict(so_far.kept)
    still_improving = not interrupted and len(history) - 1 - best < settings.patience
    if still_improving:
        say(
            f"{type(settings).__name__} was still improving at its cap of {settings.epochs} epochs."
        )
    validation = history[best].get("validation")
    return Training(len(history), still_improving, validation, history, interrupted)


def _run_epochs(
    network: Network,
    inputs: Inputs,
    hardware: Hardware,
    watch: Watch | None,
    checkpoint: Checkpoint,
    so_far: _Progress,
) -> None:
    optimiser, rivals = network.optimiser(), network.rivals
    cap, patience = network.settings.epochs, network.settings.patience

    def state() -> State:
        own = {"weights": network.state_dict(), "optimiser": optimiser.state_dict()}
        return own | {
            "steps": len(so_far.history),
            "so_far": vars(so_far),
            "rivals": rivals and rivals.state(),
        }

    def restore(state: State) -> None:
        _losses(network, inputs, hardware)  # Builds the views with the first epoch's random draws.
        network.load_state_dict(state["weights"])
        restore_optimiser(optimiser, state["optimiser"])
        vars(so_far).update(state["so_far"])
        if rivals:
            rivals.restore(state["rivals"])

    checkpoint.resume(restore)
    history = so_far.history
    with progress_bar(type(network.settings).__name__, cap - len(history), "epoch") as bar:
        for epoch in range(len(history), cap):
            optimiser.zero_grad()
            losses = _losses(network, inputs, hardware)
            form = {"infonce": int(rivals.stage)} if rivals else {}
            history.append({"step": epoch} | losses | form | network.validate(inputs))
            if patience is not None:
                if epoch == 0 or _is_better(history[epoch], history[so_far.best]):
                    kept = {name: value.clone() for name, value in network.state_dict().items()}
                    so_far.best, so_far.kept = epoch, kept
                elif epoch - so_far.best >= patience:
                    return
            if watch:
                watch(Moment(epoch, cap, epoch, losses, lambda _: network.embed(inputs)))
            network.step(optimiser, epoch)
            checkpoint.offer(state)
            bar.update()


def _losses(network: Network, inputs: Inputs, hardware: Hardware) -> dict[str, float]:
    losses = network.train().backpropagate(inputs, hardware)
    row = dict(zip(losses, torch.stack([*losses.values()]).tolist(), strict=True))
    if not math.isfinite(row["loss"]):
        raise FloatingPointError(f"The loss became {row['loss']}. Lower learning_rate.")
    return row


def _is_better(row: dict[str, float], best: dict[str, float]) -> bool:
    if "validation" in row:
        return (row["validation"], -row["validation_loss"]) > (
            best["validation"],
            -best["validation_loss"],
        )
    # The forms of InfoNCE differ slightly in value, so a change of form starts afresh.
    return row["loss"] < best["loss"] or row.get("infonce") != best.get("infonce")
