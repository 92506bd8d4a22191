"""From a batch of edges to its link loss, and from held-out edges to their ranks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from hashcode_lib.corpus import Corpus, distinct_rows
from hashcode_lib.embedding import embed_nodes
from hashcode_lib.losses import link_loss
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.settings import BackboneSettings, LinkSettings
from hashcode_lib.states import FreshStates, StateTable
from overtone import processes
from overtone.checkpoint import State
from overtone.evaluation.links import rank_links
from overtone.graph import are_linked
from overtone.transfer import upload

# A table that is never refreshed teaches the model a gap that validation does not have.
FEWEST_REFRESHES = 4


class Objective(nn.Module):
    """What the trainer needs. `forward` gives the unweighted losses of a batch of edges [2, B]."""

    def __init__(self, links: csr_array, settings: LinkSettings) -> None:
        super().__init__()
        self.links = links
        self.weights, self.link_temperature = settings.loss_weights(), settings.link_temperature

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The weights to train, with their learning rates."""
        raise NotImplementedError

    def batches(self, edges: Tensor, cap: int, seed: int, start: int) -> Iterator[np.ndarray]:
        """Endless batches from step `start`. What each needs is made ready before it is yielded."""
        raise NotImplementedError

    def embed(self, nodes: np.ndarray) -> Tensor:
        """[all nodes, dim] at the present weights. Only the rows `nodes` need be filled."""
        raise NotImplementedError

    def state(self) -> State:
        """All that the next steps depend on, other than the weights and torch's random state."""
        return {}

    def restore(self, state: State) -> None:
        pass

    def rank(self, pairs: Tensor, known: csr_array) -> np.ndarray:
        """The ranks of held-out `pairs` at the present weights."""
        return rank_links(self.embed(pairs.unique().numpy()), pairs, known)


@dataclass(frozen=True)
class Batch:
    ends: np.ndarray  # [2B]: the queries, then their keys
    context: np.ndarray  # [2B, n]: each end's neighbours, without the other end
    unrelated: Tensor  # [2B, 2B]: different nodes with no edge between them
    rivals: Tensor  # [2B, 2B]: of those, the ones that could stand in for the other end


class LinkObjective(Objective):
    """In-batch link prediction, which trains GraphFormers and the baselines."""

    def __init__(
        self,
        corpus: Corpus,
        links: csr_array,
        settings: BackboneSettings,
        seed: int,
        *,
        more_layers: int = 0,
    ) -> None:
        super().__init__(links, settings)
        self.corpus, self.network, self.backbone_settings = corpus, corpus.network, settings
        self.sampler = NeighbourSampler(links, settings.neighbours, self.network.readers(corpus))
        self.streams = {"context": np.random.default_rng([seed, 1])}
        depth = self.network.context_depth + more_layers
        # It never goes stale, and so serves every step and validation.
        self.frozen_context = StateTable(corpus, 0) if self.network.context_is_frozen else None
        needs_table = settings.refresh_every and (depth or not self.frozen_context)
        self.states = (StateTable if needs_table else FreshStates)(corpus, depth)

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        pretrained, settings = set(self.network.encoder.parameters()), self.backbone_settings
        return [
            {"params": [w for w in trained if w in pretrained], "lr": settings.learning_rate},
            {
                "params": [w for w in trained if w not in pretrained],
                "lr": settings.graph_learning_rate,
            },
        ]

    def batches(self, edges: Tensor, cap: int, seed: int, start: int) -> Iterator[np.ndarray]:
        settings = self.backbone_settings
        fewest = 1 if self.network.context_is_frozen else FEWEST_REFRESHES
        refresh_every = max(1, min(settings.refresh_every, cap // fewest))
        every = enumerate(edge_batches(edges.numpy(), settings.batch_size, seed))
        for step, pairs in islice(every, start, None):
            if step % refresh_every == 0:
                self.states.clear()
            if settings.dropout:
                self.train()
            yield pairs

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        """The unweighted losses of the edges `pairs` [2, B]."""
        batch = self.draw(pairs)
        states = self.frozen_context or self.states
        states.fill(distinct_rows(batch.context)[0])

        def read(rows: np.ndarray) -> Tensor:
            nodes, context = batch.ends[rows], batch.context[rows]
            return self.network.read_nodes(self.corpus, nodes, context, states)

        ends = processes.together(np.arange(len(batch.ends)), read)
        with self.full_precision():
            return {"link": link_loss(ends.float(), batch.rivals, self.link_temperature)}

    def embed(self, nodes: np.ndarray) -> Tensor:
        return embed_nodes(self.corpus, self.sampler, nodes, table=self.frozen_context)

    def forget(self) -> None:
        """Drop all that earlier steps computed, as a timing of one step needs."""
        for states in filter(None, [self.states, self.frozen_context]):
            states.clear()

    def state(self) -> State:
        streams = {name: stream.bit_generator.state for name, stream in self.streams.items()}
        return {"streams": streams, "table": self.states.rows()}

    def restore(self, state: State) -> None:
        for name, stream in self.streams.items():
            stream.bit_generator.state = state["streams"][name]
        self.states.put(*state["table"])

    def draw(self, pairs: np.ndarray) -> Batch:
        ends, partners, users = pairs.ravel(), pairs[::-1].ravel(), self.corpus.users
        context = self.sampler.sample(ends, partners, self.streams["context"])
        unrelated = ~are_linked(self.links, ends, ends)
        same_kind = users[partners, None] == users[ends]
        return Batch(ends, context, self.tensor(unrelated), self.tensor(unrelated & same_kind))

    def tensor(self, array: np.ndarray) -> Tensor:
        return upload(array, self.corpus.device)

    def full_precision(self) -> torch.autocast:
        """bf16 cosines are too coarse once divided by a temperature."""
        return torch.autocast(self.corpus.device.type, enabled=False)


def edge_batches(edges: np.ndarray, size: int, seed: int) -> Iterator[np.ndarray]:
    """Endless [2, size] batches. Each epoch has a new order and new directions."""
    rng = np.random.default_rng([seed, 0])
    size = min(size, edges.shape[1])
    while True:
        order = rng.permutation(edges.shape[1])
        for start in range(0, len(order) - size + 1, size):
            pairs = edges[:, order[start : start + size]]
            yield np.where(rng.random(size) < 0.5, pairs, pairs[::-1])
