"""A graph's texts, and what can be computed from them once and reused."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.network import Network
from overtone.graph import node_texts, user_mask
from overtone.progress import progress_bar
from overtone.text.tokens import CHUNK_TOKENS, Tokens, chunks_by_length, distinct_texts

TRUNK_CACHE_BYTES = 2 * 2**30
# An inductive run reads two graphs: the one without its test nodes, and the whole.
SHARED_TRUNKS = 2


class Corpus:
    """A graph's tokenised texts, and which of its nodes are users.

    With `cached`, the trunk runs once per text if its states fit. A frozen trunk is the same in
    every run on one encoder, so the runs of a sweep share it.
    """

    _shared: ClassVar[dict[object, Tensor]] = {}

    def __init__(self, network: Network, graph: Data, *, cached: bool) -> None:
        self.network, self.texts = network, node_texts(graph)
        self.users = user_mask(graph)
        self.node_id = graph.node_id if "node_id" in graph else None
        distinct, self.text_of = distinct_texts(self.texts)
        self._distinct = network.encoder.tokenize(distinct)
        self.lengths = self._distinct.lengths[self.text_of]
        self.device = network.encoder.device
        self._cache: Tensor | None = None
        size = len(self._distinct.ids) * network.encoder.dim * 4
        if cached and size <= TRUNK_CACHE_BYTES:
            self._cache = self._read_shared(size) if network.trunk_is_frozen else self._read_all()

    @staticmethod
    def forget() -> None:
        """Free the frozen trunk's states that the last runs left for the next."""
        Corpus._shared.clear()

    def tokens(self, nodes: np.ndarray) -> Tokens:
        return self._distinct.take(self.text_of[nodes])

    def trunk(self, nodes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The nodes' token states after the trunk, [tokens, dim], and their lengths."""
        if self._cache is None:
            states = self.network.trunk(self.tokens(nodes))
        else:
            states = self._cache.index_select(0, self._places(self.text_of[nodes]))
        return states, self.lengths[nodes]

    def chunks(self, nodes: np.ndarray) -> list[np.ndarray]:
        return [nodes[chunk] for chunk in chunks_by_length(self.lengths[nodes], self.device)]

    def _places(self, texts: np.ndarray) -> Tensor:
        return torch.as_tensor(self._distinct.locate(texts), device=self.device)

    def _read_shared(self, size: int) -> Tensor:
        shared = Corpus._shared
        key = (
            self.network.encoder.revision,
            self.network.trunk_depth,
            self.device,
            torch.is_autocast_enabled(self.device.type),
            self._distinct.ids.tobytes(),
        )
        if key not in shared:
            while shared and (
                len(shared) >= SHARED_TRUNKS
                or size + sum(states.nbytes for states in shared.values()) > TRUNK_CACHE_BYTES
            ):
                del shared[next(iter(shared))]
        # The one used last goes last.
        shared[key] = shared.pop(key) if key in shared else self._read_all()
        return shared[key]

    @torch.no_grad()
    def _read_all(self) -> Tensor:
        tokens = self._distinct
        cache = torch.empty(len(tokens.ids), self.network.encoder.dim, device=self.device)
        with progress_bar("reading texts", len(tokens.lengths), "text") as bar:
            for texts in chunks_by_length(tokens.lengths, self.device):
                cache.index_copy_(0, self._places(texts), self.network.trunk(tokens.take(texts)))
                bar.update(len(texts))
        return cache


class StateTable:
    """Each distinct text's states at `depth` + 1 levels, encoded when first asked for.

    Rows carry no gradient and go stale as the weights move, until `clear`.
    """

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth
        shape = (int(corpus.text_of.max()) + 1, depth + 1, corpus.network.encoder.dim)
        self._states = torch.empty(shape, device=corpus.device)
        self._filled = np.zeros(len(self._states), bool)
        # A GPU reads a small graph in a few passes, which beats one small pass at every step.
        is_small = corpus.lengths.sum() <= 8 * CHUNK_TOKENS["cuda"]
        self._fill_at_once = corpus.device.type == "cuda" and is_small

    def clear(self) -> None:
        self._filled[:] = False

    def rows(self) -> list[Tensor]:
        """Which texts are filled, and their states. Earlier weights gave those."""
        texts = torch.from_numpy(np.flatnonzero(self._filled))
        return [texts, self._states[texts]]

    def put(self, texts: Tensor, states: Tensor) -> None:
        self._states[texts], self._filled[texts.numpy()] = states.to(self.corpus.device), True

    def fill(self, nodes: np.ndarray) -> None:
        """Encode those texts of `nodes` that are missing, without dropout."""
        text_of = self.corpus.text_of
        texts, first = np.unique(text_of[nodes], return_index=True)
        missing = nodes[first[~self._filled[texts]]]
        if not len(missing):
            return
        network = self.corpus.network
        was_training = network.training
        network.eval()
        with torch.no_grad():
            for chunk in self.corpus.chunks(missing):
                states = network.read_alone(*self.corpus.trunk(chunk), self.depth)
                self._states[text_of[chunk]] = states
        # Autocast would hand the gradient-free bf16 weights cast above to the training step.
        torch.clear_autocast_cache()
        network.train(was_training)
        self._filled[texts] = True

    def read(self, nodes: np.ndarray) -> Tensor:
        """[nodes, depth + 1, dim]"""
        texts = self.corpus.text_of[nodes]
        if not self._filled[texts].all():
            self.fill(np.arange(len(self.corpus.texts)) if self._fill_at_once else nodes)
        return self._states.index_select(0, torch.as_tensor(texts, device=self.corpus.device))


class FreshStates:
    """The exact counterpart of `StateTable`: encoded at every call, with gradients."""

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth

    def clear(self) -> None:
        """Nothing is kept."""

    def rows(self) -> list[Tensor]:
        return []

    def put(self) -> None:
        pass

    def read(self, nodes: np.ndarray) -> Tensor:
        return self.corpus.network.read_alone(*self.corpus.trunk(nodes), self.depth)


States = StateTable | FreshStates


def distinct_rows(*groups: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct nodes of all groups, and each group as rows of that list. −1 stays −1."""
    everything = np.concatenate([group.ravel() for group in groups])
    # Node 0 stands in where no group names any node, so that there is a row to mask.
    nodes = np.unique(everything[everything >= 0]) if (everything >= 0).any() else np.array([0])
    return nodes, [np.where(group < 0, -1, np.searchsorted(nodes, group)) for group in groups]
