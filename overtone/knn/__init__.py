"""Nearest neighbours: exact, or among the candidates of an index. Nothing here is N × N."""

from collections.abc import Iterator
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize

from overtone.errors import unknown_name
from overtone.knn.approximate import Products, candidate_products
from overtone.progress import progress_bar, say
from overtone.sparse import SparseMatrix

Metric = Literal["cosine", "jaccard"]
Search = Literal["auto", "exact", "approximate"]

BLOCK_ENTRIES = {"cpu": 2**21, "cuda": 2**27}
# Below this share of non-zeros, the sparse product is the faster one.
SPARSE_BELOW = 0.2
EXACT_UP_TO, CHECKED_ROWS = 50_000, 200
FEWEST_FOR_AN_INDEX = 1000


def nearest_neighbours(
    x: Tensor, k: int, metric: Metric = "cosine", search: Search = "auto"
) -> tuple[Tensor, Tensor]:
    """Each row's min(k, N − 1) nearest other rows, nearest first, and their distances.

    cosine (ASP's Eq. 5): 1 − x·y / (|x|·|y|). An all-zero row is at distance 1 from every row.
    jaccard (Eq. 6): 1 − |x ∩ y| / |x ∪ y| of the non-zero columns. Two empty rows are at 0.

    Ties follow a fixed shuffle of the rows. Their own order would do no better, and often gives
    away the class. "auto" is exact on a GPU, and up to 50,000 rows on a CPU. An approximate search
    may miss neighbours, but its distances are exact, and it prints its recall.
    """
    if metric not in ("cosine", "jaccard"):
        raise unknown_name("metric", metric, ["cosine", "jaccard"])
    if search not in ("auto", "exact", "approximate"):
        raise unknown_name("search", search, ["auto", "exact", "approximate"])
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    is_large = search == "auto" and x.is_cpu and len(x) > EXACT_UP_TO
    uses_index = (is_large or search == "approximate") and len(x) >= max(
        FEWEST_FOR_AN_INDEX, 10 * k
    )
    shuffle = torch.randperm(len(x), generator=torch.Generator().manual_seed(0)).to(x.device)
    rows = normalize(x.float()[shuffle]) if metric == "cosine" else (x[shuffle] != 0).float()
    k, everyone = min(k, len(x) - 1), torch.arange(len(x), device=x.device)

    neighbours, distances = shuffle.new_empty(len(x), k), rows.new_empty(len(x), k)
    blocks = candidate_products(rows, k) if uses_index else _all_products(rows, everyone)
    with progress_bar("kNN", len(x), "node") as bar:
        for block, found, apart in _nearest(blocks, rows, k, metric):
            neighbours[shuffle[block]], distances[shuffle[block]] = shuffle[found], apart
            bar.update(len(block))
    if uses_index:
        checked = _nearest(_all_products(rows, everyone[:CHECKED_ROWS]), rows, k, metric)
        hits = [distances[shuffle[block]] <= true[:, -1:] + 1e-5 for block, _, true in checked]
        recall = torch.cat(hits).float().mean()
        say(f"The kNN graph is approximate: on a sample it holds {recall:.0%} of the true nearest.")
    return neighbours, distances


def knn_edges(x: Tensor, k: int, metric: Metric = "cosine", search: Search = "auto") -> Tensor:
    """Directed edges [2, E] from each node to its k nearest.

    A pair that shares nothing is left out: among such ties there is no nearest.
    """
    neighbours, distances = nearest_neighbours(x, k, metric, search)
    alike = (distances != 1) & distances.isfinite() & x.any(dim=1, keepdim=True)
    sources = torch.repeat_interleave(alike.sum(dim=1))
    return torch.stack([sources, neighbours.flatten() if alike.all() else neighbours[alike]])


def _all_products(rows: Tensor, asking: Tensor) -> Iterator[Products]:
    is_sparse = rows.count_nonzero() < SPARSE_BELOW * rows.numel()
    sparse = SparseMatrix.from_dense(rows) if is_sparse else None
    for block in asking.split(max(64, BLOCK_ENTRIES[rows.device.type] // len(rows))):
        products = (sparse @ rows[block].T).T.contiguous() if sparse else rows[block] @ rows.T
        yield block, None, products


def _nearest(
    blocks: Iterator[Products], rows: Tensor, k: int, metric: Metric
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Each block, its rows' k nearest, and their distances."""
    sizes = rows.sum(dim=1)
    for block, others, similarity in blocks:
        if metric == "jaccard":
            both = sizes[block, None] + (sizes if others is None else sizes[others])
            similarity.div_(both.sub_(similarity)).nan_to_num_(1)
        if others is None:
            best, found = similarity.scatter_(1, block[:, None], -torch.inf).topk(k)
        else:
            is_unusable = (others == block[:, None]) | (others < 0)
            best, places = similarity.masked_fill_(is_unusable, -torch.inf).topk(k)
            found = others.gather(1, places)
        yield block, found, (1 - best).clamp_(min=0)
