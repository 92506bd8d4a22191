"""Ranking each node's classes, with or without the test nodes in training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from overtone.device import Hardware
from overtone.evaluation.labels import (
    is_multi_label,
    label_matrix,
    split_masks,
)
from overtone.evaluation.mlp import Classifier, class_metrics
from overtone.evaluation.tasks.attempt import Attempt, finite_output, identity, label_free
from overtone.graph import distinct_edges, with_edges, with_nodes
from overtone.runs import Given, Runner


@dataclass(frozen=True, eq=False)
class NodeScores:
    """Each test node's value of each metric, for paired tests."""

    values: dict[str, np.ndarray]

    def __repr__(self) -> str:
        return f"<{len(self.values['P@1'])} nodes>"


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
        self.data = identity(self.given, self.y, masks)

    def attempt(self, method: Any, seed: int, runner: Runner) -> Attempt:
        run = runner.run(label_free(method), self.given, seed)
        before, z = finite_output(run).tensor_split([-len(self.y)])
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
