"""Classifying nodes in each of a graph's splits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from overtone.evaluation.labels import (
    Labels,
    node_labels,
    split_masks,
)
from overtone.evaluation.probe import classify_splits
from overtone.evaluation.tasks.attempt import Attempt, finite_output, identity
from overtone.graph import distinct_edges, with_edges
from overtone.per_split import each_split
from overtone.runs import Given, Runner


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


class NodeTask:
    def __init__(self, graph: Data) -> None:
        self.y, self.masks = node_labels(graph), split_masks(graph)
        self.parts = [Labels.of(self.y, train, validation) for train, validation, _ in self.masks]
        self.splits, self.is_test = len(self.parts), self.masks[:, 2]
        self.given = Given(with_edges(graph, distinct_edges(graph)))
        self._labelled: dict[int, Given] = {}
        self.data = identity(self.given, self.y, self.masks)

    def attempt(self, method: Any, seed: int, runner: Runner) -> Attempt:
        """A supervised method trains once per split. Any other serves all its splits at once."""
        methods = each_split(method, self.splits)
        runs, classes = [], torch.empty(self.is_test.shape, dtype=torch.long)
        for number, chosen in enumerate(methods):
            if getattr(chosen, "supervised", False):
                runs.append(runner.run(chosen, self._with_labels(number), seed))
                classes[number] = finite_output(runs[-1]).argmax(dim=1)
            elif methods.index(chosen) == number:
                runs.append(runner.run(chosen, self.given, seed))
                served = [n for n, other in enumerate(methods) if methods.index(other) == number]
                z, masks = finite_output(runs[-1]), self.masks[served, :2]
                classes[served] = runner.derive(classify_splits, z, self.y, masks)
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
