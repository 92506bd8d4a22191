"""Candidates for each row's nearest, from a Faiss index of 4-bit codes."""

from collections.abc import Iterator

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from overtone.transfer import upload

# Some rows, their candidates or None for every row, and the dot products with those.
Products = tuple[Tensor, Tensor | None, Tensor]

# Every row meets about LIST_SIZE × PROBES others, so time grows in proportion to the rows.
LIST_SIZE, PROBES, TRAINING_ROWS_PER_LIST = 1000, 96, 50
MOST_DIMENSIONS, ROWS_AT_ONCE = 512, 8192


def candidate_products(rows: Tensor, k: int) -> Iterator[Products]:
    """More than k candidates for each row, since the codes blur the order. −1 pads them."""
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    values = rows.cpu().contiguous().numpy()
    # A random rotation spreads sparse or uneven features evenly over the codes.
    width, lists = min(-(-rows.shape[1] // 4) * 4, MOST_DIMENSIONS), -(-len(rows) // LIST_SIZE)
    index = faiss.index_factory(rows.shape[1], f"RR{width},IVF{lists},PQ{width // 2}x4fs")
    faiss.extract_index_ivf(index).nprobe = PROBES

    def unit(some: Tensor | slice) -> np.ndarray:
        return normalize(rows[some]).cpu().numpy()

    blocks = torch.arange(len(rows), device=rows.device).split(ROWS_AT_ONCE)
    index.train(unit(slice(max(lists * TRAINING_ROWS_PER_LIST, 10_000))))
    for block in blocks:
        index.add(unit(block))
    blur = min(4, -(-rows.shape[1] // MOST_DIMENSIONS))
    for block in blocks:
        others = index.search(unit(block), blur * (2 * k + 30))[1]
        products = _dot_products(values, block.cpu().numpy(), others)
        yield block, upload(others, rows.device), upload(products, rows.device)


@numba.njit(cache=True, fastmath=True)
def _dot_products(values: np.ndarray, block: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Without the copy [block, candidates, columns] that indexing would make."""
    products = np.empty(others.shape, np.float32)
    for row, place in np.ndindex(*others.shape):
        own, other, total = values[block[row]], values[others[row, place]], np.float32(0)
        for column in range(len(own)):
            total += own[column] * other[column]
        products[row, place] = total
    return products
