"""Fitted models on text."""

from pathlib import Path

import numpy as np
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.corpus import Corpus
from hashcode_lib.embedding import embed_nodes
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.network import Network
from hashcode_lib.settings import BackboneSettings
from overtone.device import Hardware
from overtone.graph import adjacency, distinct_edges
from overtone.method import Training
from overtone.saved import Saved, write_model


class FittedModel:
    def __init__(self, method: BackboneSettings, network: Network, hardware: Hardware) -> None:
        self.method, self.network, self.hardware = method, network, hardware
        self.training = Training()

    def save(self, folder: str | Path) -> Path:
        """Write the model, with its encoder, to a folder that its method's `load` reads."""
        network, encoder = self.network, self.network.encoder
        own = {k: v for k, v in network.state_dict().items() if not k.startswith("encoder.")}
        saved = Saved(self.method, own, network.shape(), self.training)
        return write_model(folder, saved, encoder.model, encoder.tokenizer)

    def read(self, graph: Data, *, for_training: bool) -> Corpus:
        with self.hardware.autocast():
            is_exact = self.network.trunk_is_frozen or not for_training
            return Corpus(self.network, graph, cached=is_exact)

    def _prepare(self, graph: Data) -> tuple[Corpus, NeighbourSampler]:
        edges, corpus = distinct_edges(graph), self.read(graph, for_training=False)
        links, readers = adjacency(edges, len(corpus.texts)), self.network.readers(corpus)
        return corpus, NeighbourSampler(links, self.method.neighbours, readers)

    def _embed(self, graph: Data, out: str | Path | None = None) -> Tensor:
        corpus, sampler = self._prepare(graph)
        with self.hardware.autocast():
            return embed_nodes(corpus, sampler, np.arange(len(corpus.texts)), out=out)

    def __repr__(self) -> str:
        return f"<{self.method} after {self.training.steps} steps, on {self.hardware}>"


class TextGraphModel(FittedModel):
    def embed(self, graph: Data, *, out: str | Path | None = None) -> Tensor:
        """Unit vectors, float32 on the CPU, [num_nodes, dim]. Dot products rank links.

        Any graph with text will do, whether or not its nodes were seen in training. With
        `out`, the rows are streamed to that .npy file, which the result maps.
        """
        return self._embed(graph, out)
