"""A graph's texts, and what can be computed from them once and reused."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from hashcode_lib.backbone import Backbone
from overtone.progress import progress_bar
from overtone.text.tokens import CHUNK_TOKENS

TRUNK_CACHE_BYTES = 2 * 2**30


class Corpus:
    """Tokenised texts. The trunk runs once per text where that is exact and its states fit.

    A frozen trunk is the same in every run on one encoder, so the runs of a sweep share it.
    """

    _shared: ClassVar[tuple[object, Tensor] | None] = None

    def __init__(self, backbone: Backbone, texts: list[str], *, for_training: bool) -> None:
        self.backbone, self.texts = backbone, texts
        self.tokens = backbone.encoder.tokenize(texts)
        self.device = backbone.encoder.device
        self._cache: Tensor | None = None
        if len(self.tokens.ids) * backbone.encoder.dim * 4 > TRUNK_CACHE_BYTES:
            return
        if backbone.trunk_is_frozen:
            self._cache = self._read_shared()
        elif not for_training:
            self._cache = self._read_all()

    @staticmethod
    def forget() -> None:
        """Free the frozen trunk's states that the last run left for the next."""
        Corpus._shared = None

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

    def _read_shared(self) -> Tensor:
        key = (
            self.backbone.encoder.revision,
            self.backbone.trunk_depth,
            self.device,
            torch.is_autocast_enabled(self.device.type),
            self.tokens.ids.tobytes(),
        )
        if Corpus._shared is None or Corpus._shared[0] != key:
            Corpus.forget()
            Corpus._shared = (key, self._read_all())
        return Corpus._shared[1]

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
        # A GPU reads a small graph in a few passes, which beats one small pass at every step.
        is_small = len(corpus.tokens.ids) <= 8 * CHUNK_TOKENS["cuda"]
        self._fill_at_once = corpus.device.type == "cuda" and is_small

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
                self._states[chunk] = backbone.read_alone(*self.corpus.trunk(chunk), self.depth)
        # Autocast would hand the gradient-free bf16 weights cast above to the training step.
        torch.clear_autocast_cache()
        backbone.train(was_training)
        self._filled[missing] = True

    def read(self, nodes: np.ndarray) -> Tensor:
        """[nodes, depth + 1, dim] for distinct `nodes`."""
        if not self._filled[nodes].all():
            self.fill(np.arange(len(self._filled)) if self._fill_at_once else nodes)
        return self._states.index_select(0, torch.as_tensor(nodes, device=self.corpus.device))


class FreshStates:
    """The exact counterpart of `StateTable`: encoded at every call, with gradients."""

    def __init__(self, corpus: Corpus, depth: int) -> None:
        self.corpus, self.depth = corpus, depth

    def clear(self) -> None:
        """Nothing is kept."""

    def read(self, nodes: np.ndarray) -> Tensor:
        return self.corpus.backbone.read_alone(*self.corpus.trunk(nodes), self.depth)


def distinct_rows(*groups: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct nodes of all groups, and each group as rows of that list. −1 stays −1."""
    everything = np.concatenate([group.ravel() for group in groups])
    # Node 0 stands in where no group names any node, so that there is a row to mask.
    nodes = np.unique(everything[everything >= 0]) if (everything >= 0).any() else np.array([0])
    return nodes, [np.where(group < 0, -1, np.searchsorted(nodes, group)) for group in groups]
