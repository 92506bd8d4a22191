"""The two tasks: what a method is given, and how its embeddings are scored."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone.errors import unknown_name
from overtone.evaluation.labels import Labels, node_labels, split_masks
from overtone.evaluation.links import CANDIDATES, link_metrics, rank_links, split_links
from overtone.evaluation.probe import classify, standardise
from overtone.graph import adjacency, distinct_edges, with_edges
from overtone.per_split import each_split
from overtone.runs import Given, Runner
from overtone.store import Run


@dataclass(frozen=True, eq=False)
class Attempt:
    """A method's runs at one seed. No test data has touched it."""

    runs: list[Run]
    output: Tensor  # Embeddings [nodes, dim] for links, and classes [splits, nodes] for nodes.


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each test edge's rank, for paired tests. The wrapper keeps a printed table short."""

    values: np.ndarray

    def __repr__(self) -> str:
        return f"<{len(self.values)} ranks>"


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

    def __init__(self, graph: Data, *, filtered: bool = True) -> None:
        self.split, self.filtered = split_links(graph), filtered
        self.given = Given(self.split.train, self.split.validation)
        self.data = self.given.fingerprint[:16]

    def attempt(self, method: Any, seed: int, runner: Runner) -> Attempt:
        (method,) = each_split(method, self.splits)
        if getattr(method, "supervised", False):
            raise ValueError(f"{type(method).__name__} learns from labels. Use task='node'.")
        run = runner.run(method, self.given, seed)
        return Attempt([run], run.embeddings)

    def validation(self, attempt: Attempt) -> np.ndarray:
        """The validation edges' MRR."""
        edges = torch.cat([self.split.train.edge_index, self.split.validation], dim=1)
        known = adjacency(edges, len(attempt.output))
        ranks = rank_links(attempt.output, self.split.validation, known)
        return link_metrics(ranks)["MRR"].mean(keepdims=True)

    def test(self, attempt: Attempt) -> dict[str, Any]:
        ranks = self.split.rank_test(attempt.output, filtered=self.filtered)
        return {
            **{metric: values.mean() for metric, values in link_metrics(ranks).items()},
            "validation": attempt.runs[0].training.validation,
            "candidates": min(CANDIDATES, len(ranks)),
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
        protocol = self.y.numpy().tobytes() + self.masks.numpy().tobytes()
        content = self.given.fingerprint.encode() + protocol
        self.data = hashlib.sha256(content).hexdigest()[:16]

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


def make_task(name: str, graph: Data, *, filtered: bool = True) -> LinkTask | NodeTask:
    if name not in ("link", "node"):
        raise unknown_name("task", name, ["link", "node"])
    return LinkTask(graph, filtered=filtered) if name == "link" else NodeTask(graph)


def _finite(run: Run) -> Tensor:
    if not run.embeddings.isfinite().all():
        raise FloatingPointError(
            "The embeddings hold NaN or infinite values, so they cannot classify."
        )
    return run.embeddings
