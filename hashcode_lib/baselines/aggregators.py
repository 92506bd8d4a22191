"""One graph layer over finished text vectors.

Each takes centres [B, dim], their distinct neighbours' vectors [U, dim], and `rows` [B, n] of
those with −1 for none. Weights start near the identity, so that a short run begins from the
pretrained geometry, as GraphFormers does.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from hashcode_lib.network import gather_rows, masked_mean

GAT_HEADS, GAT_SLOPE = 4, 0.2


class Sage(nn.Module):
    """GraphSAGE: z = ReLU(W[c₀; a]), where a is the mean or the maximum of the messages m_j.

    With `projected`, m_j = ReLU(W_p·c_j + b). Otherwise m_j = c_j.
    """

    def __init__(self, dim: int, reduce: Literal["mean", "max"], *, projected: bool) -> None:
        super().__init__()
        self.reduce, self.dim = reduce, dim
        self.message: nn.Module = nn.Identity()
        if projected:
            projection = nn.Linear(dim, dim)
            nn.init.eye_(projection.weight)
            nn.init.zeros_(projection.bias)
            self.message = nn.Sequential(projection, nn.ReLU())
        self.combine = nn.Linear(2 * dim, dim, bias=False)
        self.combine.weight = nn.Parameter(torch.eye(dim).repeat(1, 2))

    def forward(self, centres: Tensor, neighbours: Tensor, rows: Tensor) -> Tensor:
        messages, present = gather_rows(self.message(neighbours), rows), rows >= 0
        if self.reduce == "max" and rows.shape[1]:
            around = (messages * present[..., None]).amax(dim=1)  # No message is below 0.
        else:
            around = masked_mean(messages, present)
        return self.combine(torch.cat([centres, around], dim=1)).relu()


class Gat(nn.Module):
    """The mean over heads of LeakyReLU(Σ_j α_j·Wc_j + b), over the centre c₀ and its neighbours.

    α_j = softmax_j LeakyReLU(a₁·Wc₀ + a₂·Wc_j). `centre="inside"` adds c₀ before the activation,
    and `centre="beside"` joins it to the output.
    """

    def __init__(self, dim: int, centre: Literal["inside", "beside"] | None = None) -> None:
        super().__init__()
        self.centre, self.dim = centre, 2 * dim if centre == "beside" else dim
        self.weight = nn.Parameter(torch.eye(dim).repeat(GAT_HEADS, 1, 1))
        self.bias = nn.Parameter(torch.zeros(GAT_HEADS, dim))
        self.attention = nn.Parameter(0.02 * torch.randn(2, GAT_HEADS, dim))

    def forward(self, centres: Tensor, neighbours: Tensor, rows: Tensor) -> Tensor:
        """W is folded into a and applied after the sum, so no neighbour passes through it."""
        of_centre, of_other = torch.einsum("she,hed->shd", self.attention, self.weight)
        states = torch.cat([centres[:, None], gather_rows(neighbours, rows)], dim=1)
        absent = nn.functional.pad(rows < 0, (1, 0))[:, None]
        scores = (centres @ of_centre.T)[..., None] + of_other @ states.mT
        shares = leaky_relu(scores.float(), GAT_SLOPE).masked_fill(absent, -torch.inf).softmax(2)
        heads = torch.einsum("bhd,hed->bhe", shares @ states, self.weight) + self.bias
        if self.centre == "inside":
            heads = heads + centres[:, None]
        z = leaky_relu(heads, GAT_SLOPE).mean(dim=1)
        return torch.cat([centres, z], dim=1) if self.centre == "beside" else z


class StandIn(nn.Module):
    """No graph layer. A node that is given neighbours, a user, is the mean of them."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, centres: Tensor, neighbours: Tensor, rows: Tensor) -> Tensor:
        around = masked_mean(gather_rows(neighbours, rows), rows >= 0)
        return torch.where((rows >= 0).any(dim=1, keepdim=True), around, centres)
