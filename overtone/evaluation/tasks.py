"""The tasks: what a method is given, and how its embeddings are scored."""

import hashlib
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone.device import Hardware
from overtone.errors import unknown_name
from overtone.evaluation.labels import (
    Labels,
    is_multi_label,
    label_matrix,
    node_labels,
    split_masks,
)
from overtone.evaluation.links import (
    CANDIDATES,
    SPLIT_SEED,
    candidate_pairs,
    link_metrics,
    rank_links,
    rank_scored,
    split_links,
)
from overtone.evaluation.mlp import Classifier, class_metrics
from overtone.evaluation.probe import classify, standardise
from overtone.graph import adjacency, distinct_edges, fingerprint, with_edges, with_nodes
from overtone.per_split import each_split
from overtone.runs import Given, Runner
from overtone.store import Run

TASKS = ("link", "node", "transductive", "inductive")
# The test edges that a model without embeddings ranks, unless its method says otherwise.
SCORED_QUERIES = 600


@dataclass(frozen=True, eq=False)
class Attempt:
    """A method's runs at one seed. No test data has touched it."""

    runs: list[Run]
    output: Tensor  # What the task scores: embeddings, the scores of pairs, or predictions.


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each test edge's rank, for paired tests. The wrapper keeps a printed table short."""

    values: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.values)} ranks>"


@dataclass(frozen=True, eq=False)
class NodeScores:
    """Each test node's value of each metric, for paired tests."""

    values: dict[str, np.ndarray]

    def __repr__(self) -> str:
        return f"<{len(self.values['P@1'])} nodes>"


@dataclass(frozen=True, eq=False)
class Hits:
    """Which test nodes were classified correctly, for paired tests."""

    correct: np.ndarray  # [splits, nodes]
    is_test: np.ndarray  # [splits, nodes]
    validation: np.ndarray  # The validation accuracy of each split.

    @property
    def accuracies(self) -> np.ndarray:
        return self.correct.sum(axis=1) / self.is_test.sum(axis=1)

    def columns(self) -> dict[str, Any]:
        scores = {"Accuracy": self.accuracies.mean(), "validation": self.validation.mean()}
        return scores | {"splits": len(self.correct), "hits": self}

    def __repr__(self) -> str:
        return f"<{self.correct.sum()} of {self.is_test.sum()}>"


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
        method = _label_free(method)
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
        edges = torch.cat([self.split.train.edge_index, self.split.validation], dim=1)
        known = adjacency(edges, len(attempt.output))
        ranks = rank_links(attempt.output, self.split.validation, known)
        return link_metrics(ranks)["MRR"].mean(keepdims=True)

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


class NodeTask:
    def __init__(self, graph: Data) -> None:
        self.y, self.masks = node_labels(graph), split_masks(graph)
        self.parts = [Labels.of(self.y, train, validation) for train, validation, _ in self.masks]
        self.splits, self.is_test = len(self.parts), self.masks[:, 2]
        self.given = Given(with_edges(graph, distinct_edges(graph)))
        self._labelled: dict[int, Given] = {}
        self.data = _identity(self.given, self.y, self.masks)

    def attempt(self, method: Any, seed: int, runner: Runner) -> Attempt:
        """A supervised method trains once per split. Any other serves all its splits at once."""
        methods = each_split(method, self.splits)
        runs, classes = [], torch.empty(self.is_test.shape, dtype=torch.long)
        for number, chosen in enumerate(methods):
            if getattr(chosen, "supervised", False):
                runs.append(runner.run(chosen, self._with_labels(number), seed))
                classes[number] = _finite(runs[-1]).argmax(dim=1)
            elif methods.index(chosen) == number:
                runs.append(runner.run(chosen, self.given, seed))
                z = standardise(_finite(runs[-1]))
                for other in range(number, self.splits):
                    if methods.index(methods[other]) == number:
                        classes[other] = classify(z, self.parts[other])
        return Attempt(runs, classes)

    def validation(self, attempt: Attempt) -> np.ndarray:
        """Each split's validation accuracy."""
        pairs = zip(self.parts, attempt.output, strict=True)
        return np.array([part.validation_accuracy(classes) for part, classes in pairs])

    def test(self, attempt: Attempt) -> dict[str, Any]:
        correct = (attempt.output == self.y) & self.is_test
        return Hits(correct.numpy(), self.is_test.numpy(), self.validation(attempt)).columns()

    def _with_labels(self, number: int) -> Given:
        if number not in self._labelled:
            train, validation, _ = self.masks[number].clone()
            labels = {"y": self.parts[number].y, "train_mask": train, "val_mask": validation}
            self._labelled[number] = Given(Data(**self.given.graph.to_dict(), **labels))
        return self._labelled[number]

    def __str__(self) -> str:
        return f"Splits: {self.splits}. Test nodes: {int(self.is_test.any(dim=0).sum()):,}."


