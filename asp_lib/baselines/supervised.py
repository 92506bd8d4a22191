"""The baselines that learn from labels: MLP, GCN, GAT, SGC and APPNP."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, elu
from torch_geometric.data import Data
from torch_geometric.nn import GATConv
from torch_geometric.utils import add_self_loops

from asp_lib.inputs import Inputs
from asp_lib.layers import (
    Features,
    GraphConvolution,
    Linear,
    PageRankPropagation,
    dense_dropout,
    dropout,
)
from asp_lib.method import FeatureModel, NetworkMethod
from asp_lib.training import Network, Rate
from overtone.device import DeviceLike, Precision
from overtone.evaluation.labels import Labels, training_labels
from overtone.method import Space, Watch


class Supervised(NetworkMethod):
    """Trains on a split's training labels, and keeps the epoch that is best on its validation."""

    supervised: ClassVar[bool] = True
    space: ClassVar[Space] = {
        "learning_rate": [0.01, 0.05],
        "weight_decay": [5e-6, 5e-5, 5e-4],
        "dropout": [0.2, 0.5],
    }

    precision: Precision = "fp32"  # These layers are too narrow to gain from bf16.
    width: PositiveInt = 64
    patience: PositiveInt | None = 100
    learning_rate: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 5e-4
    dropout: Rate = 0.5

    def fit(
        self,
        graph: Data,
        *,
        seed: int = 0,
        device: DeviceLike = None,
        watch: Watch | None = None,
        checkpoints: str | Path | None = None,
        split: int | None = None,
    ) -> FeatureModel:
        """`split` picks a column of the masks, if they have several. `embed` gives class logits."""
        labels = training_labels(graph, split)
        build, held = partial(self.classifier, labels=labels), torch.cat([labels.y, labels.train])
        return self._fit(graph, seed, device, watch, checkpoints, build, held)

    def blank(self, inputs: Inputs, shape: dict[str, Any]) -> Network:
        last_class, node = torch.tensor([shape["classes"] - 1]), torch.tensor([0])
        return self.classifier(inputs, Labels(last_class, node, node))

    def classifier(self, inputs: Inputs, labels: Labels) -> "Classifier":
        raise NotImplementedError


S = TypeVar("S", bound=Supervised)


class Classifier(Network[S]):
    def __init__(self, settings: S, inputs: Inputs, labels: Labels) -> None:
        super().__init__(settings)
        self.labels = labels.to(inputs.dense.device)
        self.build(inputs.num_features, labels.classes)

    def build(self, features: int, classes: int) -> None:
        raise NotImplementedError

    def shape(self) -> dict[str, Any]:
        return {"classes": self.labels.classes}

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        nodes = self.labels.train
        return {"loss": cross_entropy(self(inputs)[nodes], self.labels.y[nodes])}

    @torch.no_grad()
    def validate(self, inputs: Inputs) -> dict[str, float]:
        nodes = self.labels.validation
        logits, y = self.eval()(inputs)[nodes], self.labels.y[nodes]
        accuracy = (logits.argmax(dim=1) == y).float().mean()
        return {"validation": float(accuracy), "validation_loss": float(cross_entropy(logits, y))}

    def dropped_input(self, inputs: Inputs) -> Features:
        return dropout(inputs.x, self.settings.dropout, self.training)

    def dropped(self, h: Tensor) -> Tensor:
        return dense_dropout(h, self.settings.dropout, self.training)


class MLP(Supervised):
    """Two layers that ignore the edges."""

    def classifier(self, inputs: Inputs, labels: Labels) -> Classifier:
        return _MLP(self, inputs, labels)


class _MLP(Classifier[S]):
    def build(self, features: int, classes: int) -> None:
        self.first = Linear(features, self.settings.width)
        self.second = Linear(self.settings.width, classes)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.second(self.dropped(self.first(self.dropped_input(inputs)).relu()))


class APPNP(Supervised):
    """Gasteiger et al., 2019: an MLP's logits, propagated by personalised PageRank."""

    space: ClassVar[Space] = Supervised.space | {"restart": [0.1, 0.2, 0.5, 0.9]}

    hops: PositiveInt = 10
    restart: Rate = 0.1

    def classifier(self, inputs: Inputs, labels: Labels) -> Classifier:
        return _APPNP(self, inputs, labels)


class _APPNP(_MLP[APPNP]):
    def build(self, features: int, classes: int) -> None:
        super().build(features, classes)
        self.propagation = PageRankPropagation(self.settings.hops, self.settings.restart)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.propagation(super().forward(inputs), inputs.graph.matrix())


class GCN(Supervised):
    """Kipf and Welling, 2017."""

    def classifier(self, inputs: Inputs, labels: Labels) -> Classifier:
        return _GCN(self, inputs, labels)


class _GCN(Classifier[GCN]):
    def build(self, features: int, classes: int) -> None:
        self.first = GraphConvolution(features, self.settings.width)
        self.second = GraphConvolution(self.settings.width, classes)

    def forward(self, inputs: Inputs) -> Tensor:
        graph = inputs.graph.matrix()
        return self.second(
            self.dropped(self.first(self.dropped_input(inputs), graph).relu()), graph
        )


class SGC(Supervised):
    """Wu et al., 2019: logistic regression on features propagated `hops` times."""

    space: ClassVar[Space] = {
        "learning_rate": [0.05, 0.2],
        "weight_decay": [5e-6, 2e-5, 5e-5, 5e-4],
        "hops": [1, 2],
    }

    hops: NonNegativeInt = 2
    learning_rate: PositiveFloat = 0.2
    weight_decay: NonNegativeFloat = 2e-5
    dropout: Rate = 0.0

    def classifier(self, inputs: Inputs, labels: Labels) -> Classifier:
        return _SGC(self, inputs, labels)


class _SGC(Classifier[SGC]):
    def build(self, features: int, classes: int) -> None:
        self.weights = Linear(features, classes, bias=False)
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, inputs: Inputs) -> Tensor:
        logits = self.weights(self.dropped_input(inputs))
        return inputs.graph.matrix().power(self.settings.hops, logits) + self.bias


class GAT(Supervised):
    """Veličković et al., 2018. `width` is that of one head."""

    width: PositiveInt = 8
    heads: PositiveInt = 8
    output_heads: PositiveInt = 1
    learning_rate: PositiveFloat = 0.005
    dropout: Rate = 0.6

    def classifier(self, inputs: Inputs, labels: Labels) -> Classifier:
        return _GAT(self, inputs, labels)


class _GAT(Classifier[GAT]):
    def build(self, features: int, classes: int) -> None:
        settings, hidden = self.settings, self.settings.width * self.settings.heads
        options = {"dropout": settings.dropout, "add_self_loops": False}
        # GATConv takes only dense features, so its linear map moves in front of it.
        self.weights = Linear.glorot(features, hidden)
        self.first = GATConv(hidden, settings.width, settings.heads, **options)
        self.first.lin = nn.Identity()
        self.second = GATConv(hidden, classes, settings.output_heads, concat=False, **options)

    def forward(self, inputs: Inputs) -> Tensor:
        edges, _ = add_self_loops(inputs.edges, num_nodes=inputs.num_nodes)
        hidden = elu(self.first(self.weights(self.dropped_input(inputs)), edges))
        return self.second(self.dropped(hidden), edges)
