"""Features that were propagated once, so that any rows can be trained on alone."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from asp_lib.layers import Linear, dense_dropout
from overtone.sparse import SparseMatrix


@dataclass(frozen=True, eq=False)
class Propagated:
    """Sᵖ(XW + b) = (SᵖX)·W + (Sᵖ1)·b."""

    features: Tensor
    ones: Tensor

    @classmethod
    def along(cls, matrix: SparseMatrix, hops: int, x: Tensor) -> Self:
        return cls(matrix.power(hops, x), matrix.power(hops, torch.ones_like(x[:, :1])))

    def of(self, nodes: Tensor | slice) -> Self:
        return type(self)(self.features[nodes], self.ones[nodes])

    def mapped(self, weights: Linear, dropout: float) -> Tensor:
        product = (dense_dropout(self.features, dropout) @ weights.weight).float()
        return product if weights.bias is None else product + self.ones * weights.bias
