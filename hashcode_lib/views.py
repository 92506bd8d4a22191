"""HASH-CODE's objective: the token, node and subgraph views of a batch, and their five losses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

import hashcode_lib.losses as losses
from hashcode_lib.backbone import Backbone
from hashcode_lib.corpus import Corpus, distinct_rows
from hashcode_lib.network import gather_rows, masked_mean
from hashcode_lib.objective import LinkObjective
from hashcode_lib.settings import FIVE_LOSSES, HashCodeSettings
from hashcode_lib.spans import mask_spans
from hashcode_lib.subgraphs import SubgraphEncoder, SubgraphSampler
from overtone import processes
from overtone.infonce import weighted_info_nce

NO_NODES = np.empty(0, np.int64)


@dataclass(frozen=True)
class Views:
    centres: Tensor  # h_v of each centre, the anchors first
    texts: Tensor  # x_v: each anchor's text, read alone
    tokens: Tensor  # [tokens, dim] of those texts
    masked: Tensor  # x̂: the same texts with a span masked. Empty without TC.
    in_span: np.ndarray  # [tokens]


# (the views, which pairs of anchors may be negatives, Eq. 2) -> losses by name
OwnLosses = Callable[[Views, Tensor, losses.Contrast], dict[str, Tensor]]


class HashCodeObjective(LinkObjective):
    """Builds the token, node and subgraph views of the batch's first queries, the anchors."""

    def __init__(
        self,
        corpus: Corpus,
        links: csr_array,
        settings: HashCodeSettings,
        seed: int,
        own_losses: OwnLosses,
    ) -> None:
        # Context needs no last layer. Neighbourhoods and subgraphs are built from its output.
        needs_last_layer = bool(settings.loss_weights().keys() & {"nc", "sc", "nsc"})
        super().__init__(corpus, links, settings, seed, more_layers=needs_last_layer)
        self.settings, self.own_losses = settings, own_losses
        self.subgraphs = SubgraphSampler(links, settings.subgraph_size)
        self.subgraph_encoder = SubgraphEncoder(self.network.encoder.dim).to(corpus.device)
        # A stream of its own, so that ablations draw the same batches and neighbours.
        self.streams["spans"] = np.random.default_rng([seed, 2])
        self.contrast: losses.Contrast = (
            partial(losses.hfc_loss, alpha=settings.alpha, radius=settings.radius)
            if settings.contrast == "hfc"
            else partial(weighted_info_nce, temperature=settings.infonce_temperature)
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
        context, frozen = batch.context[: len(centres)], self.frozen_context
        needed, (context_rows, neighbour_rows, member_rows) = distinct_rows(
            NO_NODES if frozen else context, neighbours, members
        )
        states = context_states = self.states.read(needed)
        if frozen:  # Most of the context then never passes through the trained layer.
            in_context, (context_rows,) = distinct_rows(context)
            context_states = frozen.read(in_context)
        views = self._read_views(centres, count, context_states, context_rows)
        ends, nodes, texts = views.centres, views.centres[:count], views.texts
        features = self._with_fresh_rows(states[:, -1], needed, anchors, texts)

        found = {}
        with self.full_precision():
            if "link" in used:
                found["link"] = losses.link_loss(ends, batch.rivals, self.link_temperature)
            if "tc" in used:
                found["tc"] = self._token_loss(anchors, views, unrelated)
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
            found |= self._own(views, unrelated)
        return found

    def forget(self) -> None:
        super().forget()
        self.subgraphs = SubgraphSampler(self.links, self.settings.subgraph_size)

    def _own(self, views: Views, unrelated: Tensor) -> dict[str, Tensor]:
        own, used = self.own_losses(views, unrelated, self.contrast), self.weights.keys()
        lacking = {name for name in own if not hasattr(self.settings, f"{name}_weight")}
        for name in lacking | (used - {"link", *FIVE_LOSSES, *own}):
            raise ValueError(f"A loss needs both a field {name}_weight and {name!r} in own_losses.")
        return {name: loss for name, loss in own.items() if name in used}

    def _read_views(
        self, centres: np.ndarray, count: int, states: Tensor, context: np.ndarray
    ) -> Views:
        """One pass for all views: a text read alone is a centre without neighbours.

        Each process reads its share of the centres, and then gathers the others'.
        """
        if count < processes.count():
            raise ValueError(
                f"Each of {processes.count()} processes needs an anchor, and a step has {count}. "
                "Raise anchors and batch_size, or use fewer processes."
            )
        clean = self.corpus.tokens(centres[:count])
        mask_id = self.network.encoder.tokenizer.mask_token_id
        masked, in_span = mask_spans(
            clean, self.settings.longest_span, mask_id, self.streams["spans"]
        )
        own, own_anchors = processes.own_rows(len(centres)), processes.own_rows(count)
        own_tokens, copies = clean.locate(own_anchors), 1 + ("tc" in self.weights)
        trunk, lengths = self.corpus.trunk(centres[own])
        trunks = [trunk, trunk[: len(own_tokens)]]
        if "tc" in self.weights:
            trunks.append(self.network.trunk(masked.take(own_anchors)))
        lengths = np.concatenate([lengths, np.tile(clean.lengths[own_anchors], copies)])
        alone = np.full((copies * len(own_anchors), context.shape[1]), -1)
        pooled, tokens = cast(Backbone, self.network).read_in_context(
            torch.cat(trunks), lengths, (states, np.vstack([context[own], alone]))
        )
        sizes = [len(centres), count, count * (copies - 1), len(clean.ids)]
        rows = [own, own_anchors, np.tile(own_anchors, copies - 1), own_tokens]
        places = np.concatenate([sum(sizes[:part]) + some for part, some in enumerate(rows)])
        read = torch.cat([pooled, tokens[len(trunk) :][: len(own_tokens)]])
        ends, texts, masked_texts, tokens = processes.gather(read, places, sum(sizes)).split(sizes)
        return Views(ends, texts, tokens, masked_texts, in_span)

    def _token_loss(self, anchors: np.ndarray, views: Views, unrelated: Tensor) -> Tensor:
        """Empty texts have no span, and take no part."""
        owner = np.repeat(np.arange(len(anchors)), self.corpus.lengths[anchors])
        with_span = np.unique(owner[views.in_span])
        if not len(with_span):
            return 0 * views.masked.sum()
        rows, nodes = self.tensor(with_span), views.centres[: len(anchors)]
        # Sums stand for the spans' means, since only their directions count.
        spans = self.tensor((owner == with_span[:, None]) & views.in_span).float() @ views.tokens
        with torch.no_grad():
            temperature = losses.node_temperature(views.tokens, self.tensor(owner), nodes)[rows]
            candidates, share = unrelated[rows][:, rows], self.settings.selected_share
            selected = losses.select_negatives(spans, nodes[rows], temperature, candidates, share)
        return losses.token_loss(spans, views.masked[rows], selected, self.contrast)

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
