"""HashCodePlus's weights: a gate that weighs each node's hops, and a linear map of the text."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hashcode_lib.plus.hops import NODE_FACTS, Hops
from hashcode_lib.plus.settings import PlusSettings
from overtone.disk import collect, row_blocks

GATE_WIDTH = 64


class Readout(nn.Module):
    """z = c·unit[ unit((I + W)·Σ a_k·PᵏX) | s·unit(Σ b_k·unit(SᵏR)) ], with a, b, s, c per node.

    W starts at 0 and all hops count alike, so the text part starts as the propagated floor.
    """

    centre: Tensor  # The training graph's mean text vector.

    def __init__(self, settings: PlusSettings, dim: int) -> None:
        super().__init__()
        self.learned_norm = settings.learned_norm
        self.sizes = [
            1 + settings.text_hops,
            (1 + settings.structure_hops) * bool(settings.structure_dim),
        ]
        last = nn.Linear(GATE_WIDTH, sum(self.sizes) + 2)
        for weight in last.parameters():
            nn.init.zeros_(weight)
        self.gate = nn.Sequential(
            nn.Linear(NODE_FACTS + 2 * sum(self.sizes), GATE_WIDTH), nn.GELU(), last
        )
        self.map = nn.Parameter(torch.zeros(dim, dim))
        self.register_buffer("centre", torch.zeros(dim))

    def forward(self, hops: Hops, nodes: Tensor) -> Tensor:
        with torch.autocast(nodes.device.type, enabled=False):
            a, b, share, norm = self.gate(hops.facts[nodes]).split([*self.sizes, 1, 1], dim=1)
        # Positive. A lone node's only weight gets no gradient, and below 0 would negate its text.
        text = _mix(hops.text, nodes, a.softmax(dim=1))
        z = normalize(text + text @ self.map)
        if hops.structure:
            lengths = hops.lengths[nodes, self.sizes[0] :].clamp(min=0.02)
            structure = normalize(_mix(hops.structure, nodes, (1 + b) / lengths))
            z = normalize(torch.cat([z, structure * (share - 0.5).exp()], dim=1))
        return z * (0.3 * norm).exp() if self.learned_norm else z

    @torch.no_grad()
    def embed(self, hops: Hops, out: str | Path | None = None) -> Tensor:
        nodes = torch.arange(len(hops.facts), device=hops.facts.device)
        return collect(((b, self(hops, nodes[b])) for b in row_blocks(len(nodes))), len(nodes), out)


def _mix(hops: list[Tensor], nodes: Tensor, weights: Tensor) -> Tensor:
    rows = torch.stack([hop.index_select(0, nodes) for hop in hops], dim=1)
    with torch.autocast(nodes.device.type, enabled=False):
        return (weights[:, None] @ rows)[:, 0]
