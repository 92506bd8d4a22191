"""How alike linked nodes are, by their labels or by their features."""

import math

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn.functional import normalize

MOST_EDGES, MOST_COLUMNS = 10_000, 512


def edge_homophily(y: Tensor, edges: Tensor) -> float:
    """ASP's Eq. 1: the share of edges that join two nodes of one class, of those with labels."""
    ends = y[edges][:, (y[edges] >= 0).all(dim=0)]
    return float((ends[0] == ends[1]).double().mean())


def feature_homophily(x: Tensor, edges: Tensor) -> float:
    """The correlation between linked nodes of what their features have in common. No labels.

    With C the covariance of the features less its diagonal, it is Σ x_iᵀCx_j / Σ x_iᵀCx_i over
    edges (i, j). Noise in single features drops out, so where classes explain the rest, this
    estimates the adjusted homophily: 1 within classes, 0 at random. It is NaN where the features
    have nothing measurable in common.
    """
    x = normalize(x)
    x = x[:, x.var(dim=0, correction=0).argsort(descending=True, stable=True)[:MOST_COLUMNS]]
    x = x - x.mean(dim=0)
    covariance = (x.T @ x).fill_diagonal_(0)
    sample = torch.randperm(edges.shape[1], generator=torch.Generator().manual_seed(0))
    left, right = x[edges[:, sample[:MOST_EDGES].to(edges.device)]]

    def agreement(a: Tensor, b: Tensor) -> Tensor:
        # An edge's own ends leave the covariance, or their noise would agree with itself.
        own = [vecdot(a, end) * vecdot(b, end) - vecdot(a * b, end**2) for end in (left, right)]
        return vecdot(a @ covariance, b) - own[0] - own[1]

    itself = (agreement(left, left) + agreement(right, right)) / 2
    if len(itself) < 2 or itself.mean() <= 3 * itself.std() / min(len(itself), len(x)) ** 0.5:
        return math.nan
    return float(agreement(left, right).mean() / itself.mean())
