"""Ranking held-out edges."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from torch_geometric.data import Data

from overtone.evaluation.links import (
    CANDIDATES,
    SPLIT_SEED,
    candidate_pairs,
    link_metrics,
    rank_links,
    rank_scored,
    split_links,
)
from overtone.evaluation.tasks.attempt import Attempt, label_free
from overtone.graph import distinct_edges, fingerprint, with_edges
from overtone.runs import Given, Runner

# The test edges that a model without embeddings ranks, unless its method says otherwise.
SCORED_QUERIES = 600


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each test edge's rank, for paired tests. The wrapper keeps a printed table short."""

    values: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.values)} ranks>"


class LinkTask:
    splits = 1

    def __init__(self, graph: Data, *, filtered: bool = True, train_share: float = 1.0) -> None:
        self.split, self.filtered = split_links(graph), filtered
        self.data = fingerprint(self.split.train, self.split.validation)[:16]
        self.graph = self.split.train
        if train_share < 1:
            edges = distinct_edges(self.graph)
            # One order for every share, so that a larger one only adds edges.
            order = np.random.default_rng(SPLIT_SEED).permutation(edges.shape[1])
            self.graph = with_edges(self.graph, edges[:, order[: ceil(train_share * len(order))]])
        self._given: dict[int, Given] = {}

    def attempt(self, method: Any, seed: int, runner: Runner) -> Attempt:
        method = label_free(method)
        queries = getattr(method, "scored_queries", SCORED_QUERIES)
        if queries not in self._given:
            pairs = candidate_pairs(self.split.test, queries)
            self._given[queries] = Given(self.graph, self.split.validation, pairs)
        run = runner.run(method, self._given[queries], seed)
        return Attempt([run], run.output)

    def validation(self, attempt: Attempt) -> np.ndarray:
        """The validation edges' MRR. A model that scores pairs has measured its own."""
        if attempt.output.ndim == 1:
            return np.array([max(row["MRR"] for row in attempt.runs[0].training.history)])
        return link_metrics(self.split.rank_validation(attempt.output))["MRR"].mean(keepdims=True)

    def test(self, attempt: Attempt) -> dict[str, Any]:
        rank = rank_scored if attempt.output.ndim == 1 else rank_links
        ranks = rank(attempt.output, self.split.test, self.split.links() if self.filtered else None)
        return {
            **{metric: values.mean() for metric, values in link_metrics(ranks).items()},
            "validation": attempt.runs[0].training.validation,
            "candidates": min(CANDIDATES, self.split.test.shape[1]),
            "filtered": self.filtered,
            "ranks": Ranks(ranks),
        }

    def __str__(self) -> str:
        return f"Test edges: {self.split.test.shape[1]:,}."
