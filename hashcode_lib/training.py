"""The training loop, with early stopping on validation P@1."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hashcode_lib.losses import total_loss
from hashcode_lib.objective import Objective
from hashcode_lib.settings import LinkSettings
from overtone.device import Hardware
from overtone.evaluation.links import link_metrics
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
        from accelerate import Accelerator

        self.objective, self.settings, self.hardware = objective, settings, hardware
        self.epoch = max(1, edges.shape[1] // settings.batch_size)
        self.cap = settings.steps or MOST_EPOCHS * self.epoch
        self.batches = objective.batches(edges, self.cap, seed)
        self.steps, self.watch = 0, watch

        groups = objective.parameter_groups()
        self.weights: list[Tensor] = [weight for group in groups for weight in group["params"]]
        optimizer = torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, partial(_rate_factor, cap=self.cap)
        )
        # Accelerate fixes device and precision once per process. Runs in one notebook may differ
        # in both, so `hardware` sets them.
        self.accelerator = Accelerator(device_placement=False)
        self.forward, self.optimizer = self.accelerator.prepare(objective, optimizer)

    def step(self) -> dict[str, Tensor]:
        """One update. Returns its unweighted losses."""
        pairs = next(self.batches)
        with self.hardware.autocast():
            losses = self.forward(pairs)
        self.accelerator.backward(total_loss(losses, self.objective.weights))
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        self.steps += 1
        losses = {name: loss.detach() for name, loss in losses.items()}
        self.report(losses)
        return losses

    def report(self, losses: dict[str, Tensor]) -> None:
        if self.watch:
            values = {name: float(loss) for name, loss in losses.items()}
            self.watch(Moment(self.steps, self.cap, self.steps / self.epoch, values, self._embed))

    def _embed(self, nodes: np.ndarray) -> Tensor:
        with self.hardware.autocast():
            return self.objective.eval().embed(nodes)

    def validate(self, pairs: Tensor) -> dict[str, float]:
        """Link metrics of held-out `pairs` at the present weights."""
        objective = self.objective.eval()
        known = objective.links + adjacency(pairs, objective.links.shape[0])
        with self.hardware.autocast():
            ranks = objective.rank(pairs, known)
        return {name: float(values.mean()) for name, values in link_metrics(ranks).items()}


def train(trainer: Trainer, validation: Tensor) -> Training:
    """Train to the cap or until P@1 stops improving, and leave the best weights in place.

    An interrupt before the first validation leaves the latest.
    """
    history: list[dict[str, float]] = []
    best: dict[str, float] = {}
    best_weights, interrupted = trainer.weights, False
    try:
        trainer.report({})
        for scores, is_best in rounds(trainer, validation):
            history.append(scores)
            if is_best:
                best, best_weights = scores, [weight.detach().clone() for weight in trainer.weights]
    except KeyboardInterrupt:
        interrupted = True

    trainer.objective.eval()
    with torch.no_grad():
        for weight, kept in zip(trainer.weights, best_weights, strict=True):
            weight.copy_(kept)
    still_improving = not interrupted and best is history[-1]
    if still_improving:
        say(f"Stopped at the cap of {trainer.cap} steps while still improving. Raise `steps`.")
    return Training(trainer.steps, still_improving, best.get("P@1"), history, interrupted)


def rounds(trainer: Trainer, validation: Tensor) -> Iterator[tuple[dict[str, float], bool]]:
    """Train, and after each validation yield its scores and whether they are the best so far."""
    settings = trainer.settings
    interval = max(trainer.epoch, WARM_UP_STEPS)
    interval = min(interval, settings.validate_every or interval)
    best, since_best = (-1.0, -1.0), 0
    label = "training" if settings.steps else "training, at most"
    with progress_bar(label, trainer.cap, "step") as bar:
        while trainer.steps < trainer.cap and since_best < settings.patience:
            losses = []
            for _ in range(min(interval, trainer.cap - trainer.steps)):
                losses.append(trainer.step())
                bar.update()
            means = {
                f"{name}_loss": torch.stack([step[name] for step in losses]).mean().item()
                for name in losses[0]
            }
            scores = trainer.validate(validation)
            bar.set_postfix_str(f"validation P@1 {scores['P@1']:.3f}", refresh=False)
            # MRR settles ties, which are common on a small validation set.
            since_best = 0 if (scores["P@1"], scores["MRR"]) > best else since_best + 1
            best = max(best, (scores["P@1"], scores["MRR"]))
            yield {"step": trainer.steps, **means, **scores}, since_best == 0


def _rate_factor(step: int, cap: int) -> float:
    """A short linear warm-up, then a linear fall to 0 at the cap."""
    return min((step + 1) / min(WARM_UP_STEPS, 1 + cap // 10), 1 - step / cap)
