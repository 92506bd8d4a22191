"""ASP: attribute and structure preserving graph contrastive learning (Chen and Kou, 2023)."""

import math
from typing import ClassVar, Literal, Self

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor
from torch_geometric.data import Data

from asp_lib.inputs import Inputs
from asp_lib.layers import Linear, dropout
from asp_lib.losses import contrast_views
from asp_lib.method import Contrastive
from asp_lib.training import Network, Rate
from overtone.graph import checked_features
from overtone.homophily import feature_homophily
from overtone.infonce import RivalSums, Temperature
from overtone.knn import Metric, knn_edges
from overtone.method import Space
from overtone.progress import say
from overtone.propagation import Propagation
from overtone.sparse import SparseMatrix

HOMOPHILOUS_FROM = 0.25
# Each loss and its two views: Eq. 9, Eq. 11 and Eq. 12.
CONTRASTS = {
    "attribute": ("original", "attribute"),
    "structure": ("original'", "global"),
    "cross": ("original", "original'"),
}


class ASP(Contrastive):
    """Contrasts a graph's original view with its attribute view and its global-structure view."""

    # The paper's grid, less its most extreme learning rates and its narrowest width.
    space: ClassVar[Space] = {
        "learning_rate": [1e-3, 1e-2],
        "k": [20, 30, 40, 50, 60, 70],
        "global_hops": [10, 20, 30],
        "width": [32, 64, 128, 256],
        "metric": ["cosine", "jaccard"],
    }

    k: PositiveInt = 70
    """Neighbours in the kNN graph."""
    metric: Metric = "cosine"
    hops: NonNegativeInt | None = None
    """p, the hops of the original view. None is 2 if the graph looks homophilous, else 0."""
    global_hops: PositiveInt = 10
    """l, the hops of the global-structure view."""
    global_graph: Literal["original", "knn"] | None = None
    """Where those l hops go. None is the original graph if it looks homophilous."""
    attribute_weight: NonNegativeFloat = 1.0
    """0 removes the attribute module."""
    structure_weight: NonNegativeFloat = 1.0
    """λ₁. 0 removes the structure module."""
    cross_weight: NonNegativeFloat = 0.6
    """λ₂."""
    temperature: Temperature = 1.2
    dropout: Rate = 0.6
    edge_drop: Rate = 0.1
    knn_edge_drop: Rate = 0.2
    weight_decay: NonNegativeFloat = 1e-4

    @model_validator(mode="after")
    def _has_a_module(self) -> Self:
        if not self.attribute_weight and not self.structure_weight:
            raise ValueError("ASP needs a module: attribute_weight or structure_weight above 0.")
        return self

    def space_for(self, graph: Data) -> Space:
        has_zeros = "x" in graph and _has_zeros(checked_features(graph))
        return self.space if has_zeros else self.space | {"metric": ["cosine"]}

    def memory(self, nodes: int, features: int) -> dict[str, float]:
        return {
            "Lower width": 4 * self.width * (20 * nodes + 12 * features),
            "Lower k": 80 * nodes * min(self.k, nodes),
        }

    def network(self, inputs: Inputs) -> "ASPNetwork":
        return ASPNetwork(self.decided(inputs), inputs.num_features)

    def decided(self, inputs: Inputs) -> "ASP":
        """The settings with p and the global graph filled in. The paper uses labels for that."""
        if self.hops is not None and self.global_graph is not None:
            return self
        sign = feature_homophily(inputs.dense, inputs.edges)
        # Where the features give no sign, the edges are all there is to go by.
        is_homophilous = math.isnan(sign) or sign >= HOMOPHILOUS_FROM
        decided = self.replace(
            hops=(2 if is_homophilous else 0) if self.hops is None else self.hops,
            global_graph=self.global_graph or ("original" if is_homophilous else "knn"),
        )
        say(
            f"The graph looks {'homo' if is_homophilous else 'hetero'}philous (feature homophily "
            f"{sign:.2f}): hops={decided.hops}, global_graph={decided.global_graph!r}."
        )
        return decided


def attribute_graph(inputs: Inputs, k: int, metric: Metric) -> Propagation:
    """The kNN graph of Eqs. 5 and 6. Messages go from each node to its k nearest."""
    if metric == "jaccard" and not _has_zeros(inputs.dense):
        raise ValueError(
            "Jaccard distance compares which features are non-zero, and nearly all of these are. "
            "Use metric='cosine'."
        )
    return Propagation(knn_edges(inputs.dense, k, metric), inputs.num_nodes)


def _has_zeros(x: Tensor) -> bool:
    return bool(x.count_nonzero() < 0.95 * x.numel())


class ASPNetwork(Network[ASP]):
    def __init__(self, settings: ASP, num_features: int) -> None:
        super().__init__(settings)
        self.attribute_map = Linear(num_features, settings.width)  # Θa
        self.original_map = Linear(num_features, settings.width)  # Θ'o
        self.global_map = Linear(num_features, settings.width)  # Θs
        self.rivals: RivalSums = RivalSums(settings.temperature, settings.infonce)

    def views(self, inputs: Inputs) -> dict[str, Tensor]:
        """Ho and Ha of Eq. 8, and H'o and Hs of Eq. 10, for the modules that are on."""
        settings, views = self.settings, {}
        graph = inputs.graph.matrix(settings.edge_drop * self.training)
        if settings.attribute_weight or settings.global_graph == "knn":
            neighbours = inputs.derived(attribute_graph, settings.k, settings.metric)
            knn = neighbours.matrix(settings.knn_edge_drop * self.training)

        def sgc(weights: Linear, matrix: SparseMatrix, hops: int | None) -> Tensor:
            """Eq. 7: SᵖXΘ."""
            x = dropout(inputs.x, settings.dropout, self.training)
            return matrix.power(hops or 0, weights(x))

        if settings.attribute_weight:
            views["original"] = sgc(self.attribute_map, graph, settings.hops)
            views["attribute"] = views["original"] + sgc(self.attribute_map, knn, 1)
        if settings.structure_weight:
            far = knn if settings.global_graph == "knn" else graph
            views["original'"] = sgc(self.original_map, graph, settings.hops)
            views["global"] = sgc(self.global_map, far, settings.global_hops)
        return views

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        """Eq. 13: L = L_attr + λ₁·L_str + λ₂·L_cross."""
        views = self.views(inputs)
        weights = {name: getattr(self.settings, f"{name}_weight") for name in CONTRASTS}
        used = {n: pair for n, pair in CONTRASTS.items() if weights[n] and {*pair} <= views.keys()}
        values = contrast_views(views, list(used.values()), self.rivals, both_intra=True)
        parts = dict(zip(used, values, strict=True))
        total = torch.stack([weights[name] * part for name, part in parts.items()]).sum()
        return {"loss": total, **parts}

    def forward(self, inputs: Inputs) -> Tensor:
        """Ha + H'o + Hs."""
        first, *others = (view for name, view in self.views(inputs).items() if name != "original")
        return sum(others, first)
