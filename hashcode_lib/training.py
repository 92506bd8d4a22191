"""The training loop, with early stopping on validation P@1."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hashcode_lib.losses import total_loss
from hashcode_lib.objective import Objective
from hashcode_lib.settings import LinkSettings
from overtone import processes
from overtone.checkpoint import Checkpoint, State, restore_optimiser
from overtone.device import Hardware
from overtone.evaluation.links import DivergedError, link_metrics
from overtone.graph import adjacency
from overtone.method import Moment, Training, Watch
from overtone.progress import progress_bar, say

MOST_EPOCHS = 100
WARM_UP_STEPS = 20


class Trainer:
    """Takes optimiser steps on batches of `edges` [2, E]."""

    def __init__(
        self,
        objective: Objective,
        edges: Tensor,
        settings: LinkSettings,
        hardware: Hardware,
        seed: int,
        watch: Watch | None = None,
    ) -> None:
        self.objective, self.settings, self.hardware = objective, settings, hardware
        self.epoch = max(1, edges.shape[1] // settings.batch_size)
        self.cap = settings.steps or MOST_EPOCHS * self.epoch
        self._batches_from = partial(objective.batches, edges, self.cap, seed)
        self.batches = self._batches_from(0)
        self.steps, self.watch = 0, watch
        self.history: list[dict[str, float]] = []  # One row per validation.
        self.totals: dict[str, Tensor] = {}  # Of each loss, since the last one.

        groups = objective.parameter_groups()
        self.weights: list[Tensor] = [weight for group in groups for weight in group["params"]]
        self.best_weights: list[Tensor] = []
        self.optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimizer, partial(_rate_factor, cap=self.cap)
        )

    def backpropagate(self) -> dict[str, Tensor]:
        """The next batch's unweighted losses. Its gradients are left in the weights."""
        pairs = next(self.batches)
        with self.hardware.autocast():
            losses = self.objective(pairs)
        total_loss(losses, self.objective.weights).backward()
        processes.average_gradients(self.weights)
        return losses

    def step(self) -> dict[str, Tensor]:
        """One update. Returns its unweighted losses."""
        losses = self.backpropagate()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        self.steps += 1
        losses = {name: loss.detach() for name, loss in losses.items()}
        self.totals = {name: self.totals.get(name, 0) + loss for name, loss in losses.items()}
        self.report(losses)
        return losses

    def state(self) -> State:
        names = ("steps", "history", "totals", "weights", "best_weights")
        parts = {"optimizer": self.optimizer.state_dict(), "objective": self.objective.state()}
        return {name: getattr(self, name) for name in names} | parts

    def restore(self, state: State) -> None:
        self.steps, self.history, self.best_weights = (
            state["steps"],
            state["history"],
            state["best_weights"],
        )
        self.totals = {
            name: total.to(self.hardware.device) for name, total in state["totals"].items()
        }
        self.set_weights(state["weights"])
        restore_optimiser(self.optimizer, state["optimizer"])
        self.schedule.last_epoch, self.batches = self.steps, self._batches_from(self.steps)
        self.objective.restore(state["objective"])

    @torch.no_grad()
    def set_weights(self, values: list[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.copy_(value)

    def report(self, losses: dict[str, Tensor]) -> None:
        if self.watch:
            values = {name: float(loss) for name, loss in losses.items()}
            self.watch(Moment(self.steps, self.cap, self.steps / self.epoch, values, self._embed))

    def _embed(self, nodes: np.ndarray) -> Tensor:
        with self.hardware.autocast(), processes.alone():  # Only this process may be watched.
            return self.objective.eval().embed(nodes)

    def validate(self, pairs: Tensor) -> dict[str, float]:
        """Link metrics of held-out `pairs` at the present weights."""
        objective = self.objective.eval()
        known = objective.links + adjacency(pairs, objective.links.shape[0])
        with self.hardware.autocast():
            ranks = objective.rank(pairs, known)
        return {name: float(values.mean()) for name, values in link_metrics(ranks).items()}


def train(trainer: Trainer, validation: Tensor, checkpoint: Checkpoint) -> Training:
    """Train to the cap or until P@1 stops improving, and leave the best weights in place.

    An interrupt before the first validation leaves the latest.
    """
    interrupted = False
    try:
        checkpoint.resume(trainer.restore)
        if not trainer.steps:
            trainer.report({})
        for _ in rounds(trainer, validation, checkpoint):
            pass
        checkpoint.remove()
    except KeyboardInterrupt:
        interrupted = True

    trainer.objective.eval()
    trainer.set_weights(trainer.best_weights or trainer.weights)
    history = trainer.history
    best = max(history, key=_merit)["P@1"] if history else None
    still_improving = not interrupted and _since_best(history) == 0
    if still_improving:
        say(f"Stopped at the cap of {trainer.cap} steps while still improving. Raise `steps`.")
    return Training(trainer.steps, still_improving, best, history, interrupted)


def rounds(
    trainer: Trainer, validation: Tensor, checkpoint: Checkpoint | None = None
) -> Iterator[tuple[dict[str, float], bool]]:
    """Train, and after each validation yield its scores and whether they are the best so far."""
    settings, history = trainer.settings, trainer.history
    interval = max(trainer.epoch, WARM_UP_STEPS)
    interval = min(interval, settings.validate_every or interval)
    label = "training" if settings.steps else "training, at most"
    with progress_bar(label, trainer.cap - trainer.steps, "step") as bar:
        while (done := history[-1]["step"] if history else 0) < trainer.cap and _since_best(
            history
        ) < settings.patience:
            while trainer.steps < min(done + interval, trainer.cap):
                trainer.step()
                bar.update()
                if checkpoint:
                    checkpoint.offer(trainer.state)
            means = {
                f"{n}_loss": float(t) / (trainer.steps - done) for n, t in trainer.totals.items()
            }
            if not math.isfinite(sum(means.values())):
                raise DivergedError(
                    f"The loss became {sum(means.values())} by step {trainer.steps}. Lower "
                    "learning_rate and graph_learning_rate."
                )
            scores, trainer.totals = (
                {"step": trainer.steps, **means, **trainer.validate(validation)},
                {},
            )
            bar.set_postfix_str(f"validation P@1 {scores['P@1']:.3f}", refresh=False)
            if is_best := _since_best([*history, scores]) == 0:
                trainer.best_weights = [weight.detach().clone() for weight in trainer.weights]
            history.append(scores)
            yield scores, is_best


def _merit(scores: dict[str, float]) -> tuple[float, float]:
    """MRR settles ties, which are common on a small validation set."""
    return scores["P@1"], scores["MRR"]


def _since_best(history: list[dict[str, float]]) -> int:
    return len(history) - 1 - history.index(max(history, key=_merit)) if history else 0


def _rate_factor(step: int, cap: int) -> float:
    """A short linear warm-up, then a linear fall to 0 at the cap."""
    return min((step + 1) / min(WARM_UP_STEPS, 1 + cap // 10), 1 - step / cap)
