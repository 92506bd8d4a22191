"""A share of successes with its 95% interval, where a plot needs many and no paired test."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binomtest


def proportion(share: float, items: int) -> dict[str, float]:
    """`score`, with Wilson's interval over `items`. It leaves out training noise."""
    low, high = binomtest(round(share * items), items).proportion_ci(method="wilson")
    return {"score": share, "low": min(low, share), "high": max(high, share), "items": items}


def accuracy(correct: ArrayLike, is_scored: ArrayLike) -> dict[str, float]:
    """From booleans [..., splits, nodes] and [splits, nodes]. A node scored twice is one item."""
    correct, is_scored = np.asarray(correct), np.asarray(is_scored)
    return proportion(float(correct[..., is_scored].mean()), int(is_scored.any(axis=0).sum()))
