"""GraphFormers and HASH-CODE: settings in, fitted model out."""

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.backbone import Backbone
from hashcode_lib.corpus import Corpus
from hashcode_lib.model import TextGraphModel
from hashcode_lib.objective import HashCodeObjective, LinkObjective
from hashcode_lib.settings import BackboneSettings, HashCodeSettings
from hashcode_lib.training import Trainer, train
from overtone.device import DeviceLike, Hardware
from overtone.evaluation.links import hold_out
from overtone.floors import FrozenText
from overtone.graph import adjacency, checked_edges, distinct_edges, node_texts, without
from overtone.method import Method
from overtone.progress import say
from overtone.text.encoder import TextEncoder, TextMethod

FLOOR_HOPS = 3


class GraphFormers(BackboneSettings):
    """GraphFormers (Yang et al., 2021), trained on in-batch link prediction."""

    def fit(
        self,
        graph: Data,
        *,
        seed: int = 0,
        validation: Tensor | None = None,
        device: DeviceLike = None,
    ) -> TextGraphModel:
        """Train on the graph's text and edges. Labels are never read.

        `validation` [2, edges] decides when to stop, and is kept out of training even if the
        graph holds it. Without it, 5% of the graph's edges serve.
        """
        texts, edges = node_texts(graph), distinct_edges(graph)
        hardware = Hardware.choose(device, self.precision)
        say(f"{type(self).__name__} on {hardware}")
        with hardware.seeded(seed):
            backbone = Backbone(TextEncoder(self, hardware.device), self.trained_layers)
            model = TextGraphModel(self, backbone, hardware)
            if self.steps != 0:
                edges, validation = _split_off(edges, validation, len(texts))
                corpus = model.read(texts, for_training=True)
                objective = self.objective(corpus, adjacency(edges, len(texts)), seed)
                model.training = train(Trainer(objective, edges, self, hardware, seed), validation)
        return model

    def objective(self, corpus: Corpus, links: csr_array, seed: int) -> LinkObjective:
        return LinkObjective(corpus, links, self, seed)

    def floors(self) -> dict[str, Method]:
        frozen = FrozenText(**self.model_dump(include=set(TextMethod.model_fields)))
        shape = {*TextMethod.model_fields, "neighbours", "trained_layers"}
        return {
            "Untrained": GraphFormers(**self.model_dump(include=shape), steps=0),
            "Frozen text": frozen,
            "Frozen text, propagated": frozen.replace(hops=FLOOR_HOPS),
        }


class HashCode(HashCodeSettings, GraphFormers):
    """HASH-CODE (Zhang et al., 2024): GraphFormers with five contrastive losses, Eq. 8."""

    def objective(self, corpus: Corpus, links: csr_array, seed: int) -> LinkObjective:
        return HashCodeObjective(corpus, links, self, seed)


def _split_off(edges: Tensor, validation: Tensor | None, num_nodes: int) -> tuple[Tensor, Tensor]:
    if validation is None:
        return hold_out(edges)
    validation = checked_edges(validation, num_nodes, "validation")
    edges = without(edges, validation, num_nodes)
    if not edges.numel() or validation.shape[1] < 2:
        raise ValueError("Training needs at least 2 validation edges, and 1 more in the graph.")
    # Edges often come sorted, and a block of one node's edges would hold no rivals.
    return edges, validation[:, torch.randperm(validation.shape[1], generator=torch.Generator())]
