"""The states that a node offers as a neighbour: from a table, or encoded afresh."""

import numpy as np
import torch
from torch import Tensor

from hashcode_lib.corpus import Corpus
from overtone import disk, processes
from overtone.text.tokens import CHUNK_TOKENS
from overtone.transfer import upload


class FreshStates:
    """States at `depth` + 1 levels, encoded at every call, with gradients."""

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth

    def clear(self) -> None:
        """Nothing is kept."""

    def fill(self, nodes: np.ndarray) -> None:
        pass

    def rows(self) -> list[Tensor]:
        return []

    def put(self) -> None:
        pass

    def read(self, nodes: np.ndarray) -> Tensor:
        """[nodes, depth + 1, dim]"""
        return _encode(self.corpus, nodes, self.depth)


class StateTable:
    """The same for each distinct text, encoded when first asked for.

    Rows carry no gradient and go stale as the weights move, until `clear`. Processes fill their
    tables together.
    """

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth
        shape = (int(corpus.text_of.max()) + 1, depth + 1, corpus.network.encoder.dim)
        self._states = disk.scratch(shape, corpus.device)
        # Rows are handed out in turn, so that a large table touches only what it uses.
        self._row_of, self._used = np.full(len(self._states), -1), 0
        # A GPU reads a small graph in a few passes, which beats one small pass at every step.
        is_small = corpus.lengths.sum() <= 8 * CHUNK_TOKENS["cuda"]
        self._fill_at_once = corpus.device.type == "cuda" and is_small

    def clear(self) -> None:
        self._row_of[:], self._used = -1, 0

    def rows(self) -> list[Tensor]:
        """Which texts are filled, and their states. Earlier weights gave those."""
        texts = np.flatnonzero(self._row_of >= 0)
        return [torch.from_numpy(texts[self._row_of[texts].argsort()]), self._states[: self._used]]

    def put(self, texts: Tensor | np.ndarray, states: Tensor) -> None:
        rows = self._row_of[texts := np.asarray(texts)]
        new = int((rows < 0).sum())
        rows[rows < 0] = self._used + np.arange(new)
        self._states.index_copy_(0, upload(rows, self.corpus.device), states.to(self._states))
        self._row_of[texts], self._used = rows, self._used + new

    def fill(self, nodes: np.ndarray) -> None:
        """Encode those texts of `nodes` that are missing, without dropout."""
        corpus = self.corpus
        if not processes.anywhere(self._row_of[corpus.text_of[nodes]] < 0).any():
            return
        nodes = np.arange(len(corpus.texts)) if self._fill_at_once else nodes
        texts, first = np.unique(corpus.text_of[nodes], return_index=True)
        missing = nodes[first[processes.anywhere(self._row_of[texts] < 0)]]
        with corpus.network.reading():
            for chunk in corpus.chunks(missing):
                self.put(corpus.text_of[chunk], _encode(corpus, chunk, self.depth))

    def read(self, nodes: np.ndarray) -> Tensor:
        self.fill(nodes)
        rows = self._row_of[self.corpus.text_of[nodes]]
        return self._states.index_select(0, upload(rows, self.corpus.device))


States = StateTable | FreshStates


def _encode(corpus: Corpus, nodes: np.ndarray, depth: int) -> Tensor:
    read = corpus.network.read_alone
    return processes.together(nodes, lambda own: read(*corpus.trunk(own), depth))
