"""Σ_{j≠i} e^(a_i·b_j/τ) in linear time, from the mean and covariance of the b_j."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vecdot, vector_norm


def linear_sums(
    views: Mapping[str, Tensor],
    pairs: Sequence[tuple[str, str]],
    temperature: float,
    dtype: torch.dtype,
) -> dict[tuple[str, str], Tensor]:
    """(N − 1)·e^(m/τ + v/2τ²), where m and v are the mean and variance of a_i·b_j over j ≠ i.

    That is exact for normally distributed similarities. Products are taken in `dtype`.
    """
    names = list(views)
    numbered = [(names.index(a), names.index(b)) for a, b in pairs]
    mean, variance, own = _Moments.apply(numbered, dtype, *views.values())
    others = mean.shape[1] - 1
    shift = (own - mean) / others  # Leaving j = i out moves the mean by this.
    variance = (variance / others - shift**2) * (others + 1)
    sums = others * ((mean - shift) / temperature + variance / (2 * temperature**2)).exp()
    return dict(zip(pairs, sums, strict=True))


def corrected_sums(
    views: Mapping[str, Tensor],
    pairs: Sequence[tuple[str, str]],
    temperature: float,
    dtype: torch.dtype,
    rows: Tensor,
) -> dict[tuple[str, str], Tensor]:
    """The linear sums, scaled by their mean log error on the anchors `rows`.

    With random rows, the mean log sum and its gradient are then exact in expectation.
    """
    sums = linear_sums(views, pairs, temperature, dtype)
    anchors = {name: view.index_select(0, rows) for name, view in views.items()}
    rounded = {name: view.to(dtype) for name, view in views.items()}
    for a, b in pairs:
        terms = ((anchors[a] / temperature).to(dtype) @ rounded[b].T).exp_()
        own = (vecdot(anchors[a], anchors[b]) / temperature).exp()
        exact = terms.sum(dim=1, dtype=own.dtype) - own
        sums[a, b] = sums[a, b] * (exact / sums[a, b][rows]).log().mean().exp()
    return sums


@torch.no_grad()
def linear_error(
    views: Mapping[str, Tensor],
    pairs: Sequence[tuple[str, str]],
    temperature: float,
    rows: Tensor,
    positives: Tensor,
) -> float:
    """The linear form's error on the anchors `rows`, as a share of the forces on an anchor.

    Rivals push an anchor away from their weighted mean, and its positive pulls it by the sine of
    their angle. Only what is tangent to the sphere counts. The sum's own relative error counts
    where it is larger.
    """
    push_errors, sum_errors = [], []
    for a, b in pairs:
        anchors, others = views[a][rows], len(views[b]) - 1
        logits = (anchors / temperature) @ views[b].T
        is_rival = torch.ones_like(logits).scatter_(1, rows[:, None], 0)
        centred = logits - vecdot(logits, is_rival)[:, None] / others
        exact, linear = centred.exp() * is_rival, (1 + centred) * is_rival / others
        total = exact.sum(dim=1, keepdim=True)
        push = (exact / total - linear) @ views[b]
        push_errors.append(push.square().sum(dim=1) - vecdot(push, anchors) ** 2)
        sum_errors.append((total[:, 0] / others).log() - vecdot(centred**2, is_rival) / others / 2)
    pull = (1 - positives**2).mean().clamp(min=1e-6)
    squared = torch.cat(push_errors).mean() / pull, torch.cat(sum_errors).square().mean()
    return float(torch.maximum(*squared).sqrt())


class _Moments(torch.autograd.Function):
    """For each pair of views: the mean and variance of a_i·b_j over all j, and a_i·b_i.

    Autograd would take half as many products again, and many more passes over [N, d].
    """

    @staticmethod
    def forward(
        ctx: Any, pairs: list[tuple[int, int]], dtype: torch.dtype, *views: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        centres = {b: views[b].mean(dim=0) for _, b in pairs}
        centred = {b: (views[b] - centre).to(dtype) for b, centre in centres.items()}
        covariances = {b: rows.T @ rows / len(rows) for b, rows in centred.items()}
        rounded = [view.to(dtype) for view in views]
        spreads = [rounded[a] @ covariances[b] for a, b in pairs]
        ctx.save_for_backward(*views)
        ctx.parts = pairs, centres, centred, rounded, spreads
        mean = [views[a] @ centres[b] for a, b in pairs]
        variance = [vecdot(rounded[a], s) for (a, _), s in zip(pairs, spreads, strict=True)]
        own = [
            vector_norm(views[a], dim=1) ** 2 if a == b else vecdot(views[a], views[b])
            for a, b in pairs
        ]
        return torch.stack(mean), torch.stack(variance).to(views[0].dtype), torch.stack(own)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        views = ctx.saved_tensors
        pairs, centres, centred, rounded, spreads = ctx.parts
        to_view = [torch.zeros_like(view) for view in views]
        to_centre, to_covariance = dict.fromkeys(centres, 0), dict.fromkeys(centres, 0)
        for (a, b), spread, by_mean, by_variance, by_own in zip(
            pairs, spreads, *gradients, strict=True
        ):
            by_variance = by_variance[:, None].to(spread.dtype)
            to_view[a].addcmul_(spread, by_variance, value=2).addr_(by_mean, centres[b])
            if a != b:  # A unit vector's product with itself is constant.
                to_view[a].addcmul_(views[b], by_own[:, None])
                to_view[b].addcmul_(views[a], by_own[:, None])
            to_centre[b] += by_mean @ views[a]
            to_covariance[b] += (rounded[a] * by_variance).T @ rounded[a]
        for b, rows in centred.items():
            to_view[b] += rows @ (to_covariance[b] * (2 / len(rows)))
            to_view[b] += to_centre[b] / len(rows)
        return None, None, *to_view
