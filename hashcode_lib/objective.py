"""From a batch of edges to its link loss, and from held-out edges to their ranks."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from hashcode_lib.corpus import Corpus, FreshStates, StateTable
from hashcode_lib.embedding import embed_nodes
from hashcode_lib.losses import link_loss
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.settings import BackboneSettings
from overtone.evaluation.links import rank_links
from overtone.graph import are_linked


@dataclass(frozen=True)
class Batch:
    ends: np.ndarray  # [2B]: the queries, then their keys
    context: np.ndarray  # [2B, n]: each end's neighbours, without the other end
    unrelated: Tensor  # [2B, 2B]: different nodes with no edge between them
    rivals: Tensor  # [2B, 2B]: of those, the ones that could stand in for the other end


class LinkObjective(nn.Module):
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
        super().__init__()
        self.corpus, self.network, self.links = corpus, corpus.network, links
        self.weights, self.link_temperature = settings.loss_weights(), settings.link_temperature
        self.sampler = NeighbourSampler(links, settings.neighbours, self.network.readers(corpus))
        self.context_rng = np.random.default_rng([seed, 1])
        depth = self.network.context_depth + more_layers
        self.states = (StateTable if settings.refresh_every else FreshStates)(corpus, depth)

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        """The unweighted losses of the edges `pairs` [2, B]."""
        batch = self.draw(pairs)
        ends = self.network.read_nodes(self.corpus, batch.ends, batch.context, self.states)
        with self.full_precision():
            return {"link": link_loss(ends.float(), batch.rivals, self.link_temperature)}

    def rank(self, pairs: Tensor, known: csr_array) -> np.ndarray:
        """The ranks of held-out `pairs` at the present weights."""
        z = embed_nodes(self.corpus, self.sampler, pairs.unique().numpy())
        return rank_links(z, pairs, known)

    def draw(self, pairs: np.ndarray) -> Batch:
        ends, partners, users = pairs.ravel(), pairs[::-1].ravel(), self.corpus.users
        context = self.sampler.sample(ends, partners, self.context_rng)
        unrelated = ~are_linked(self.links, ends, ends)
        same_kind = users[partners, None] == users[ends]
        return Batch(ends, context, self.tensor(unrelated), self.tensor(unrelated & same_kind))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.corpus.device)

    def full_precision(self) -> torch.autocast:
        """bf16 cosines are too coarse once divided by a temperature."""
        return torch.autocast(self.corpus.device.type, enabled=False)
