"""ASP: attribute and structure preserving graph contrastive learning (Chen and Kou, 2023)."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor
from torch_geometric.data import Data

from asp_lib.inputs import Inputs
from asp_lib.layers import Linear, dropout
from asp_lib.losses import contrast_views
from asp_lib.method import Contrastive
from asp_lib.propagated import Propagated
from asp_lib.training import Network, Rate
from overtone.disk import Block, row_blocks
from overtone.graph import checked_features
from overtone.homophily import feature_homophily
from overtone.infonce import RivalSums, Temperature
from overtone.knn import Metric, Search, knn_edges
from overtone.method import Space
from overtone.progress import say
from overtone.propagation import Propagation
from overtone.sparse import SparseMatrix

HOMOPHILOUS_FROM = 0.25
WHOLE_GRAPH_UP_TO, BATCH_SIZE = 50_000, 4096
# Each loss and its two views: Eq. 9, Eq. 11 and Eq. 12.
CONTRASTS = {
    "attribute": ("original", "attribute"),
    "structure": ("original'", "global"),
    "cross": ("original", "original'"),
}
# Eq. 7 with the given Θ, along one of `ASP.paths`.
SGC = Callable[[Linear, str], Tensor]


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
    search: Search = "auto"
    """For the kNN graph: exact, approximate, or exact wherever that is affordable."""
    batch_size: Annotated[int, Field(ge=2)] | Literal["auto"] | None = "auto"
    """Nodes a step in the mini-batch variant. None is the paper's ASP. "auto" goes by size."""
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
        batch = self.batch_for(nodes)
        return {
            "Lower width": 4 * self.width * (nodes + 19 * (batch or nodes) + 12 * features),
            "Lower k": (40 if batch else 80) * nodes * min(self.k, nodes),
            "Keep fewer features": 12 * nodes * features * bool(batch),
        }

    def batch_for(self, nodes: int) -> int | None:
        """The nodes of a step in the mini-batch variant, or None for the paper's ASP."""
        if self.batch_size == "auto":
            return BATCH_SIZE if nodes > WHOLE_GRAPH_UP_TO else None
        return self.batch_size and min(self.batch_size, nodes)

    @property
    def knn_settings(self) -> tuple[int, Metric, Search]:
        return self.k, self.metric, self.search

    def paths(
        self, graph: SparseMatrix, knn: Callable[[], SparseMatrix]
    ) -> dict[str, tuple[SparseMatrix, int]]:
        """The S and p of each SᵖX that the views need."""
        paths = {"near": (graph, self.hops or 0)}
        if self.attribute_weight or self.global_graph == "knn":
            paths["knn"] = (knn(), 1)
        if self.structure_weight:
            far = paths["knn"][0] if self.global_graph == "knn" else graph
            paths["far"] = (far, self.global_hops)
        return paths

    def network(self, inputs: Inputs) -> "ASPNetwork":
        if batch := self.batch_for(inputs.num_nodes):
            say(f"This is ASP's mini-batch variant: {batch:,} nodes a step, and no edge dropping.")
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


def attribute_graph(inputs: Inputs, k: int, metric: Metric, search: Search) -> Propagation:
    """The kNN graph of Eqs. 5 and 6. Messages go from each node to its k nearest."""
    if metric == "jaccard" and not _has_zeros(inputs.dense):
        raise ValueError(
            "Jaccard distance compares which features are non-zero, and nearly all of these are. "
            "Use metric='cosine'."
        )
    return Propagation(knn_edges(inputs.dense, k, metric, search), inputs.num_nodes)


def _has_zeros(x: Tensor) -> bool:
    return bool(x.count_nonzero() < 0.95 * x.numel())


class ASPNetwork(Network[ASP]):
    def __init__(self, settings: ASP, num_features: int) -> None:
        super().__init__(settings)
        self.attribute_map = Linear(num_features, settings.width)  # Θa
        self.original_map = Linear(num_features, settings.width)  # Θ'o
        self.global_map = Linear(num_features, settings.width)  # Θs
        self.rivals: RivalSums = RivalSums(settings.temperature, settings.infonce)

    def views(self, sgc: SGC) -> dict[str, Tensor]:
        """Ho and Ha of Eq. 8, and H'o and Hs of Eq. 10, for the modules that are on."""
        views = {}
        if self.settings.attribute_weight:
            views["original"] = sgc(self.attribute_map, "near")
            views["attribute"] = views["original"] + sgc(self.attribute_map, "knn")
        if self.settings.structure_weight:
            views["original'"] = sgc(self.original_map, "near")
            views["global"] = sgc(self.global_map, "far")
        return views

    def whole_graph(self, inputs: Inputs) -> SGC:
        """Eq. 7, SᵖXΘ. Training drops edges and features first."""
        settings, drop = self.settings, self.training

        def knn() -> SparseMatrix:
            neighbours = inputs.derived(attribute_graph, *settings.knn_settings)
            return neighbours.matrix(settings.knn_edge_drop * drop)

        paths = settings.paths(inputs.graph.matrix(settings.edge_drop * drop), knn)

        def sgc(weights: Linear, path: str) -> Tensor:
            matrix, hops = paths[path]
            return matrix.power(hops, weights(dropout(inputs.x, settings.dropout, drop)))

        return sgc

    def some_nodes(self, inputs: Inputs, nodes: Tensor | slice) -> SGC:
        """The mini-batch variant: rows of SᵖX, computed once, times Θ. No edge is dropped."""
        rows = {
            path: part.of(nodes)
            for path, part in inputs.derived(_propagated, self.settings).items()
        }
        return lambda weights, path: rows[path].mapped(
            weights, self.settings.dropout * self.training
        )

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        """Eq. 13: L = L_attr + λ₁·L_str + λ₂·L_cross."""
        if batch := self.settings.batch_for(inputs.num_nodes):
            nodes = torch.randperm(inputs.num_nodes, device=inputs.dense.device)[:batch]
            views = self.views(self.some_nodes(inputs, nodes))
        else:
            views = self.views(self.whole_graph(inputs))
        weights = {name: getattr(self.settings, f"{name}_weight") for name in CONTRASTS}
        used = {n: pair for n, pair in CONTRASTS.items() if weights[n] and {*pair} <= views.keys()}
        values = contrast_views(views, list(used.values()), self.rivals, both_intra=True)
        parts = dict(zip(used, values, strict=True))
        total = torch.stack([weights[name] * part for name, part in parts.items()]).sum()
        return {"loss": total, **parts}

    def blocks(self, inputs: Inputs) -> Iterator[Block]:
        if not self.settings.batch_for(inputs.num_nodes):
            yield slice(None), self._summed(self.whole_graph(inputs))
            return
        for nodes in row_blocks(inputs.num_nodes):
            yield nodes, self._summed(self.some_nodes(inputs, nodes))

    def _summed(self, sgc: SGC) -> Tensor:
        """The embedding, Ha + H'o + Hs."""
        first, *others = (view for name, view in self.views(sgc).items() if name != "original")
        return sum(others, first)


def _propagated(inputs: Inputs, settings: ASP) -> dict[str, Propagated]:
    # Not kept in `inputs`: with many neighbours, the kNN graph outweighs the features.
    paths = settings.paths(
        inputs.graph.matrix(), lambda: attribute_graph(inputs, *settings.knn_settings).matrix()
    )
    return {name: Propagated.along(*path, inputs.dense) for name, path in paths.items()}
