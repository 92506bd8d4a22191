"""A fitted GraphFormers or HASH-CODE model."""

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.backbone import Backbone
from hashcode_lib.corpus import Corpus
from hashcode_lib.embedding import embed_nodes
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.settings import BackboneSettings
from overtone.device import Hardware
from overtone.graph import adjacency, distinct_edges, node_texts
from overtone.method import Training


class TextGraphModel:
    def __init__(self, method: BackboneSettings, backbone: Backbone, hardware: Hardware) -> None:
        self.method, self.backbone, self.hardware = method, backbone, hardware
        self.training = Training()

    def embed(self, graph: Data) -> Tensor:
        """Unit vectors, float32 on the CPU, [num_nodes, dim]. Dot products rank links.

        Any graph with text will do, whether or not its nodes were seen in training.
        """
        texts = node_texts(graph)
        links = adjacency(distinct_edges(graph), len(texts))
        corpus = self.read(texts, for_training=False)
        sampler = NeighbourSampler(links, self.method.neighbours)
        with self.hardware.autocast():
            return embed_nodes(corpus, sampler, np.arange(len(texts)))

    def read(self, texts: list[str], *, for_training: bool) -> Corpus:
        with self.hardware.autocast():
            return Corpus(self.backbone, texts, for_training=for_training)

    def __repr__(self) -> str:
        return f"<{self.method} after {self.training.steps} steps, on {self.hardware}>"
