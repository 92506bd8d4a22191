"""Exact nearest neighbours from blocked matrix products. Nothing here is N × N."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from overtone.errors import unknown_name
from overtone.sparse import SparseMatrix

Metric = Literal["cosine", "jaccard"]

BLOCK_ENTRIES = 2**21
# Below this share of non-zeros, the sparse product is the faster one.
SPARSE_BELOW = 0.2


def nearest_neighbours(x: Tensor, k: int, metric: Metric = "cosine") -> tuple[Tensor, Tensor]:
    """Each row's min(k, N − 1) nearest other rows, nearest first, and their distances.

    cosine (ASP's Eq. 5): 1 − x·y / (|x|·|y|). An all-zero row is at distance 1 from every row.
    jaccard (Eq. 6): 1 − |x ∩ y| / |x ∪ y| of the non-zero columns. Two empty rows are at 0.

    Ties follow a fixed shuffle of the rows. Their own order would do no better, and often gives
    away the class.
    """
    if metric not in ("cosine", "jaccard"):
        raise unknown_name("metric", metric, ["cosine", "jaccard"])
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    shuffle = torch.randperm(len(x), generator=torch.Generator().manual_seed(0)).to(x.device)
    rows = normalize(x.float()[shuffle]) if metric == "cosine" else (x[shuffle] != 0).float()
    sizes = rows.sum(dim=1)
    is_sparse = rows.count_nonzero() < SPARSE_BELOW * rows.numel()
    matrix: Tensor | SparseMatrix = SparseMatrix.from_dense(rows) if is_sparse else rows

    k = min(k, len(x) - 1)
    neighbours, distances = shuffle.new_empty(len(x), k), rows.new_empty(len(x), k)
    for block in torch.arange(len(x), device=x.device).split(max(64, BLOCK_ENTRIES // len(x))):
        similarity = (matrix @ rows[block].T).T.contiguous()
        if metric == "jaccard":
            union = (sizes[block, None] + sizes).sub_(similarity)
            similarity.div_(union).nan_to_num_(1)
        similarity.scatter_(1, block[:, None], -torch.inf)
        best, places = similarity.topk(k)
        neighbours[shuffle[block]], distances[shuffle[block]] = shuffle[places], 1 - best
    return neighbours, distances.clamp_(min=0)


def knn_edges(x: Tensor, k: int, metric: Metric = "cosine") -> Tensor:
    """Directed edges [2, E] from each node to its k nearest.

    A pair that shares nothing is left out: among such ties there is no nearest.
    """
    neighbours, distances = nearest_neighbours(x, k, metric)
    sources = torch.arange(len(x), device=x.device)[:, None].expand_as(neighbours)
    alike = (distances != 1) & x.any(dim=1, keepdim=True)
    return torch.stack([sources[alike], neighbours[alike]])
