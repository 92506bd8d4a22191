"""RoSA's graph earth mover's similarity, for every pair of two batches of subgraphs."""

from typing import NamedTuple

import torch
from torch import Tensor

from overtone.infonce.unit import unit_rows

SHARPNESS, ROUNDS = 20, 5
GROUP_SIZE = {"cpu": 64, "cuda": 512}


def transport_similarity(
    x: Tensor, x_real: Tensor, y: Tensor, y_real: Tensor, cost_scale: Tensor | None = None
) -> Tensor:
    """S = 2 − 2·Σ T_ij·C_ij [A, B], where C = 1 − cos and T is Sinkhorn's plan, without gradient.

    x [m, A, d] and y [n, B, d] hold the subgraphs' nodes, and are 0 where `x_real` [m, A] or
    `y_real` [n, B] is False. The batch comes second so that every operation runs along it.
    `cost_scale` [m, n, A] scales the costs of the pairs (a, a).
    """
    groups_x, groups_y = _groups(x, x_real), _groups(y, y_real)
    rows = [torch.cat([_block(a, b, cost_scale) for b in groups_y], dim=1) for a in groups_x]
    order_x, order_y = (torch.cat([group.ids for group in side]) for side in (groups_x, groups_y))
    return torch.cat(rows)[order_x.argsort()][:, order_y.argsort()]


class _Group(NamedTuple):
    ids: Tensor
    nodes: Tensor
    unit: Tensor
    real: Tensor


def _groups(x: Tensor, real: Tensor) -> list[_Group]:
    """Subgraphs of like size, so that a block holds little padding and fits the cache."""
    sizes, groups = real.sum(dim=0), []
    for ids in sizes.argsort(stable=True).chunk(-(-len(sizes) // GROUP_SIZE[x.device.type])):
        slots = int(sizes[ids[-1]])
        nodes = x[:slots].index_select(1, ids).float()
        groups.append(_Group(ids, nodes, unit_rows(nodes).flatten(0, 1), real[:slots, ids]))
    return groups


def _block(x: _Group, y: _Group, cost_scale: Tensor | None) -> Tensor:
    with torch.autocast(x.unit.device.type, enabled=False):
        cost = (1 - x.unit @ y.unit.T).view(*x.real.shape, *y.real.shape)
        if cost_scale is not None:
            a, b = (x.ids[:, None] == y.ids).nonzero().T
            cost[:, a, :, b] *= cost_scale[: len(x.real), : len(y.real), x.ids[a]].movedim(2, 0)
        with torch.no_grad():
            supply, demand = _masses(x, y), _masses(y, x).transpose(1, 2).contiguous()
            plan = _sinkhorn((cost * -SHARPNESS).exp_(), supply, demand, y.real)
    return 2 - 2 * (plan * cost).sum(dim=0).sum(dim=1)


def _masses(x: _Group, y: _Group) -> Tensor:
    """[m, A, B]: a node weighs by its agreement with the other subgraph's mean."""
    means = y.nodes.sum(dim=0) / y.real.sum(dim=0)[:, None]
    mass = (x.nodes @ means.T).clamp(min=1e-8) * x.real[..., None]
    return mass / mass.sum(dim=0)


def _sinkhorn(kernel: Tensor, supply: Tensor, demand: Tensor, y_real: Tensor) -> Tensor:
    """The plan [m, A, n, B], written over `kernel`."""
    by_column = y_real[:, None].float().expand_as(demand)
    for _ in range(ROUNDS):
        by_row = supply / _weighted_sum(kernel.unbind(2), by_column)
        by_column = demand / _weighted_sum(kernel.transpose(1, 2).unbind(0), by_row)
    return kernel.mul_(by_row[:, :, None]).mul_(by_column.transpose(0, 1))


def _weighted_sum(slices: tuple[Tensor, ...], weights: Tensor) -> Tensor:
    """Slice by slice, since one broadcast product would copy the whole kernel."""
    total = slices[0].new_full(slices[0].shape, 1e-30)
    for part, weight in zip(slices, weights, strict=True):
        total.addcmul_(part, weight)
    return total
