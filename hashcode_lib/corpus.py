"""A graph's texts, and their token states after the trunk."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.network import Network
from overtone import disk, processes
from overtone.graph import node_texts, user_mask
from overtone.memory import available_bytes
from overtone.progress import progress_bar, say
from overtone.text.tokens import Tokens, chunks_by_length, distinct_texts, runs
from overtone.transfer import upload

# An inductive run reads two graphs: the one without its test nodes, and the whole.
SHARED_TRUNKS = 2
GPU_SHARE = 0.25


class TrunkCache:
    """Texts' token states after the trunk, end to end in the order that they were first read."""

    def __init__(self, tokens: Tokens, network: Network) -> None:
        self.tokens, self.device = tokens, network.encoder.device
        self.states = disk.scratch((len(tokens.ids), network.encoder.dim), self.device)
        self._starts, self._used = np.full(len(tokens.lengths), -1), 0

    def fill(self, network: Network, texts: np.ndarray) -> None:
        if not len(missing := np.unique(texts[self._starts[texts] < 0])):
            return
        with network.reading(), progress_bar("reading texts", len(missing), "text") as bar:
            for chunk in chunks_by_length(self.tokens.lengths[missing], self.device):
                tokens, start = self.tokens.take(missing[chunk]), self._used
                self.states[start : start + len(tokens.ids)] = network.trunk(tokens)
                self._used += len(tokens.ids)
                self._starts[missing[chunk]] = start + tokens.starts
                bar.update(len(chunk))

    def read(self, network: Network, texts: np.ndarray) -> Tensor:
        self.fill(network, texts)
        places = runs(self._starts[texts], self.tokens.lengths[texts])
        return self.states.index_select(0, upload(places, self.device))


class Corpus:
    """A graph's tokenised texts, and which of its nodes are users.

    With `cached`, the trunk runs once per text if there is room for its states. A frozen trunk is
    the same in every run on one encoder, so the runs of a sweep share it.
    """

    _shared: ClassVar[dict[object, TrunkCache]] = {}

    def __init__(self, network: Network, graph: Data, *, cached: bool) -> None:
        self.network, self.texts = network, node_texts(graph)
        self.users = user_mask(graph)
        self.node_id = graph.node_id if "node_id" in graph else None
        distinct, self.text_of = distinct_texts(self.texts)
        self._distinct = network.encoder.tokenize(distinct)
        self.lengths = self._distinct.lengths[self.text_of]
        self.device = network.encoder.device
        self._size = len(self._distinct.ids) * network.encoder.dim * 4
        self._cache: TrunkCache | None = None
        if cached:
            self._cache = self._shared_cache() if network.trunk_is_frozen else self._new_cache()

    @staticmethod
    def forget() -> None:
        """Free the frozen trunk's states that the last runs left for the next."""
        Corpus._shared.clear()

    def tokens(self, nodes: np.ndarray) -> Tokens:
        return self._distinct.take(self.text_of[nodes])

    def trunk(self, nodes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The nodes' token states after the trunk, [tokens, dim], and their lengths."""
        if self._cache is None:
            return self.network.trunk(self.tokens(nodes)), self.lengths[nodes]
        return self._cache.read(self.network, self.text_of[nodes]), self.lengths[nodes]

    def chunks(self, nodes: np.ndarray) -> list[np.ndarray]:
        return [nodes[chunk] for chunk in chunks_by_length(self.lengths[nodes], self.device)]

    def _shared_cache(self) -> TrunkCache | None:
        shared = Corpus._shared
        key = (
            self.network.encoder.revision,
            self.network.trunk_depth,
            self.device,
            torch.is_autocast_enabled(self.device.type),
            self._distinct.ids.tobytes(),
        )
        while key not in shared and shared:
            held = sum(cache.states.nbytes for cache in shared.values())
            if len(shared) < SHARED_TRUNKS and self._size + held <= disk.MAPPED_ABOVE:
                break
            del shared[next(iter(shared))]
        if cache := shared.pop(key, None) or self._new_cache():
            shared[key] = cache  # The one used last goes last.
        return cache

    def _new_cache(self) -> TrunkCache | None:
        """A small one is filled at once, so that its rounding never depends on earlier runs."""
        if self._size <= disk.MAPPED_ABOVE:
            cache = TrunkCache(self._distinct, self.network)
            if processes.count() == 1:
                cache.fill(self.network, np.arange(len(self._distinct.lengths)))
            return cache
        is_too_large = self.device.type == "cuda" and (
            self._size > GPU_SHARE * available_bytes(self.device)
        )
        if is_too_large or not self.network.trunk_is_frozen:
            return None
        try:
            return TrunkCache(self._distinct, self.network)
        except OSError as error:
            say(f"The frozen layers will run at every use, which is slower. {error}")
            return None


def distinct_rows(*groups: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct nodes of all groups, and each group as rows of that list. −1 stays −1."""
    everything = np.concatenate([group.ravel() for group in groups])
    # Node 0 stands in where no group names any node, so that there is a row to mask.
    nodes = np.unique(everything[everything >= 0]) if (everything >= 0).any() else np.array([0])
    return nodes, [np.where(group < 0, -1, np.searchsorted(nodes, group)) for group in groups]
