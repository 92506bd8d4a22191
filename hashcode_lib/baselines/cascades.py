"""Methods that read each text to its end, and only then look at the graph, or never."""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from hashcode_lib.baselines.aggregators import Gat, Sage, StandIn
from hashcode_lib.corpus import Corpus, distinct_rows
from hashcode_lib.method import LinkMethod
from hashcode_lib.network import Network
from hashcode_lib.states import States
from overtone.method import Space
from overtone.text.encoder import TextEncoder
from overtone.text.packing import Packing
from overtone.transfer import upload


class Cascade(Network):
    """`weighted` pools as Twin-BERT does: h = Σ_t softmax_t(w·h_t)·h_t, from w = 0."""

    def __init__(
        self,
        encoder: TextEncoder,
        trained_layers: int | None,
        aggregator: Sage | Gat | StandIn,
        *,
        weighted: bool,
    ) -> None:
        super().__init__(encoder, trained_layers)
        self.aggregator, self.dim = aggregator, aggregator.dim
        self.token_weights = nn.Parameter(torch.zeros(encoder.dim)) if weighted else None

    def read_nodes(
        self, corpus: Corpus, nodes: np.ndarray, context: np.ndarray, table: States
    ) -> Tensor:
        needed, (rows,) = distinct_rows(context)
        neighbours = table.read(needed)[:, -1]
        if torch.is_grad_enabled():
            centres = self.read_alone(*corpus.trunk(nodes), self.upper_depth)[:, -1]
        else:  # Outside training the table is fresh, so one pass serves a node in both roles.
            centres = table.read(nodes)[:, -1]
        return self.aggregator(centres, neighbours, upload(rows, corpus.device))

    def readers(self, corpus: Corpus) -> np.ndarray | None:
        return corpus.users if isinstance(self.aggregator, StandIn) else None

    def pool(self, packing: Packing, hidden: Tensor) -> Tensor:
        if self.token_weights is None:
            return super().pool(packing, hidden)
        return packing.pool_by_score(hidden, hidden @ self.token_weights)


class CascadeMethod(LinkMethod):
    space: ClassVar[Space] = {"learning_rate": [2e-5, 1e-4, 5e-4]}
    weighted_pooling: ClassVar[bool] = False

    def network(self, encoder: TextEncoder, graph: Data) -> Network:
        aggregator = self.aggregator(encoder.dim)
        return Cascade(encoder, self.trained_layers, aggregator, weighted=self.weighted_pooling)

    def aggregator(self, dim: int) -> Sage | Gat | StandIn:
        raise NotImplementedError


class FrozenCascadeMethod(CascadeMethod):
    """A plain graph network, whose node features are the frozen encoder's vectors."""

    space: ClassVar[Space] = {"graph_learning_rate": [3e-4, 1e-3, 2e-3, 5e-3]}

    trained_layers: Literal[0] = 0

    @classmethod
    def untuned_settings(cls, name: str) -> dict[str, Any]:
        return super().untuned_settings(name) | {"trained_layers": 0, "dropout": False}


class MeanSAGE(FrozenCascadeMethod):
    """GraphSAGE with the mean aggregator (Hamilton et al., 2017)."""

    def aggregator(self, dim: int) -> Sage:
        return Sage(dim, "mean", projected=False)


class GAT(FrozenCascadeMethod):
    """A graph attention layer (Veličković et al., 2018)."""

    def aggregator(self, dim: int) -> Gat:
        return Gat(dim)


class TwinBERT(CascadeMethod):
    """Two towers with shared weights and no graph (Lu et al., 2020)."""

    weighted_pooling: ClassVar[bool] = True

    def aggregator(self, dim: int) -> StandIn:
        return StandIn(dim)


class BERTMeanSAGE(CascadeMethod):
    """GraphSAGE's mean over a fine-tuned encoder."""

    def aggregator(self, dim: int) -> Sage:
        return Sage(dim, "mean", projected=True)


class BERTMaxSAGE(CascadeMethod):
    """GraphSAGE's maximum over a fine-tuned encoder."""

    def aggregator(self, dim: int) -> Sage:
        return Sage(dim, "max", projected=True)


class BERTGAT(CascadeMethod):
    """A graph attention layer over a fine-tuned encoder."""

    def aggregator(self, dim: int) -> Gat:
        return Gat(dim)


class TextGNN(CascadeMethod):
    """Twin-BERT's vector, joined to a graph attention layer's (Zhu et al., 2021)."""

    weighted_pooling: ClassVar[bool] = True

    def aggregator(self, dim: int) -> Gat:
        return Gat(dim, centre="beside")


class AdsGNN(CascadeMethod):
    """The node-level AdsGNN (Li et al., 2021): graph attention around the centre's own vector."""

    def aggregator(self, dim: int) -> Gat:
        return Gat(dim, centre="inside")
