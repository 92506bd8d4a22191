"""A graph's texts, and what can be computed from them once and reused."""

import numpy as np
import torch
from torch import Tensor

from hashcode_lib.backbone import Backbone
from overtone.progress import progress_bar

TRUNK_CACHE_BYTES = 2 * 2**30


class Corpus:
    """Tokenised texts. With `cache_trunk` the trunk runs once per text, if its states fit.

    The cache is right only while the trunk's weights stay as they are.
    """

    def __init__(self, backbone: Backbone, texts: list[str], *, cache_trunk: bool) -> None:
        self.backbone, self.texts = backbone, texts
        self.tokens = backbone.encoder.tokenize(texts)
        self.device = backbone.encoder.device
        fits = len(self.tokens.ids) * backbone.encoder.dim * 4 <= TRUNK_CACHE_BYTES
        self._cache = self._read_all() if cache_trunk and fits else None

    def trunk(self, nodes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """The nodes' token states after the trunk, [tokens, dim], and their lengths."""
        if self._cache is None:
            states = self.backbone.trunk(self.tokens.take(nodes))
        else:
            states = self._cache.index_select(0, self._places(nodes))
        return states, self.tokens.lengths[nodes]

    def chunks(self, nodes: np.ndarray) -> list[np.ndarray]:
        return self.tokens.chunks(nodes, self.device)

    def _places(self, nodes: np.ndarray) -> Tensor:
        return torch.as_tensor(self.tokens.locate(nodes), device=self.device)

    @torch.no_grad()
    def _read_all(self) -> Tensor:
        cache = torch.empty(len(self.tokens.ids), self.backbone.encoder.dim, device=self.device)
        with progress_bar("reading texts", len(self.texts), "text") as bar:
            for nodes in self.chunks(np.arange(len(self.texts))):
                states = self.backbone.trunk(self.tokens.take(nodes))
                cache.index_copy_(0, self._places(nodes), states)
                bar.update(len(nodes))
        return cache


class StateTable:
    """Each node's text-only states at `depth` + 1 levels, encoded when first asked for.

    Rows carry no gradient and go stale as the weights move, until `clear`.
    """

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth
        shape = (len(corpus.texts), depth + 1, corpus.backbone.encoder.dim)
        self._states = torch.empty(shape, device=corpus.device)
        self._filled = np.zeros(len(corpus.texts), bool)

    def clear(self) -> None:
        self._filled[:] = False

    def fill(self, nodes: np.ndarray) -> None:
        """Encode those of the distinct `nodes` that are missing, without dropout."""
        missing = nodes[~self._filled[nodes]]
        if not len(missing):
            return
        backbone = self.corpus.backbone
        was_training = backbone.training
        backbone.eval()
        with torch.no_grad():
            for chunk in self.corpus.chunks(missing):
                self._states[chunk] = backbone.read_alone(*self.corpus.trunk(chunk), self.depth)[0]
        # Autocast would hand the gradient-free bf16 weights cast above to the training step.
        torch.clear_autocast_cache()
        backbone.train(was_training)
        self._filled[missing] = True

    def read(self, nodes: np.ndarray) -> Tensor:
        """[nodes, depth + 1, dim] for distinct `nodes`."""
        self.fill(nodes)
        return self._states.index_select(0, torch.as_tensor(nodes, device=self.corpus.device))


class FreshStates:
    """The exact counterpart of `StateTable`: encoded at every call, with gradients."""

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth

    def read(self, nodes: np.ndarray) -> Tensor:
        return self.corpus.backbone.read_alone(*self.corpus.trunk(nodes), self.depth)[0]


def distinct_rows(*groups: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct nodes of all groups, and each group as rows of that list. −1 stays −1."""
    everything = np.concatenate([group.ravel() for group in groups])
    # Node 0 stands in where no group names any node, so that there is a row to mask.
    nodes = np.unique(everything[everything >= 0]) if (everything >= 0).any() else np.array([0])
    return nodes, [np.where(group < 0, -1, np.searchsorted(nodes, group)) for group in groups]
