"""GraphFormers in its unidirectional form: a graph step nested between transformer layers.

Neighbours never see the centre, so a node's states as a neighbour depend on its text alone.
The trunk is the layers below the first graph step, which centres and neighbours share.
"""

import numpy as np
import torch
from torch import Tensor, nn

from overtone.text.encoder import TextEncoder
from overtone.text.packing import Packing
from overtone.text.tokens import Tokens


class GraphAttention(nn.Module):
    """g = Σ_j softmax_j(Qc₀·Kc_j/√d + b_j)·Vc_j per head, over the centre c₀ and its neighbours.

    b tells the centre from its neighbours. One set of weights serves every layer.
    """

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(dim, dim)
        self.key = nn.Linear(dim, dim, bias=False)  # A key bias would cancel in the softmax.
        self.value = nn.Linear(dim, dim)
        self.centre_bias = nn.Parameter(torch.zeros(heads))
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


class Backbone(nn.Module):
    """`trained_layers` freezes the embeddings and all but the top layers. None trains all."""

    def __init__(self, encoder: TextEncoder, trained_layers: int | None) -> None:
        super().__init__()
        total = len(encoder.layers)
        if total < 2:
            raise ValueError("GraphFormers nests its graph step between layers: use at least 2.")
        frozen = 0 if trained_layers is None else max(0, total - trained_layers)
        self.encoder = encoder
        self.graph_attention = GraphAttention(encoder.dim, encoder.heads).to(encoder.device)
        self.trunk_depth = max(1, frozen)
        self.trunk_is_frozen = frozen > 0
        self.nested_depth = total - self.trunk_depth
        encoder.model.embeddings.requires_grad_(trained_layers is None)
        encoder.layers[:frozen].requires_grad_(False)
        self.eval()

    def trunk(self, tokens: Tokens) -> Tensor:
        """Token states [tokens, dim] below the first graph step."""
        hidden, packing = self.encoder(tokens, self.trunk_depth)
        return packing.unpack(hidden)

    def read_alone(self, trunk: Tensor, lengths: np.ndarray, depth: int) -> Tensor:
        """Each text's state at the trunk and after `depth` more layers: [texts, depth + 1, dim]."""
        packing = Packing(lengths, trunk.device)
        hidden = packing.pack(trunk)
        states = [packing.pool(hidden, self.encoder.pooling)]
        for layer in self.encoder.layers[self.trunk_depth :][:depth]:
            hidden = packing.run(layer, hidden)
            states.append(packing.pool(hidden, self.encoder.pooling))
        return torch.stack(states, dim=1)

    def read_in_context(
        self, trunk: Tensor, lengths: np.ndarray, states: Tensor, neighbours: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Each centre's final state h_v, [centres, dim], and its tokens', [tokens, dim].

        `states` come from `read_alone`, and `neighbours` [centres, n] holds rows of them, with
        −1 for none. A centre without neighbours is read exactly as the encoder reads it.
        """
        packing = Packing(lengths, trunk.device, has_slot=neighbours.max(axis=1, initial=-1) >= 0)
        rows = torch.as_tensor(neighbours, device=trunk.device)
        present = rows >= 0
        hidden = packing.pack(trunk)
        for level, layer in enumerate(self.encoder.layers[self.trunk_depth :]):
            centre = packing.pool(hidden, self.encoder.pooling)
            slots = self.graph_attention(centre, gather_rows(states[:, level], rows), present)
            hidden = packing.run(layer, packing.fill_slots(hidden, slots))
        return packing.pool(hidden, self.encoder.pooling), packing.unpack(hidden)


def gather_rows(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], where −1 reads row 0 for the caller to mask.

    Plain indexing sums its gradient in a different order on each CPU run.
    """
    return table.index_select(0, rows.clamp(min=0).flatten()).view(*rows.shape, table.shape[1])
