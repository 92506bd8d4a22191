"""A fitted GraphFormers or HASH-CODE model."""

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.backbone import Backbone
from hashcode_lib.corpus import Corpus, StateTable
from hashcode_lib.embedding import embed_nodes
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.settings import BackboneSettings
from overtone.device import Hardware
from overtone.graph import adjacency, distinct_edges, node_texts
from overtone.method import Training


class TextGraphModel:
    def __init__(self, method: BackboneSettings, backbone: Backbone, hardware: Hardware) -> None:
        self.method, self.hardware = method, hardware
        self.backbone = backbone.to(hardware.device)
        self.training = Training()
        self._corpus: Corpus | None = None

    def embed(self, graph: Data) -> Tensor:
        """Unit vectors, float32 on the CPU, [num_nodes, dim]. Dot products rank links.

        Any graph with text will do, whether or not its nodes were seen in training.
        """
        texts = node_texts(graph)
        links = adjacency(distinct_edges(graph), len(texts))
        table = StateTable(self.read(texts), self.backbone.nested_depth - 1)
        sampler = NeighbourSampler(links, self.method.neighbours)
        with self.hardware.autocast():
            return embed_nodes(table, sampler, np.arange(len(texts)))

    def read(self, texts: list[str], *, for_training: bool = False) -> Corpus:
        """The corpus of `texts`. A frozen trunk's states are kept from one call to the next."""
        if self._corpus is not None and self._corpus.texts == texts:
            return self._corpus
        self._corpus, frozen = None, self.backbone.trunk_is_frozen
        with self.hardware.autocast():
            corpus = Corpus(self.backbone, texts, cache_trunk=frozen or not for_training)
        if frozen:
            self._corpus = corpus
        return corpus

    def __repr__(self) -> str:
        return f"<{self.method} after {self.training.steps} steps, on {self.hardware}>"
