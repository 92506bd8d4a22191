"""Link prediction on targets that the hops cannot see."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hashcode_lib.objective import Objective
from hashcode_lib.plus.hops import Nodes, spread
from hashcode_lib.plus.readout import Readout
from hashcode_lib.plus.settings import PlusSettings
from overtone.evaluation.links import directed, turned
from overtone.graph import adjacency, are_linked
from overtone.infonce import weighted_info_nce
from overtone.transfer import upload


class HiddenTargets(Objective):
    def __init__(
        self, readout: Readout, nodes: Nodes, edges: Tensor, settings: PlusSettings
    ) -> None:
        super().__init__(adjacency(edges, len(nodes.text)), settings)
        self.readout, self.nodes, self.edges, self.settings = readout, nodes, edges, settings

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {"params": [self.readout.map], "lr": self.settings.learning_rate},
            {"params": [*self.readout.gate.parameters()], "lr": self.settings.graph_learning_rate},
        ]

    def batches(self, edges: Tensor, cap: int, seed: int, start: int) -> Iterator[np.ndarray]:
        """Each round draws fresh targets, and spreads the nodes' vectors over the other edges."""
        settings, rng = self.settings, np.random.default_rng([seed, 0])
        count = max(1, round(settings.hidden_share * edges.shape[1]))
        users = self.nodes.users.cpu().numpy()
        while True:
            order = rng.permutation(edges.shape[1])
            targets, others = edges[:, order[:count]], edges[:, order[count:]]
            pairs = directed(turned(targets, rng), users).numpy()
            batches = np.array_split(pairs, max(1, round(count / settings.batch_size)), axis=1)
            if start < len(batches):
                self.hops = spread(self.nodes, others if settings.hide_targets else edges, settings)
            yield from batches[start:]
            start = max(0, start - len(batches))

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        """Each query picks its key among the batch's keys, and each key its query."""
        device = self.nodes.text.device
        queries, keys = self.readout(self.hops, upload(pairs.ravel(), device)).chunk(2)
        rivals = upload(~are_linked(self.links, *pairs), device)
        scores = (queries @ keys.T).float()
        both = [
            weighted_info_nce(scores.diagonal(), rows, allowed, temperature=self.link_temperature)
            for rows, allowed in [(scores, rivals), (scores.T, rivals.T)]
        ]
        return {"link": torch.stack(both).mean()}

    def embed(self, nodes: np.ndarray) -> Tensor:
        return self.readout.embed(spread(self.nodes, self.edges, self.settings))
