"""A part of a graph that can stand in for the whole where that is too large."""

import heapq

import numpy as np
import torch
from torch import Tensor

from overtone.graph import adjacency


def dense_region(edges: Tensor, num_nodes: int, size: int) -> Tensor:
    """`size` nodes, sorted, grown from the best-connected one. Labels play no part.

    The node with the most links into the region joins next, so the region keeps many of its edges.
    It is connected unless its component runs out.
    """
    if num_nodes <= size:
        return torch.arange(num_nodes)
    links = adjacency(edges, num_nodes)
    inside, ties = np.zeros(num_nodes, bool), np.zeros(num_nodes, int)
    degree = np.diff(links.indptr)
    # Node numbers often follow the classes, so they must not settle ties.
    luck = np.random.default_rng(0).random(num_nodes)
    queue = [(0, -degree[node], luck[node], node) for node in np.argsort(-degree - luck)[:size]]
    for _ in range(size):
        while inside[node := heapq.heappop(queue)[-1]]:
            pass
        inside[node] = True
        for other in links.indices[links.indptr[node] : links.indptr[node + 1]]:
            ties[other] += 1
            heapq.heappush(queue, (-ties[other], -degree[other], luck[other], other))
    return torch.from_numpy(np.flatnonzero(inside))
