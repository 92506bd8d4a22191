"""The classifier of HASH-CODE's Table 4: a 2-layer MLP on frozen embeddings, repeated 5 times."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

# As in Heterformer's release, which the paper follows.
REPEATS, HIDDEN, LEARNING_RATE, MOST_EPOCHS, PATIENCE = 5, 200, 1e-3, 500, 10
BATCH_SIZE, CHUNK = 512, 16_384


class Classifier:
    """The repeats train side by side. Each has its own start, batches and stopping point."""

    def __init__(self, z: Tensor, classes: int, *, multi_label: bool) -> None:
        """`z` holds the training nodes' embeddings, which set the scale of the input."""
        self.multi_label, self.generator = multi_label, torch.Generator().manual_seed(0)
        z = normalize(z, eps=1e-30)
        self.centre = z.mean(dim=0)
        self.scale = (z - self.centre).square().mean().sqrt().clamp(min=1e-6)
        self.weights = []
        for inputs, outputs in [(z.shape[1], HIDDEN), (HIDDEN, classes)]:
            for rows in (inputs, 1):  # The matrix and the bias, drawn as in nn.Linear.
                draw = 2 * torch.rand(REPEATS, rows, outputs, generator=self.generator) - 1
                self.weights.append((draw * inputs**-0.5).to(z.device).requires_grad_())

    def fit(self, z: Tensor, y: Tensor, z_validation: Tensor, y_validation: Tensor) -> None:
        """`y` is multi-hot. Each repeat keeps the epoch with its lowest validation loss."""
        optimizer = torch.optim.Adam(self.weights, LEARNING_RATE, fused=True)
        kept = [weight.detach().clone() for weight in self.weights]
        best, waited = z.new_full([REPEATS], torch.inf), z.new_zeros(REPEATS)
        inputs = self._standardised(z)
        for _ in range(MOST_EPOCHS):
            orders = [torch.randperm(len(z), generator=self.generator) for _ in range(REPEATS)]
            for batch in torch.stack(orders).to(z.device).split(BATCH_SIZE, dim=1):
                optimizer.zero_grad()
                self._losses(self._forward(inputs[batch]), y[batch]).sum().backward()
                optimizer.step()
            losses = self._losses(self.scores(z_validation), y_validation)
            better = (losses < best) & (waited < PATIENCE)
            best, waited = losses.where(better, best), (waited + 1) * ~better
            for old, weight in zip(kept, self.weights, strict=True):
                old[better] = weight.detach()[better]
            if (waited >= PATIENCE).all():
                break
        self.weights = kept

    @torch.no_grad()
    def scores(self, z: Tensor) -> Tensor:
        """[repeats, nodes, classes]"""
        return torch.cat([self._forward(self._standardised(part)) for part in z.split(CHUNK)], 1)

    def _standardised(self, z: Tensor) -> Tensor:
        return (normalize(z, eps=1e-30) - self.centre) / self.scale

    def _forward(self, inputs: Tensor) -> Tensor:
        first, first_bias, second, second_bias = self.weights
        return (inputs @ first + first_bias).relu() @ second + second_bias

    def _losses(self, logits: Tensor, y: Tensor) -> Tensor:
        y = y.float().expand_as(logits)
        if self.multi_label:
            return binary_cross_entropy_with_logits(logits, y, reduction="none").sum(2).mean(1)
        return -(logits.log_softmax(dim=2) * y).sum(dim=2).mean(dim=1)


def class_metrics(scores: Tensor, y: Tensor) -> dict[str, np.ndarray]:
    """Each node's P@1 and NDCG over its ranking of the classes, averaged over the repeats.

    P@1 asks whether the top class is a true one. `scores` is [repeats, nodes, classes].
    """
    is_true = y.expand_as(scores).gather(2, scores.argsort(dim=2, descending=True)).float()
    discount = 1 / torch.arange(2, y.shape[1] + 2).log2()
    ideal = discount.cumsum(dim=0)[y.sum(dim=1) - 1]
    metrics = {"P@1": is_true[..., 0], "NDCG": is_true @ discount / ideal}
    return {name: values.double().mean(dim=0).numpy() for name, values in metrics.items()}
