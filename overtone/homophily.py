"""How alike linked nodes are, by their labels or by their features."""

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn.functional import normalize

SAMPLED_PAIRS = 4000


def edge_homophily(y: Tensor, edges: Tensor) -> float:
    """ASP's Eq. 1: the share of edges that join two nodes of one class, of those with labels."""
    ends = y[edges][:, (y[edges] >= 0).all(dim=0)]
    return float((ends[0] == ends[1]).double().mean())


def feature_homophily(x: Tensor, edges: Tensor) -> float:
    """How many standard deviations more alike linked nodes are than random pairs, without labels.

    Likeness is the cosine of the centred unit features. It is 0 without edges.
    """
    if not edges.numel():
        return 0.0
    generator = torch.Generator().manual_seed(0)
    linked = edges.cpu()[:, torch.randperm(edges.shape[1], generator=generator)[:SAMPLED_PAIRS]]
    first = torch.randint(len(x), (SAMPLED_PAIRS,), generator=generator)
    second = (first + torch.randint(1, len(x), (SAMPLED_PAIRS,), generator=generator)) % len(x)
    unit = normalize(x)
    unit = normalize(unit - unit.mean(dim=0), eps=1e-4)
    alike, chance = (vecdot(unit[left], unit[right]) for left, right in (linked, (first, second)))
    return float((alike.mean() - chance.mean()) / chance.std().clamp(min=1e-6))
