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
    rank_among_all,
    rank_links,
    rank_scored,
    split_links,
    split_origin,
)
from overtone.evaluation.tasks.attempt import Attempt, label_free
from overtone.graph import distinct_edges, fingerprint, user_mask, with_edges
from overtone.runs import Given, Runner

# The test edges that a model without embeddings ranks, unless its method says otherwise.
SCORED_QUERIES = 600
TOO_SLOW = "scores each pair on its own, and cannot rank all nodes. Leave it out."


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each test edge's rank, for paired tests. The wrapper keeps a printed table short."""

    values: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.values)} ranks>"


class LinkTask:
    splits = 1

    def __init__(
        self,
        graph: Data,
        *,
        filtered: bool = True,
        among_all: bool = False,
        train_share: float = 1.0,
    ) -> None:
        self.split, self.filtered = split_links(graph), filtered
        self.among_all, self.origin = among_all, split_origin(graph)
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
        if self.among_all and hasattr(method, "scored_queries"):
            raise ValueError(f"{type(method).__name__} {TOO_SLOW}")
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
        known, candidates = (
            self.split.links() if self.filtered else None,
            min(CANDIDATES, self.split.test.shape[1]),
        )
        if not self.among_all:
            ranks = rank(attempt.output, self.split.test, known)
        elif attempt.output.ndim == 1:
            raise ValueError(f"A model without `embed` {TOO_SLOW}")
        else:
            users = user_mask(self.graph)
            ranks, candidates = (
                rank_among_all(attempt.output, self.split.test, known, users),
                int((~users).sum()),
            )
        return {
            **{metric: values.mean() for metric, values in link_metrics(ranks).items()},
            "validation": attempt.runs[0].training.validation,
            "candidates": candidates,
            "filtered": self.filtered,
            "ranks": Ranks(ranks),
        }

    def __str__(self) -> str:
        return f"Test edges: {self.split.test.shape[1]:,}, {self.origin}."
