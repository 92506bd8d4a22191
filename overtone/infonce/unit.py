"""Rows scaled to length 1, with a backward pass of three operations in place of a dozen."""

from typing import Any

import torch
from torch import Tensor
from torch.linalg import vecdot, vector_norm


def unit_rows(x: Tensor) -> Tensor:
    """x_i/|x_i|, in at least float32. A zero row stays zero, and gets no gradient."""
    return _Unit.apply(x.to(torch.promote_types(x.dtype, torch.float32)))


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        scale = vector_norm(x, dim=-1, keepdim=True).reciprocal_().nan_to_num_(torch.nan, 0)
        unit = x * scale
        ctx.save_for_backward(unit, scale)
        return unit

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (unit, scale), (gradient,) = ctx.saved_tensors, gradients
        return gradient.addcmul(unit, vecdot(unit, gradient)[..., None], value=-1).mul_(scale)
