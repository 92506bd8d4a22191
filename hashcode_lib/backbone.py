"""GraphFormers in its unidirectional form: a graph step nested between transformer layers.

Neighbours never see the centre, so a node's states as a neighbour depend on its text alone.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hashcode_lib.corpus import Corpus, distinct_rows
from hashcode_lib.network import Network, gather_rows
from hashcode_lib.states import States
from overtone.text.encoder import TextEncoder
from overtone.text.packing import Packing
from overtone.transfer import upload


class GraphAttention(nn.Module):
    """g = Σ_j softmax_j(Qc₀·Kc_j/√d + b_j)·Vc_j per head, over the centre c₀ and its neighbours.

    b, if `biased`, tells the centre from its neighbours. One set of weights serves every layer.
    """

    def __init__(self, dim: int, heads: int, *, biased: bool) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(dim, dim)
        self.key = nn.Linear(dim, dim, bias=False)  # A key bias would cancel in the softmax.
        self.value = nn.Linear(dim, dim)
        self.centre_bias = nn.Parameter(torch.zeros(heads), requires_grad=biased)
        # Near-uniform attention and V ∝ I: the slot starts as the neighbourhood's mean state.
        for weight in (self.query.weight, self.key.weight):
            nn.init.normal_(weight, std=0.02)
        for bias in (self.query.bias, self.value.bias):
            nn.init.zeros_(bias)
        with torch.no_grad():
            nn.init.eye_(self.value.weight).mul_(3)

    def forward(self, centre: Tensor, neighbours: Tensor, present: Tensor) -> Tensor:
        """centre [B, dim], neighbours [B, n, dim] and present [B, n] give [B, dim].

        K is applied to the query and V after the sum. That is the same function, and no
        neighbour passes through a dim × dim matrix.
        """
        key, value = (m.weight.unflatten(0, (self.heads, -1)) for m in (self.key, self.value))
        query = self.query(centre).unflatten(1, (self.heads, -1)) * key.shape[1] ** -0.5
        states = torch.cat([centre[:, None], neighbours], dim=1)
        scores = (torch.einsum("bhe,hed->bhd", query, key) @ states.mT).float()
        to_centre = scores[..., :1] + self.centre_bias[:, None]
        to_neighbours = scores[..., 1:].masked_fill(~present[:, None], -torch.inf)
        mixed = torch.cat([to_centre, to_neighbours], dim=2).softmax(dim=2) @ states
        return torch.einsum("bhd,hed->bhe", mixed, value).flatten(1) + self.value.bias


class Backbone(Network):
    def __init__(
        self, encoder: TextEncoder, trained_layers: int | None, *, biased: bool = True
    ) -> None:
        if len(encoder.layers) < 2:
            raise ValueError("The graph step is nested between layers: use at least 2.")
        super().__init__(encoder, trained_layers)
        self.graph_attention = GraphAttention(encoder.dim, encoder.heads, biased=biased)
        self.context_depth = self.upper_depth - 1

    def read_nodes(
        self, corpus: Corpus, nodes: np.ndarray, context: np.ndarray, table: States
    ) -> Tensor:
        needed, (rows,) = distinct_rows(context)
        states = table.read(needed)
        return self.read_in_context(*corpus.trunk(nodes), (states, rows))[0]

    def read_in_context(
        self, trunk: Tensor, lengths: np.ndarray, *contexts: tuple[Tensor, np.ndarray]
    ) -> tuple[Tensor, Tensor]:
        """Each centre's final state h_v, [centres, dim], and its tokens', [tokens, dim].

        Each context fills one slot. It holds states from `read_alone`, and each centre's
        neighbours [centres, n] as rows of them, with −1 for none. A centre without neighbours
        is read exactly as the encoder reads it.
        """
        has_slots = np.hstack([rows for _, rows in contexts]).max(axis=1, initial=-1) >= 0
        packing = Packing(lengths, trunk.device, has_slots, slots=len(contexts))
        indexed = [(states, upload(r, trunk.device)) for states, r in contexts]
        hidden = packing.pack(trunk)
        for level, layer in enumerate(self.encoder.layers[self.trunk_depth :]):
            centre = self.pool(packing, hidden)
            slots = [
                self.graph_attention(centre, gather_rows(states[:, level], rows), rows >= 0)
                for states, rows in indexed
            ]
            hidden = packing.run(layer, packing.fill_slots(hidden, torch.stack(slots, dim=1)))
        return self.pool(packing, hidden), packing.unpack(hidden)