class ClassRankingTask:
    """HASH-CODE's Table 4. Inductive training sees neither the test nodes nor their edges."""

    splits = 1

    def __init__(self, graph: Data, *, inductive: bool) -> None:
        self.y, self.multi_label = label_matrix(graph), is_multi_label(graph)
        masks = split_masks(graph, validation_share=0.1)
        if len(masks) > 1:
            raise ValueError(f"This task takes one split, not {len(masks)}. Use task='node'.")
        self.train, self.held, self.is_test = masks[0]
        self.name = "inductive" if inductive else "transductive"
        whole = with_edges(graph, distinct_edges(graph))
        self.given = (
            Given(with_nodes(whole, ~self.is_test), whole=whole) if inductive else Given(whole)
        )
        self.data = _identity(self.given, self.y, masks)

    def attempt(self, method: Any, seed: int, runner: Runner) -> Attempt:
        run = runner.run(_label_free(method), self.given, seed)
        before, z = _finite(run).tensor_split([-len(self.y)])
        if len(before):  # The classifier must not learn from test nodes as neighbours either.
            z = z.index_put((~self.is_test,), before)
        z, y = (part.to(Hardware.choose(runner.device).device) for part in (z, self.y))
        classifier = Classifier(z[self.train], y.shape[1], multi_label=self.multi_label)
        classifier.fit(z[self.train], y[self.train], z[self.held], y[self.held])
        return Attempt([run], classifier.scores(torch.cat([z[self.held], z[self.is_test]])).cpu())

    def validation(self, attempt: Attempt) -> np.ndarray:
        scores = attempt.output[:, : self.held.sum()]
        return class_metrics(scores, self.y[self.held])["P@1"].mean(keepdims=True)

    def test(self, attempt: Attempt) -> dict[str, Any]:
        per_node = class_metrics(attempt.output[:, self.held.sum() :], self.y[self.is_test])
        return {
            **{metric: values.mean() for metric, values in per_node.items()},
            "validation": self.validation(attempt).item(),
            "task": self.name,
            "per_node": NodeScores(per_node),
        }

    def __str__(self) -> str:
        return f"Test nodes: {int(self.is_test.sum()):,}, {self.name}."


def make_task(
    name: str, graph: Data, *, filtered: bool = True, train_share: float = 1.0
) -> LinkTask | NodeTask | ClassRankingTask:
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    if not 0 < train_share <= 1 or (train_share < 1 and name != "link"):
        raise ValueError("train_share is a share of the link task's edges, above 0 and up to 1.")
    if name == "link":
        return LinkTask(graph, filtered=filtered, train_share=train_share)
    return (
        NodeTask(graph)
        if name == "node"
        else ClassRankingTask(graph, inductive=name == "inductive")
    )


def _label_free(method: Any) -> Any:
    (method,) = each_split(method, 1)
    if getattr(method, "supervised", False):
        raise ValueError(f"{type(method).__name__} learns from labels. Use task='node'.")
    return method


def _identity(given: Given, y: Tensor, masks: Tensor) -> str:
    content = given.fingerprint.encode() + y.numpy().tobytes() + masks.numpy().tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


def _finite(run: Run) -> Tensor:
    if not run.output.isfinite().all():
        raise FloatingPointError(
            "The embeddings hold NaN or infinite values, so they cannot classify."
        )
    return run.output
