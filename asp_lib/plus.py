"""ASPPlus, our extension of ASP: each frequency band in a place of its own. Not in the paper."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Self

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize

from asp_lib.inputs import Inputs
from asp_lib.losses import covariance_loss
from asp_lib.method import NetworkMethod
from asp_lib.training import Network
from overtone.device import Precision
from overtone.disk import Block, row_blocks
from overtone.features import Scaling
from overtone.homophily import feature_homophily
from overtone.knn import Search, knn_edges
from overtone.progress import say
from overtone.propagation import Propagation
from overtone.sparse import SparseMatrix

# γ = tanh(STEEPNESS × feature homophily), up to ±STRONGEST. UNSURE serves where there is no sign.
STEEPNESS, STRONGEST, UNSURE = 2.8, 0.9, 0.5
FILTER_HOPS = 16
TALL = 10  # From this many nodes a feature, products with [features, features] are the cheaper.


class ASPPlus(NetworkMethod):
    """Learns which feature directions a node shares with its views, and lays out their bands.

    One setting serves every graph, and `fit` reads no labels.
    """

    precision: Precision = "fp32"  # Its products are small, and a covariance needs the digits.
    scaling: Scaling = "none"  # It scales the rows itself, and keeps their sizes as a band.
    epochs: NonNegativeInt = 30
    patience: PositiveInt | None = None  # The loss has no noise, and falls to the last epoch.
    learning_rate: PositiveFloat = 0.15
    """For Adam, divided by √features and falling to 0."""

    k: PositiveInt = 15
    """Neighbours in the kNN graph."""
    search: Search = "auto"
    """For that graph: exact, approximate, or exact wherever that is affordable."""
    gamma: Annotated[float, Field(gt=-1, lt=1)] | None = None
    """The filter (I − γS)⁻¹: low-pass above 0 and high-pass below. None reads it off the graph."""
    idf: bool = True
    """Weigh each feature by how few nodes have it. That changes nothing for dense features."""
    ridge: NonNegativeFloat = 0.5
    """λ of the loss, as a share of the features' largest variance."""
    attribute_weight: NonNegativeFloat = 0.5
    """Of the kNN view, which is added to each node before the filter."""
    identity_weight: NonNegativeFloat = 0.7
    hop_weight: NonNegativeFloat = 0.5
    """Of the means over one hop and over two."""
    size_weight: NonNegativeFloat = 0.3

    def memory(self, nodes: int, features: int) -> dict[str, float]:
        return {
            "Lower width": 24 * nodes * min(self.width, features),
            "Lower k": 40 * nodes * min(self.k, nodes),
            "Keep fewer features": 16 * nodes * features,
        }

    def network(self, inputs: Inputs) -> "ASPPlusNetwork":
        return ASPPlusNetwork(self.decided(inputs), inputs.num_features).calibrated(inputs)

    def blank(self, inputs: Inputs, shape: dict[str, Any]) -> "ASPPlusNetwork":
        return ASPPlusNetwork(self, inputs.num_features)

    def decided(self, inputs: Inputs) -> "ASPPlus":
        if self.gamma is not None:
            return self
        sign = feature_homophily(inputs.dense, inputs.edges)
        gamma = UNSURE if math.isnan(sign) else math.tanh(STEEPNESS * sign)
        gamma = round(min(STRONGEST, max(-STRONGEST, gamma)), 3)
        say(f"The feature homophily is {sign:.2f}, so gamma={gamma}.")
        return self.replace(gamma=gamma)


