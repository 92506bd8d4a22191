"""Signs that embeddings have fallen onto one point, or into a few directions."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def singular_values(z: Tensor) -> Tensor:
    """Those of the centred unit rows, largest first. Their squares sum to at most 1."""
    unit = normalize(z.double())
    centred = unit - unit.mean(dim=0)
    gram = centred.T @ centred if len(z) > z.shape[1] else centred @ centred.T
    return (torch.linalg.eigvalsh(gram).flip(0).clamp(min=0) / len(z)).sqrt().float()


def effective_rank(z: Tensor) -> float:
    """e^H, where H is the entropy of the singular values' shares (Roy and Vetterli, 2007).

    It counts the directions in use, and is 0 where all rows are one.
    """
    values = singular_values(z)
    return float(torch.special.entr(values / values.sum()).sum().exp()) if values[0] > 1e-6 else 0.0


def mean_cosine(z: Tensor) -> float:
    """Over all pairs of different rows. It is 1 in a complete collapse."""
    unit = normalize(z.double())
    total = unit.sum(dim=0).square().sum() - unit.square().sum()
    return float(total) / max(1, len(z) * (len(z) - 1))


def linked_cosine(z: Tensor, edges: Tensor) -> float:
    return float(torch.cosine_similarity(*z[edges]).mean())
