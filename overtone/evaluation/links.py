"""The link protocol: split the edges, rank each held-out edge in its block, score the ranks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from overtone.evaluation.splits import by_time, edge_values
from overtone.graph import adjacency, are_linked, distinct_edges, user_mask, with_edges

CANDIDATES = 300
SPLIT_SEED = 0
VALIDATION_SHARE, MOST_VALIDATION = 0.05, 30_000
TEST_SHARE, MOST_TEST = 0.10, 100_000
SCORES_AT_ONCE = 2**23


class DivergedError(FloatingPointError, ValueError):
    """Scores that are not finite. A search counts it as a lost trial."""


@dataclass(frozen=True)
class LinkSplit:
    """A training graph without labels, and held-out (query, key) columns in ranking order."""

    train: Data
    validation: Tensor
    test: Tensor

    def rank_test(self, z: Tensor, *, filtered: bool = True) -> np.ndarray:
        """The rank of each test edge under the embeddings `z` [nodes, dim]."""
        if z.ndim != 2 or len(z) != self.train.num_nodes:
            raise ValueError(
                f"Expected embeddings of shape [{self.train.num_nodes}, dim], got {list(z.shape)}."
            )
        return rank_links(z, self.test, self.links() if filtered else None)

    def rank_validation(self, z: Tensor) -> np.ndarray:
        """The same for the validation edges. Test edges are not even used to filter."""
        edges = torch.cat([self.train.edge_index, self.validation], dim=1)
        return rank_links(z, self.validation, adjacency(edges, len(z)))

    def links(self) -> csr_array:
        """Every edge, held out or not."""
        edges = torch.cat([self.train.edge_index, self.validation, self.test], dim=1)
        return adjacency(edges, self.train.num_nodes)


def split_links(graph: Data, *, seed: int = SPLIT_SEED) -> LinkSplit:
    """Split the distinct undirected edges 85/5/10, or by any `edge_split` or `edge_time`.

    A held-out one runs from user to item, or else in a random direction.
    """
    edges, share = distinct_edges(graph), VALIDATION_SHARE / (1 - TEST_SHARE)
    if (parts := _own_parts(graph)) is None:
        edges, test = hold_out(edges, TEST_SHARE, MOST_TEST, seed)
        edges, validation = hold_out(edges, share, MOST_VALIDATION, seed)
    else:
        edges, validation, test = (edges[:, parts == part] for part in range(3))
        if not edges.numel() or test.shape[1] < 2:
            raise ValueError("The graph's own split needs a training edge and 2 test edges.")
        rng = np.random.default_rng(seed)
        validation, test = (
            turned(e[:, rng.permutation(e.shape[1])], rng) for e in (validation, test)
        )
        if validation.shape[1] < 2:
            edges = torch.cat([edges, validation], dim=1)
            edges, validation = hold_out(edges, share, MOST_VALIDATION, seed)
    users = user_mask(graph)
    return LinkSplit(with_edges(graph, edges), directed(validation, users), directed(test, users))


def split_origin(graph: Data) -> str:
    if "edge_split" in graph:
        return "from the graph's own split"
    return "the latest by time" if "edge_time" in graph else "drawn at random"


def _own_parts(graph: Data) -> Tensor | None:
    if "edge_split" in graph:
        return edge_values(graph, "edge_split")
    if "edge_time" in graph:
        times = edge_values(graph, "edge_time").numpy()
        return torch.from_numpy(by_time(times, VALIDATION_SHARE, TEST_SHARE))
    return None


def hold_out(
    edges: Tensor,
    share: float = VALIDATION_SHARE,
    most: int = MOST_VALIDATION,
    seed: int = SPLIT_SEED,
) -> tuple[Tensor, Tensor]:
    """The edges kept, and at least two held out: shuffled and randomly directed."""
    total = edges.shape[1]
    count = min(most, max(2, round(share * total)))
    if total <= count:
        raise ValueError(
            "The graph has too few edges to hold some out for ranking. Training needs at least "
            "3 distinct edges, and a comparison at least 5."
        )
    rng = np.random.default_rng(seed)
    order = rng.permutation(total)
    return edges[:, np.sort(order[count:])], turned(edges[:, order[:count]], rng)


def turned(edges: Tensor, rng: np.random.Generator) -> Tensor:
    """Each edge in a random direction."""
    return torch.where(torch.from_numpy(rng.random(edges.shape[1]) < 0.5), edges.flip(0), edges)


def directed(pairs: Tensor, users: np.ndarray) -> Tensor:
    """`pairs`, with those between a user and an item turned so that the user asks."""
    is_user = torch.from_numpy(users)[pairs]
    return torch.where(is_user[1] & ~is_user[0], pairs.flip(0), pairs)


def rank_links(z: Tensor, pairs: Tensor, known: csr_array | None) -> np.ndarray:
    """Each true key's rank among the keys of its block, by dot product. Ties count against it.

    The query itself and its `known` neighbours are no rivals, and a short last block borrows
    keys from the first. `known=None` gives GraphFormers' protocol: nothing is filtered and a
    short last block is dropped.
    """
    ranks = []
    for asking, offered in _blocks(pairs, whole_only=known is None):
        # Summed in double and rounded, so that equal vectors tie wherever they sit in the block.
        scores = (z[asking].double() @ z[offered].double().T).float()
        ranks.append(_rank_block(scores, asking, offered, known))
    return np.concatenate(ranks)


def checked_candidates(candidates: int | str) -> int | str:
    if candidates not in (CANDIDATES, "all"):
        raise ValueError(f"candidates is {CANDIDATES} or 'all', not {candidates!r}.")
    return candidates


def rank_among_all(
    z: Tensor, pairs: Tensor, known: csr_array | None, users: np.ndarray
) -> np.ndarray:
    """The same among all the nodes of the key's kind, users or not. The query is never a rival."""
    ranks, wide = [], z.double()
    for asking, keys in (some.numpy() for some in pairs.split(max(1, SCORES_AT_ONCE // len(z)), 1)):
        scores, rows = _finite((wide[asking] @ wide.T).float()), np.arange(len(keys))
        ahead = (scores >= scores[rows, keys, None]) & (users == users[keys, None])
        ahead[rows, keys] = ahead[rows, asking] = False
        if known is not None:
            ahead[known[asking].nonzero()] = False
        ranks.append(1 + ahead.sum(axis=1))
    return np.concatenate(ranks)


def candidate_pairs(pairs: Tensor, queries: int) -> Tensor:
    """[2, P]: each of the first `queries` queries of `pairs`, with every key of its block."""
    grids = [np.meshgrid(*block, indexing="ij") for block in _blocks(pairs, queries)]
    return torch.from_numpy(np.hstack([np.reshape(grid, (2, -1)) for grid in grids]))


def rank_scored(scores: Tensor, pairs: Tensor, known: csr_array | None) -> np.ndarray:
    """The same ranks as `rank_links`, from a score for each of `candidate_pairs`."""
    size = min(CANDIDATES, pairs.shape[1])
    blocks = _blocks(pairs, len(scores) // size, whole_only=known is None)
    scored = zip(scores.view(-1, size).split(size), blocks, strict=False)
    return np.concatenate([_rank_block(rows, *block, known) for rows, block in scored])


def _blocks(
    pairs: Tensor, queries: int | None = None, *, whole_only: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    asking, keys = pairs.numpy()
    size = min(CANDIDATES, len(keys))
    asking = asking[: len(keys) // size * size if whole_only else None][:queries]
    for start in range(0, len(asking), size):
        yield asking[start : start + size], keys.take(range(start, start + size), mode="wrap")


def _rank_block(
    block: Tensor, asking: np.ndarray, offered: np.ndarray, known: csr_array | None
) -> np.ndarray:
    scores = _finite(block)
    ahead = scores >= scores.diagonal()[:, None]
    np.fill_diagonal(ahead, False)
    if known is not None:
        ahead &= ~are_linked(known, asking, offered)
    return 1 + ahead.sum(axis=1)


def _finite(scores: Tensor) -> np.ndarray:
    if not scores.isfinite().all():
        raise DivergedError("The embeddings hold NaN or infinite values, so they cannot rank.")
    return scores.cpu().numpy()


def link_metrics(ranks: np.ndarray) -> dict[str, np.ndarray]:
    """Each query's P@1, reciprocal rank, NDCG and NDCG@10. Their means are the reported scores."""
    gain = 1 / np.log2(1 + ranks)
    return {
        "P@1": (ranks == 1).astype(float),
        "MRR": 1 / ranks,
        "NDCG": gain,
        "NDCG@10": np.where(ranks <= 10, gain, 0),
    }
