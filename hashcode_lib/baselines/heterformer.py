"""Heterformer (Jin et al., 2023): GraphFormers with a second slot for nodes without text."""

import hashlib
import json
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch_geometric.data import Data

from hashcode_lib.backbone import Backbone
from hashcode_lib.corpus import Corpus, distinct_rows
from hashcode_lib.method import LinkMethod
from hashcode_lib.network import Network
from hashcode_lib.states import States
from overtone.graph import node_texts, user_mask
from overtone.text.encoder import TextEncoder
from overtone.text.tokens import runs
from overtone.transfer import upload

UNKNOWN = 0  # The row of every user that training did not see. It stays at 0.


class Heterformer(LinkMethod):
    """A user is a learned vector. It is a centre of one token, and a neighbour of its items."""

    user_dim: PositiveInt = 64

    def network(self, encoder: TextEncoder, graph: Data) -> Network:
        names = _names(node_texts(graph), graph.node_id if "node_id" in graph else None)
        users = [names[node] for node in np.flatnonzero(user_mask(graph))]
        return HeterformerNetwork(encoder, self.trained_layers, users, self.user_dim)

    def blank(self, encoder: TextEncoder, shape: dict[str, Any]) -> Network:
        users = [tuple(user) if isinstance(user, list) else user for user in shape["users"]]
        return HeterformerNetwork(encoder, self.trained_layers, users, self.user_dim)


class HeterformerNetwork(Backbone):
    def __init__(
        self, encoder: TextEncoder, trained_layers: int | None, users: list[Hashable], dim: int
    ) -> None:
        super().__init__(encoder, trained_layers, biased=False)
        self.row_of = {user: row for row, user in enumerate(users, start=UNKNOWN + 1)}
        if len(self.row_of) < len(users):
            raise ValueError("Two users have the same node_id, so they cannot be told apart.")
        # From 0, so that a user whom training has not reached is known by its items alone.
        self.user_vectors = nn.Embedding(len(users) + 1, dim, padding_idx=UNKNOWN)
        nn.init.zeros_(self.user_vectors.weight)
        self.user_projection = nn.Linear(dim, encoder.dim)
        self._rows: WeakKeyDictionary[Corpus, np.ndarray] = WeakKeyDictionary()

    def shape(self) -> dict[str, Any]:
        return {"users": list(self.row_of)}

    def read_nodes(
        self, corpus: Corpus, nodes: np.ndarray, context: np.ndarray, table: States
    ) -> Tensor:
        is_user = corpus.users[context]
        with_text, (text_rows,) = distinct_rows(np.where(is_user, -1, context))
        users, (user_rows,) = distinct_rows(np.where(is_user, context, -1))
        text_states = table.read(with_text)
        user_states = self._user_states(corpus, users)[:, None].expand(-1, self.upper_depth, -1)
        # A slot's columns are dropped where no centre has a neighbour of its kind.
        contexts = [
            (states, rows[:, (rows >= 0).any(axis=0)])
            for states, rows in [(text_states, text_rows), (user_states, user_rows)]
        ]
        return self.read_in_context(*self._centres(corpus, nodes), *contexts)[0]

    def _centres(self, corpus: Corpus, nodes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Token states and lengths, with each user's vector as its only token."""
        trunk, lengths = corpus.trunk(nodes)
        is_user, starts = corpus.users[nodes], np.cumsum(lengths) - lengths
        starts[is_user] = len(trunk) + np.arange(is_user.sum())
        lengths = np.where(is_user, 1, lengths)
        tokens = torch.cat([trunk, self._user_states(corpus, nodes[is_user])])
        places = upload(runs(starts, lengths), corpus.device)
        return tokens.index_select(0, places), lengths

    def _user_states(self, corpus: Corpus, nodes: np.ndarray) -> Tensor:
        if corpus not in self._rows:
            names = _names(corpus.texts, corpus.node_id)
            self._rows[corpus] = np.array([self.row_of.get(name, UNKNOWN) for name in names])
        rows = upload(self._rows[corpus][nodes], corpus.device)
        return self.user_projection(self.user_vectors(rows)).float()


def _names(texts: list[str], node_id: Tensor | list | None) -> list[Hashable]:
    """What a node is known by in another graph: its id, or else its place among the same texts."""
    if node_id is not None:
        return node_id.tolist() if hasattr(node_id, "tolist") else list(node_id)
    graph = hashlib.sha256(json.dumps(texts).encode()).hexdigest()
    return [(graph, node) for node in range(len(texts))]
