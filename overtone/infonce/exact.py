"""Σ_{j≠i} e^(a_i·b_j/τ), summed in tiles so that nothing is N × N."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

TILE_SIDE = {"cpu": 512, "cuda": 8192}
# This many entries of a matrix wait for the backward pass. The rest are computed again.
KEPT_ENTRIES = 2**24


def exact_sums(
    views: Mapping[str, Tensor],
    pairs: Sequence[tuple[str, str]],
    temperature: float,
    dtype: torch.dtype,
) -> dict[tuple[str, str], Tensor]:
    """The sums for each pair of views. Products are taken in `dtype`."""
    sums: dict[tuple[str, str], Tensor] = {}
    for a, b in pairs:
        if (a, b) not in sums:
            rows, columns = _Tiles.apply(views[a] / temperature, views[b], a == b, dtype)
            sums |= {(a, a): rows + columns} if a == b else {(a, b): rows, (b, a): columns}
    return {pair: sums[pair] for pair in pairs}


class _Tiles(torch.autograd.Function):
    """Row and column sums of e^(a·bᵀ) off its diagonal, or only above it if `symmetric`."""

    @staticmethod
    def forward(
        ctx: Any, a: Tensor, b: Tensor, symmetric: bool, dtype: torch.dtype
    ) -> tuple[Tensor, Tensor]:
        row_sums, column_sums = a.new_zeros(len(a)), b.new_zeros(len(b))
        a, b = a.to(dtype), b.to(dtype)
        ctx.save_for_backward(a, b)
        ctx.symmetric, ctx.kept = symmetric, {}
        room = KEPT_ENTRIES
        for number, (rows, columns) in enumerate(_places(a, symmetric)):
            tile = _tile(a, b, rows, columns, symmetric)
            precise = tile.to(row_sums.dtype)
            row_sums[rows] += precise.sum(dim=1)
            column_sums[columns] += precise.sum(dim=0)
            if (room := room - tile.numel()) >= 0:
                ctx.kept[number] = tile
        return row_sums, column_sums

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        a, b = ctx.saved_tensors
        by_row, by_column = (gradient.to(a.dtype) for gradient in gradients)
        to_a, to_b = gradients[0].new_zeros(a.shape), gradients[0].new_zeros(b.shape)
        for number, (rows, columns) in enumerate(_places(a, ctx.symmetric)):
            tile = ctx.kept.pop(number, None)
            if tile is None:
                tile = _tile(a, b, rows, columns, ctx.symmetric)
            tile *= by_row[rows, None] + by_column[columns]
            to_a[rows] += tile @ b[columns]
            to_b[columns] += tile.T @ a[rows]
        return to_a, to_b, None, None


def _places(a: Tensor, symmetric: bool) -> Iterator[tuple[slice, slice]]:
    side = TILE_SIDE[a.device.type]
    for top in range(0, len(a), side):
        for left in range(top if symmetric else 0, len(a), side):
            yield slice(top, top + side), slice(left, left + side)


def _tile(a: Tensor, b: Tensor, rows: slice, columns: slice, symmetric: bool) -> Tensor:
    tile = (a[rows] @ b[columns].T).exp_()
    if rows != columns:
        return tile
    return tile.triu_(1) if symmetric else tile.fill_diagonal_(0)
