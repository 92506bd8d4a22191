"""One-tower BERT: the encoder reads a query and a key together, and scores the pair."""

from typing import Any, ClassVar, cast

import numpy as np
import torch
from pydantic import PositiveInt
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity
from torch_geometric.data import Data

from hashcode_lib.baselines.aggregators import StandIn
from hashcode_lib.baselines.cascades import Cascade
from hashcode_lib.corpus import Corpus
from hashcode_lib.method import LinkMethod
from hashcode_lib.model import FittedModel
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.network import Network
from hashcode_lib.objective import LinkObjective
from overtone.evaluation.links import candidate_pairs, directed, rank_scored
from overtone.graph import checked_edges
from overtone.infonce import weighted_info_nce
from overtone.method import Space
from overtone.processes import together
from overtone.progress import progress_bar
from overtone.text.encoder import TextEncoder
from overtone.text.packing import Packing
from overtone.text.tokens import Tokens, chunks_by_length, runs
from overtone.transfer import upload

PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {"scored_queries": 10},
    "quick": {"steps": 150, "validate_every": 150},
    "paper": {"scored_queries": 3000},
}


class PairNetwork(Cascade):
    """score = cos(query's pooled tokens, key's) + w·[CLS], after both were read together.

    w starts at 0, so that training begins from the pretrained similarity. A frozen trunk reads
    the two texts apart, and they meet in the trained layers. Otherwise they meet from the start.
    """

    def __init__(self, encoder: TextEncoder, trained_layers: int | None) -> None:
        super().__init__(encoder, trained_layers, StandIn(encoder.dim), weighted=False)
        self.key_segment = nn.Parameter(torch.zeros(encoder.dim))
        self.head = nn.Parameter(torch.zeros(encoder.dim))

    def score(self, corpus: Corpus, pairs: np.ndarray, context: np.ndarray) -> Tensor:
        """The scores [P] of `pairs` [P, 2], whose ends have the neighbours `context` [P, 2, n]."""
        texts, kept = self.parts(corpus, pairs, context)
        sides, used = kept.sum(axis=2), kept > 0
        distinct, rows = np.unique(texts[used], return_inverse=True)
        starts = (np.cumsum(corpus.lengths[distinct]) - corpus.lengths[distinct])[rows]
        is_key = np.repeat(np.tile([0, 1], len(pairs)), sides.ravel())
        places = runs(starts, kept[used])
        if self.trunk_is_frozen:
            tokens = corpus.trunk(distinct)[0].index_select(0, _tensor(places, corpus))
        else:
            joined = Tokens(corpus.tokens(distinct).ids[places], sides.sum(axis=1))
            tokens = self.encoder.embed(joined, segments=is_key)

        packing = Packing(sides.sum(axis=1), corpus.device)
        hidden = packing.pack(tokens + _tensor(is_key, corpus)[:, None] * self.key_segment)
        for layer in self.encoder.layers[self.trunk_depth if self.trunk_is_frozen else 0 :]:
            hidden = packing.run(layer, hidden)
        side_of = _tensor(np.repeat(np.arange(sides.size), sides.ravel()), corpus)
        sums = hidden.new_zeros(sides.size, hidden.shape[2])
        sums.index_add_(0, side_of, packing.unpack(hidden))
        similarity = cosine_similarity(sums[0::2], sums[1::2])
        return similarity + (packing.pool(hidden, "cls") * self.head).mean(dim=1)

    def parts(
        self, corpus: Corpus, pairs: np.ndarray, context: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nodes whose texts make up each side, and the tokens kept of each: [P, 2, n + 1].

        A side is its node's text. For a user it is the beginnings of its items' texts, which
        share `max_tokens`.
        """
        count = (context >= 0).sum(axis=2, keepdims=True)
        texts = np.concatenate([np.where(count, -1, pairs[..., None]), context], axis=2)
        share = (self.encoder.max_tokens // count.clip(min=1)).clip(min=2)
        return texts, np.where(texts >= 0, np.minimum(corpus.lengths[texts], share), 0)


class PairObjective(LinkObjective):
    """Cross-entropy over each query's true key and a few other keys of the batch."""

    def __init__(self, corpus: Corpus, links: csr_array, settings: "BERT", seed: int) -> None:
        super().__init__(corpus, links, settings, seed)
        self.settings = settings

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        batch = self.draw(directed(torch.from_numpy(pairs), self.corpus.users).numpy())
        size = pairs.shape[1]
        offsets = np.arange(min(size, 1 + self.settings.negatives))
        queries = np.arange(size)[:, None]
        keys = size + (queries + offsets) % size
        ends = np.stack(np.broadcast_arrays(queries, keys), axis=2).reshape(-1, 2)
        scores = _scores(self.corpus, batch.ends[ends], batch.context[ends]).view(size, -1)
        rivals = batch.rivals.gather(1, self.tensor(keys))[:size]
        loss = weighted_info_nce(scores[:, 0], scores, rivals, temperature=self.link_temperature)
        return {"link": loss}

    def rank(self, pairs: Tensor, known: csr_array) -> np.ndarray:
        offered = candidate_pairs(pairs, (self.settings.scored_queries + 1) // 2)
        return rank_scored(score_all(self.corpus, self.sampler, offered), pairs, known)


class OneTowerModel(FittedModel):
    def score_pairs(self, graph: Data, pairs: Tensor) -> Tensor:
        """A float32 CPU score for each (query, key) column of `pairs`. Links score high."""
        corpus, sampler = self._prepare(graph)
        with self.hardware.autocast():
            return score_all(corpus, sampler, checked_edges(pairs, len(corpus.texts), "pairs"))

    def node_vectors(self, graph: Data) -> Tensor:
        """Each text read alone, for node classification. They are not trained to rank links."""
        return self._embed(graph)


class BERT(LinkMethod):
    """One-tower BERT (Devlin et al., 2019). Every candidate of every query costs one pass."""

    fitted: ClassVar[type[FittedModel]] = OneTowerModel
    space: ClassVar[Space] = {"learning_rate": [1e-4, 5e-4, 1e-3]}

    neighbours: PositiveInt = 3
    """The most items that stand in for a user. No other node sees a neighbour."""
    negatives: PositiveInt = 3
    """Wrong keys for each query in training."""
    scored_queries: PositiveInt = 600
    """`compare` ranks this many test edges. Validation ranks half as many."""

    @classmethod
    def untuned_settings(cls, name: str) -> dict[str, Any]:
        return super().untuned_settings(name) | PRESETS[name]

    def network(self, encoder: TextEncoder, graph: Data) -> Network:
        longest = 2 * max(self.max_tokens, 2 * self.neighbours)
        if longest > encoder.longest:
            raise ValueError(
                f"{self.encoder} reads {encoder.longest} tokens, and a pair may have {longest}. "
                "Lower max_tokens."
            )
        return PairNetwork(encoder, self.trained_layers)

    def objective(self, corpus: Corpus, links: csr_array, seed: int) -> LinkObjective:
        return PairObjective(corpus, links, self, seed)


@torch.no_grad()
def score_all(corpus: Corpus, sampler: NeighbourSampler, pairs: Tensor) -> Tensor:
    """Pairs that read alike are scored once, so that they tie exactly."""
    if not pairs.numel():
        return torch.empty(0)
    network, ends = cast(PairNetwork, corpus.network), pairs.numpy().T
    alike = np.where(corpus.users[ends], -1 - ends, corpus.text_of[ends])
    _, first, copies = np.unique(alike, axis=0, return_index=True, return_inverse=True)
    ends, scores = ends[first], torch.empty(len(first))
    context = sampler.fixed(ends.ravel())
    context = context.reshape(*ends.shape, context.shape[1])
    lengths = network.parts(corpus, ends, context)[1].sum(axis=(1, 2))
    with progress_bar("scoring", len(ends), "pair") as bar:
        for chunk in chunks_by_length(lengths, corpus.device):
            scores[chunk] = _scores(corpus, ends[chunk], context[chunk]).float().cpu()
            bar.update(len(chunk))
    return scores[copies]


def _scores(corpus: Corpus, pairs: np.ndarray, context: np.ndarray) -> Tensor:
    score = cast(PairNetwork, corpus.network).score
    return together(np.arange(len(pairs)), lambda own: score(corpus, pairs[own], context[own]))


def _tensor(array: np.ndarray, corpus: Corpus) -> Tensor:
    return upload(array, corpus.device)
