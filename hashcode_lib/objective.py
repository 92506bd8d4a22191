"""From a batch of edges to its losses: the link loss, and HASH-CODE's five on top of it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from hashcode_lib import losses
from hashcode_lib.backbone import gather_rows
from hashcode_lib.corpus import Corpus, FreshStates, StateTable, distinct_rows
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.settings import BackboneSettings, HashCodeSettings
from hashcode_lib.spans import mask_spans
from hashcode_lib.subgraphs import SubgraphEncoder, SubgraphSampler, masked_mean
from overtone.graph import are_linked
from overtone.losses import info_nce

NO_NODES = np.empty(0, np.int64)


@dataclass(frozen=True)
class Batch:
    ends: np.ndarray  # [2B]: the queries, then their keys
    context: np.ndarray  # [2B, n]: each end's neighbours, without the other end
    unrelated: Tensor  # [2B, 2B]: may serve as negatives


class LinkObjective(nn.Module):
    """GraphFormers' objective."""

    def __init__(
        self, corpus: Corpus, links: csr_array, settings: BackboneSettings, seed: int
    ) -> None:
        super().__init__()
        self.corpus, self.backbone, self.links = corpus, corpus.backbone, links
        self.weights, self.link_temperature = settings.loss_weights(), settings.link_temperature
        self.sampler = NeighbourSampler(links, settings.neighbours)
        self.context_rng = np.random.default_rng([seed, 1])
        # Context needs no last layer. Neighbourhoods and subgraphs are built from its output.
        needs_last_layer = bool(self.weights.keys() & {"nc", "sc", "nsc"})
        depth = self.backbone.nested_depth - 1 + needs_last_layer
        self.states = (StateTable if settings.refresh_every else FreshStates)(corpus, depth)

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        """The unweighted losses of the edges `pairs` [2, B]."""
        batch = self.draw(pairs)
        nodes, (context,) = distinct_rows(batch.context)
        ends = self.read_centres(batch.ends, self.states.read(nodes), context)
        with self.full_precision():
            return {"link": losses.link_loss(ends, batch.unrelated, self.link_temperature)}

    def draw(self, pairs: np.ndarray) -> Batch:
        ends = pairs.ravel()
        context = self.sampler.sample(ends, pairs[::-1].ravel(), self.context_rng)
        return Batch(ends, context, self.tensor(~are_linked(self.links, ends, ends)))

    def read_centres(self, centres: np.ndarray, states: Tensor, context: np.ndarray) -> Tensor:
        return self.backbone.read_in_context(*self.corpus.trunk(centres), states, context)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.corpus.device)

    def full_precision(self) -> torch.autocast:
        """bf16 cosines are too coarse once divided by a temperature."""
        return torch.autocast(self.corpus.device.type, enabled=False)


