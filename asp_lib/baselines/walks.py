"""Subgraphs traced by random walks with restart."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch_geometric.utils import to_undirected

from asp_lib.inputs import Inputs


@dataclass(frozen=True)
class Walks:
    """B subgraphs in m slots each. Slot 0 is the centre, and real slots come first."""

    real: Tensor  # [m, B]
    nodes: Tensor  # The node in each real slot, in the order of `real.nonzero()`.
    edges: Tensor  # The traversed edges, both ways, as places in `nodes`.

    @classmethod
    def draw(cls, inputs: Inputs, centres: Tensor, length: int, restart: float) -> Self:
        restarts = torch.rand(length, len(centres), device=centres.device) < restart
        path = [centres]
        for goes_home in restarts:
            path.append(centres.where(goes_home, inputs.random_neighbours(path[-1])))
        visited = torch.stack(path)
        first_visit = (visited[:, None] == visited).byte().argmax(dim=0)
        is_new = first_visit == torch.arange(length + 1, device=centres.device)[:, None]
        slots = (is_new.cumsum(dim=0) - 1).gather(0, first_visit)
        real = torch.zeros_like(is_new).scatter_(0, slots, True)[: int(slots.max()) + 1]
        places = (real.flatten().cumsum(dim=0) - 1).view_as(real).gather(0, slots)
        nodes = centres.new_empty(int(real.sum())).index_put_((places,), visited)
        steps = torch.stack([places[:-1][~restarts], places[1:][~restarts]])
        return cls(real, nodes, to_undirected(steps[:, steps[0] != steps[1]], num_nodes=len(nodes)))

    def padded(self, rows: Tensor, fill: int = 0) -> Tensor:
        """One row per real slot, laid out as [m, B, ...]."""
        return rows.new_full((*self.real.shape, *rows.shape[1:]), fill).index_put(
            (self.real,), rows
        )


def hops_between(first: Walks, second: Walks) -> Tensor:
    """[m, n, B]: the hops between two walks from one centre, along the edges that they took."""
    nodes = torch.cat([walks.padded(walks.nodes, -1) for walks in (first, second)]).T
    hops = torch.where(nodes[:, :, None] == nodes[:, None], 0.0, nodes.shape[1])
    for offset, walks in ((0, first), (len(first.real), second)):
        (slots, batch), (sources, targets) = walks.real.nonzero().T, walks.edges
        hops[batch[sources], slots[sources] + offset, slots[targets] + offset] = 1
    for via in range(nodes.shape[1]):
        hops = hops.minimum(hops[:, :, via, None] + hops[:, None, via])
    return hops[:, : len(first.real), len(first.real) :].permute(1, 2, 0)