class ASPPlusNetwork(Network[ASPPlus]):
    # From the training graph, so that a node's embedding means the same in any other.
    idf: Tensor
    mean: Tensor
    spread: Tensor  # The standard deviation along the first principal axis.
    size: Tensor  # The rows' mean norm, and the mean and spread of its logarithm.

    def __init__(self, settings: ASPPlus, num_features: int) -> None:
        super().__init__(settings)
        self.gamma = settings.gamma or 0.0
        start = torch.randn(num_features, min(settings.width, num_features))
        self.weight = nn.Parameter(0.3 * start / num_features**0.5)
        for name, length in {
            "idf": num_features,
            "mean": num_features,
            "spread": 1,
            "size": 3,
        }.items():
            self.register_buffer(name, torch.ones(length))

    def calibrated(self, inputs: Inputs) -> Self:
        x = inputs.dense
        self.to(x.device)
        if self.settings.idf:
            self.idf += ((1 + len(x)) / (1 + x.count_nonzero(dim=0))).log()
        unit = inputs.derived(self._weighted).dense
        self.mean = unit.mean(dim=0)
        largest = torch.svd_lowrank(unit - self.mean, q=min(6, *x.shape), niter=4)[1][0]
        self.spread[0] = (largest / len(x) ** 0.5).clamp(min=1e-4)
        self.size[0] = x.norm(dim=1).mean().clamp(min=1e-30)
        spread, centre = torch.std_mean(self._log_sizes(inputs), correction=0)
        # The floor keeps rounding errors from being blown up where all rows are of one size.
        self.size[1], self.size[2] = centre, spread.clamp(min=0.05)
        return self

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        weight = self.weight
        if inputs.num_nodes > TALL * inputs.num_features:
            # The loss sees the data only through two matrices, so one pass serves every epoch.
            cross, own = inputs.derived(self._moments)
            agreement, covariance = (weight * (cross @ weight)).sum(), weight.T @ own @ weight
        else:
            h = self._project(inputs, weight)
            agreement = (h * self._positives(inputs, h)).sum() / len(h)
            covariance = h.T @ h / len(h)
        ridge = self.settings.ridge * weight.T @ weight
        return {"loss": covariance_loss(agreement, covariance + ridge)}

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            self.parameters(), betas=(0.9, 0.99), weight_decay=self.settings.weight_decay
        )

    def step(self, optimiser: torch.optim.Optimizer, epoch: int) -> None:
        rate = self.settings.learning_rate / len(self.weight) ** 0.5
        optimiser.param_groups[0]["lr"] = rate * (1 - epoch / self.settings.epochs)
        optimiser.step()

    def blocks(self, inputs: Inputs) -> Iterator[Block]:
        """[filtered | identity | one hop | two hops | size]. The side bands fade as γ nears 1."""
        settings, links = self.settings, inputs.derived(_without_loops)
        # H·(WᵀW)^½: each direction counts by how much of it the views share, not by its root.
        strengths, axes = torch.linalg.eigh(self.weight.T @ self.weight)
        root = axes * strengths.clamp(min=0).sqrt() @ axes.T
        h = normalize(self._project(inputs, self.weight @ root))
        filtered, one_hop = self._filtered(inputs, h), links @ h
        two_hops, unit = links @ one_hop, inputs.derived(self._weighted).dense
        sizes = ((self._log_sizes(inputs) - self.size[1]) / self.size[2])[:, None]
        fade = 1 - max(self.gamma, 0) ** 2
        for nodes in row_blocks(inputs.num_nodes):
            sides = [
                (settings.identity_weight, normalize(unit[nodes] - self.mean)),
                (settings.hop_weight, normalize(one_hop[nodes])),
                (settings.hop_weight, normalize(two_hops[nodes])),
                (settings.size_weight, sizes[nodes]),
            ]
            bands = [normalize(filtered[nodes]), *(fade * w * band for w, band in sides if w)]
            yield nodes, torch.cat(bands, dim=1)

    def _filtered(self, inputs: Inputs, h: Tensor) -> Tensor:
        start = h + self.settings.attribute_weight * (inputs.derived(self._nearest) @ h)
        matrix = inputs.derived(_averaging if self.gamma > 0 else _without_loops)
        filtered = start
        for _ in range(FILTER_HOPS):
            filtered = (matrix @ filtered).mul_(self.gamma).add_(start)
        return filtered

    def _positives(self, inputs: Inputs, h: Tensor) -> Tensor:
        """A node's kNN view and, where the graph is homophilous, its neighbours."""
        positives = inputs.derived(self._nearest) @ h
        if share := 2 * max(self.gamma, 0):
            near = inputs.derived(_without_loops) @ (inputs.graph.matrix() @ h)
            positives = (positives + share * near) / (1 + share)
        return positives

    def _moments(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        x = (inputs.derived(self._weighted).dense - self.mean).div_(self.spread)
        return x.T @ self._positives(inputs, x) / len(x), x.T @ x / len(x)

    def _project(self, inputs: Inputs, weight: Tensor) -> Tensor:
        x = inputs.derived(self._weighted).x
        return (x @ weight - self.mean @ weight) / self.spread

    def _weighted(self, inputs: Inputs) -> Inputs:
        return Inputs(normalize(inputs.dense * self.idf, eps=1e-30), inputs.edges[:, :0])

    def _nearest(self, inputs: Inputs) -> SparseMatrix:
        """The mean over each node's k nearest."""
        centred = inputs.derived(self._weighted).dense - self.mean
        nodes, others = knn_edges(centred, self.settings.k, search=self.settings.search)
        shares = 1 / nodes.bincount()[nodes]
        return SparseMatrix.from_entries(nodes, others, shares, (inputs.num_nodes,) * 2)

    def _log_sizes(self, inputs: Inputs) -> Tensor:
        return (inputs.dense.norm(dim=1) / self.size[0] + 0.1).log()


def _averaging(inputs: Inputs) -> SparseMatrix:
    """S with rows that sum to 1. In S itself, a node that links to hubs hears mostly itself."""
    matrix = inputs.graph.matrix()
    totals = matrix @ torch.ones_like(inputs.dense[:, :1])
    return matrix.with_values(matrix.values / totals[matrix.pattern.rows, 0])


def _without_loops(inputs: Inputs) -> SparseMatrix:
    return Propagation(inputs.edges, inputs.num_nodes, self_loops=False).matrix()
