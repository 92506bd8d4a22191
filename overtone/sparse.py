"""A sparse matrix that is fast to multiply, forwards and backwards."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

CACHED_ENTRIES, GPU_ENTRIES, STRIP_WIDTH = 2**18, 2**26, 32
LONGEST_STRIP = 2**18  # Beyond this many rows, even a strip is read from main memory.


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a matrix has entries, sorted by row."""

    rows: Tensor
    columns: Tensor
    shape: tuple[int, int]

    @cached_property
    def row_starts(self) -> Tensor:
        return torch.searchsorted(self.rows, torch.arange(self.shape[0], device=self.rows.device))

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The transpose, and the place here of each of its entries. Sorted once, used each step."""
        columns, order = self.columns.sort(stable=True)
        return Pattern(columns, self.rows[order], self.shape[::-1]), order

    def dots(self, a: Tensor, b: Tensor) -> Tensor:
        """a_i·b_j at each entry (i, j), without a copy of either row for every entry."""
        return _Dots.apply(self, a, b)

    def multiply(self, values: Tensor, dense: Tensor, times: int) -> Tensor:
        """Mᵗⁱᵐᵉˢ · dense. On a CPU, a strip of columns that is read often stays in the cache."""
        reads_per_row = times * len(values) / len(dense)
        strips_help = dense.numel() > CACHED_ENTRIES and len(dense) <= LONGEST_STRIP
        if dense.is_cpu and strips_help and reads_per_row > 10:
            strips = dense.split(max(STRIP_WIDTH, CACHED_ENTRIES // len(dense) // 16 * 16), dim=1)
            return torch.cat([self._multiply(values, strip, times) for strip in strips], dim=1)
        return self._multiply(values, dense, times)

    def _multiply(self, values: Tensor, dense: Tensor, times: int) -> Tensor:
        dense = dense.contiguous()
        # A weighted bag of rows is a CSR product, and up to 3x as fast as torch.sparse on a CPU.
        for _ in range(times):
            dense = embedding_bag(
                self.columns, dense, self.row_starts, mode="sum", per_sample_weights=values
            )
        return dense


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Constant values on a pattern. Dropout and masks change the values and share the pattern."""

    pattern: Pattern
    values: Tensor

    @classmethod
    def from_entries(
        cls, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> Self:
        rows, order = rows.sort(stable=True)
        return cls(Pattern(rows, columns[order], shape), values[order])

    @classmethod
    def from_dense(cls, dense: Tensor) -> Self:
        rows, columns = dense.nonzero().T.contiguous()
        return cls(Pattern(rows, columns, (len(dense), dense.shape[1])), dense[rows, columns])

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    def with_values(self, values: Tensor) -> Self:
        return replace(self, values=values)

    def to_dense(self) -> Tensor:
        places = (self.pattern.rows, self.pattern.columns)
        return self.values.new_zeros(self.shape).index_put_(places, self.values, accumulate=True)

    def power(self, times: int, dense: Tensor) -> Tensor:
        """Mᵗⁱᵐᵉˢ · dense. Only `dense` gets a gradient."""
        return _Product.apply(self, dense.to(self.values.dtype), times) if times else dense

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.power(1, dense)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor, times: int) -> Tensor:
        ctx.matrix, ctx.times = matrix, times
        # Detached, or embedding_bag prepares a backward pass of its own.
        return matrix.pattern.multiply(matrix.values, dense.detach(), times)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        transposed, order = ctx.matrix.pattern.transposed
        values = ctx.matrix.values.index_select(0, order)
        return None, transposed.multiply(values, gradients[0], ctx.times), None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(a, b)
        size = max(1, (CACHED_ENTRIES if a.is_cpu else GPU_ENTRIES) // a.shape[1])
        parts = zip(pattern.rows.split(size), pattern.columns.split(size), strict=True)
        return torch.cat([(a.index_select(0, i) * b.index_select(0, j)).sum(1) for i, j in parts])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor | None]:
        a, b = (rows.detach() for rows in ctx.saved_tensors)
        to_a = ctx.pattern.multiply(gradients[0], b, 1)
        if not ctx.needs_input_grad[2]:
            return None, to_a, None
        transposed, order = ctx.pattern.transposed
        return None, to_a, transposed.multiply(gradients[0].index_select(0, order), a, 1)
