"""ProGCL (Xia et al., 2022): tell hard negatives from false ones, reweight them and mix more."""

import torch
from torch import Tensor

EM_ROUNDS = 10
EPSILON = 1e-4


def true_negative_probability(similarity: Tensor, valid: Tensor) -> Tensor:
    """p(true negative | s) under two Beta components, fitted by EM to the `valid` entries.

    `similarity` lies in (0, 1). The component with the lower mean holds the true negatives.
    """
    s, counted = similarity.flatten(), valid.flatten()
    log_s, log_rest = s.log(), (-s).log1p()
    # Beta(1, 2) with weight 0.95, and Beta(2, 1) with 0.05.
    posterior = torch.stack([0.95 * (1 - s), 0.05 * s])
    posterior = posterior / posterior.sum(dim=0)
    for _ in range(EM_ROUNDS):
        # The floor keeps an emptied component, or a batch without negatives, finite.
        weights = posterior * counted + 1e-12
        mass = weights.sum(dim=1, keepdim=True)
        mean = (weights * s).sum(dim=1, keepdim=True) / mass
        variance = (weights * (s - mean) ** 2).sum(dim=1, keepdim=True) / mass
        size = (mean * (1 - mean) / variance.clamp(min=EPSILON) - 1).clamp(min=EPSILON)
        a, b = mean * size, (1 - mean) * size
        log_beta = a.lgamma() + b.lgamma() - size.lgamma()
        posterior = (mass.log() + (a - 1) * log_s + (b - 1) * log_rest - log_beta).softmax(dim=0)
    return torch.where(mean[0] <= mean[1], posterior[0], posterior[1]).view_as(similarity)


@torch.no_grad()
def hardness(cosine: Tensor, valid: Tensor) -> Tensor:
    """B_ik = p(true negative | s_ik)·s_ik with s = (cos + 1)/2, and 0 where not `valid`."""
    similarity = ((cosine + 1) / 2).clamp(EPSILON, 1 - EPSILON)
    return (true_negative_probability(similarity, valid) * similarity).clamp(min=1e-12) * valid


def reweight(hard: Tensor) -> Tensor:
    """w_ik = B_ik / mean_k B_ik, the mean being over anchor i's valid negatives."""
    count = (hard > 0).sum(dim=1, keepdim=True)
    return hard * count / hard.sum(dim=1, keepdim=True).clamp(min=1e-12)


def mix_negatives(cosine: Tensor, hard: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Mixup of each anchor's `count` hardest negatives, paired at random.

    Pair (p, q) gives ṽ = λ·v_p + (1 − λ)·v_q with λ = B_p/(B_p + B_q). Returns the anchors'
    similarities to them, [M, count], and which of them exist.
    """
    top = hard.topk(min(count, hard.shape[1]), dim=1)
    exists = top.values > 0
    # Valid negatives come first in both orders, so they are paired with each other.
    partner = (torch.rand_like(top.values) + ~exists).argsort(dim=1)
    share = top.values / (top.values + top.values.gather(1, partner)).clamp(min=1e-12)
    chosen = cosine.gather(1, top.indices)
    return share * chosen + (1 - share) * chosen.gather(1, partner), exists
