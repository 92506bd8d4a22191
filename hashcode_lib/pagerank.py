"""Personalised PageRank by local push (section 4.2.1). Nothing here is N × N."""

import numba
import numpy as np
from scipy.sparse import csr_array

RESTART = 0.15
TOLERANCE = 1e-4


def important_nodes(
    links: csr_array,
    seeds: np.ndarray,
    size: int,
    *,
    restart: float = RESTART,
    tolerance: float = TOLERANCE,
    space: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """top_rank(S(i, :), size) for each seed i, where S = a·(I − (1 − a)·AD⁻¹)⁻¹.

    Returns nodes [seeds, size], the seed first and −1 where too few are in reach, and their
    scores S(i, j). Each score is short by at most `tolerance` × the seed's degree.
    `space`, zeros [2, nodes] that are left as zeros, saves clearing that much at every call.
    """
    indptr, indices = links.indptr, links.indices
    space = np.zeros((2, links.shape[0])) if space is None else space
    return _push_from_each(indptr, indices, seeds.astype(np.int64), size, restart, tolerance, space)


@numba.njit(cache=True)
def _push_from_each(
    indptr: np.ndarray,
    indices: np.ndarray,
    seeds: np.ndarray,
    size: int,
    restart: float,
    tolerance: float,
    space: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    total = len(indptr) - 1
    nodes, scores = np.full((len(seeds), size), -1), np.zeros((len(seeds), size))
    estimate, residual = space[0], space[1]
    reached, queue = np.empty(total, np.int64), np.empty(total, np.int64)
    for row, seed in enumerate(seeds):
        seed_degree = indptr[seed + 1] - indptr[seed]
        nodes[row, 0], scores[row, 0] = seed, restart
        if seed_degree == 0:
            continue
        residual[seed], reached[0], queue[0] = 1.0, seed, seed
        count, head, tail = 1, 0, 1
        while head < tail:
            node = queue[head % total]
            head += 1
            estimate[node] += restart * residual[node]
            share = (1 - restart) * residual[node] / (indptr[node + 1] - indptr[node])
            residual[node] = 0.0
            for other in indices[indptr[node] : indptr[node + 1]]:
                if residual[other] == 0 and estimate[other] == 0:
                    reached[count] = other
                    count += 1
                threshold = tolerance * (indptr[other + 1] - indptr[other])
                if residual[other] < threshold <= residual[other] + share:
                    queue[tail % total] = other
                    tail += 1
                residual[other] += share

        # The push gives column i of S. On an undirected graph S(i, j) = S(j, i)·d_i/d_j.
        found = reached[:count]
        score = np.empty(count)
        for place, node in enumerate(found):
            column = estimate[node] + restart * residual[node]
            score[place] = column * seed_degree / (indptr[node + 1] - indptr[node])
            estimate[node] = residual[node] = 0.0
        scores[row, 0] = score[0]
        for rank in range(1, min(size, count)):
            best = 1 + np.argmax(score[1:])
            nodes[row, rank], scores[row, rank] = found[best], score[best]
            score[best] = -1.0
    return nodes, scores