class HashCodeObjective(LinkObjective):
    """Builds the token, node and subgraph views of the batch's first queries, the anchors."""

    def __init__(
        self, corpus: Corpus, links: csr_array, settings: HashCodeSettings, seed: int
    ) -> None:
        super().__init__(corpus, links, settings, seed)
        self.settings = settings
        self.subgraphs = SubgraphSampler(links, settings.subgraph_size)
        self.subgraph_encoder = SubgraphEncoder(self.backbone.encoder.dim).to(corpus.device)
        # A stream of its own, so that ablations draw the same batches and neighbours.
        self.span_rng = np.random.default_rng([seed, 2])
        self.contrast: losses.Contrast = (
            partial(losses.hfc_loss, alpha=settings.alpha, radius=settings.radius)
            if settings.contrast == "hfc"
            else partial(info_nce, temperature=settings.infonce_temperature)
        )

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        if self.weights.keys() == {"link"}:
            return super().forward(pairs)
        batch, used, contrast = self.draw(pairs), self.weights.keys(), self.contrast
        anchors, keys = pairs[:, : self.settings.anchors]
        count = len(anchors)
        unrelated = batch.unrelated[:count, :count]

        # The hidden key is a neighbour too, and makes sure that every anchor has one.
        neighbours = np.column_stack([keys, batch.context[:count]]) if "nc" in used else NO_NODES
        members = self._subgraph_members(anchors)
        centres = batch.ends if "link" in used else anchors
        needed, (context, neighbour_rows, member_rows) = distinct_rows(
            batch.context[: len(centres)], neighbours, members
        )
        states = self.states.read(needed)
        ends = self.read_centres(centres, states, context)
        nodes = ends[:count]  # h_v
        texts, tokens = self._read_alone(*self.corpus.trunk(anchors))  # x_v, and its tokens
        features = self._with_fresh_rows(states[:, -1], needed, anchors, texts)

        found = {}
        if "tc" in used:
            found["tc"] = self._token_loss(anchors, tokens, nodes, unrelated)
        with self.full_precision():
            if "link" in used:
                found["link"] = losses.link_loss(ends, batch.unrelated, self.link_temperature)
            if "nc" in used:
                around = masked_mean(*self._gather(features, neighbour_rows))
                mixed = self.settings.mixed_negatives
                found["nc"] = losses.node_loss(texts, around, unrelated, contrast, mixed)
            if "tnc" in used:
                found["tnc"] = losses.token_node_loss(texts, nodes, unrelated, contrast)
            if len(members):
                subgraphs = self._encode_subgraphs(members, features, member_rows)
                own, partners = subgraphs[:count], subgraphs[count:]
                if "sc" in used:
                    found["sc"] = losses.subgraph_loss(own, partners, unrelated, contrast)
                if "nsc" in used:
                    found["nsc"] = losses.node_subgraph_loss(nodes, own, unrelated, contrast)
        return found

    def _read_alone(self, trunk: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
        """The final states of texts, x_v, and of their tokens."""
        states, tokens = self.backbone.read_alone(trunk, lengths, self.backbone.nested_depth)
        return states[:, -1], tokens

    def _token_loss(
        self, anchors: np.ndarray, tokens: Tensor, nodes: Tensor, unrelated: Tensor
    ) -> Tensor:
        """Mask a span of each anchor's text, and read x̂. Empty texts take no part."""
        masked_tokens, in_span = mask_spans(
            self.corpus.tokens.take(anchors),
            self.settings.longest_span,
            self.backbone.encoder.tokenizer.mask_token_id,
            self.span_rng,
        )
        masked, _ = self._read_alone(self.backbone.trunk(masked_tokens), masked_tokens.lengths)
        owner = np.repeat(np.arange(len(anchors)), masked_tokens.lengths)
        with_span = np.unique(owner[in_span])
        if not len(with_span):
            return 0 * masked.sum()
        rows = self.tensor(with_span)
        with self.full_precision():
            # Sums stand for the spans' means, since only their directions count.
            spans = self.tensor((owner == with_span[:, None]) & in_span).float() @ tokens
            with torch.no_grad():
                temperature = losses.node_temperature(tokens, self.tensor(owner), nodes)[rows]
                candidates, share = unrelated[rows][:, rows], self.settings.selected_share
                chosen = losses.select_negatives(spans, nodes[rows], temperature, candidates, share)
            return losses.token_loss(spans, masked[rows], chosen, self.contrast)

    def _subgraph_members(self, anchors: np.ndarray) -> np.ndarray:
        """The anchors' subgraphs, then for SC those of their most important neighbours."""
        if not self.weights.keys() & {"sc", "nsc"}:
            return NO_NODES
        own = self.subgraphs.members(anchors)
        return np.vstack([own, self.subgraphs.members(own[:, 1])]) if "sc" in self.weights else own

    def _encode_subgraphs(self, members: np.ndarray, features: Tensor, rows: np.ndarray) -> Tensor:
        gathered, present = self._gather(features, rows)
        adjacency = self.tensor(self.subgraphs.induced_adjacency(members))
        return self.subgraph_encoder(gathered, adjacency, present)

    def _with_fresh_rows(
        self, features: Tensor, nodes: np.ndarray, anchors: np.ndarray, texts: Tensor
    ) -> Tensor:
        """Swap in this step's anchor states, through which gradient reaches the encoder."""
        _, rows, fresh = np.intersect1d(nodes, anchors, return_indices=True)
        return features.index_copy(0, self.tensor(rows), texts[self.tensor(fresh)])

    def _gather(self, features: Tensor, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        index = self.tensor(rows)
        return gather_rows(features, index), index >= 0
