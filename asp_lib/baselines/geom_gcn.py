"""An approximation of Geom-GCN (Pei et al., 2020), whose latent spaces have no released code."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree
from sklearn.decomposition import KernelPCA
from torch import Tensor
from torch_geometric.utils import coalesce

from asp_lib.baselines.supervised import Classifier, Supervised
from asp_lib.inputs import Inputs
from asp_lib.layers import Linear
from overtone.evaluation.labels import Labels
from overtone.graph import adjacency, both_ways
from overtone.sparse import SparseMatrix

# Four quadrants for graph neighbours, four for latent neighbours, and the node itself.
CHANNELS = 9
LANDMARKS = 256


class GeomGCN(Supervised):
    """The Isomap variant, with its latent space recomputed. `width` is that of one channel."""

    width: PositiveInt = 32
    learning_rate: PositiveFloat = 0.05
    weight_decay: NonNegativeFloat = 5e-5

    def classifier(self, inputs: Inputs, labels: Labels) -> Classifier:
        return _GeomGCN(self, inputs, labels)


class _GeomGCN(Classifier[GeomGCN]):
    def build(self, features: int, classes: int) -> None:
        self.first = Linear.glorot(features, CHANNELS * self.settings.width)
        self.second = Linear.glorot(CHANNELS * self.settings.width, CHANNELS * classes)

    def forward(self, inputs: Inputs) -> Tensor:
        channels = inputs.derived(channel_matrix)

        def gather(h: Tensor) -> Tensor:
            return (channels @ h.view(len(h) * CHANNELS, -1)).view(len(h), CHANNELS, -1)

        hidden = gather(self.first(self.dropped_input(inputs))).flatten(1).relu()
        return gather(self.second(self.dropped(hidden))).mean(dim=1)


def channel_matrix(inputs: Inputs) -> SparseMatrix:
    """Row 9v + c sums channel c of v's neighbours u in that channel, over √(d_u·d_v)."""
    edges, nodes = inputs.edges.cpu(), inputs.num_nodes
    places = latent_places(edges, nodes)
    latent = both_ways(closest_pairs(places, edges.shape[1] // 2))
    pairs = torch.cat([edges, latent, torch.arange(nodes).expand(2, -1)], dim=1)
    quadrant = (torch.from_numpy(places[pairs[0]] > places[pairs[1]]) * torch.tensor([1, 2])).sum(1)
    channel = quadrant + 4 * (torch.arange(len(quadrant)) >= edges.shape[1])
    channel[-nodes:] = CHANNELS - 1
    # A pair that is both linked and latent counts as latent.
    (sources, targets), channel = coalesce(pairs, channel, nodes, reduce="max")
    scale = targets.bincount().rsqrt()
    entries = targets * CHANNELS + channel, sources * CHANNELS + channel
    rows, columns, values = (
        part.to(inputs.edges.device) for part in (*entries, scale[sources] * scale[targets])
    )
    return SparseMatrix.from_entries(rows, columns, values, (nodes * CHANNELS, nodes * CHANNELS))


def latent_places(edges: Tensor, num_nodes: int) -> np.ndarray:
    """Isomap in the plane: classical scaling of hop distances, from landmarks on a large graph."""
    rng = np.random.default_rng(0)
    landmarks = rng.permutation(num_nodes)[:LANDMARKS]
    hops = shortest_path(adjacency(edges, num_nodes), unweighted=True, indices=landmarks).T
    hops = np.nan_to_num(hops, posinf=hops[np.isfinite(hops)].max() + 1)
    # Hop distances are not Euclidean, so only the two leading eigenvalues are asked for.
    scaling = KernelPCA(2, kernel="precomputed", eigen_solver="dense")
    places = scaling.fit(-(hops[landmarks] ** 2) / 2).transform(-(hops**2) / 2)
    return places + rng.normal(scale=1e-4, size=(num_nodes, 2))  # Many nodes coincide.


def closest_pairs(places: np.ndarray, count: int) -> Tensor:
    """The pairs within the radius that holds `count` of them."""
    tree = KDTree(places)
    low, high = 0.0, 2 * float(np.ptp(places))
    for _ in range(40):
        radius = (low + high) / 2
        too_few = tree.count_neighbors(tree, radius) - len(places) < 2 * count
        low, high = (radius, high) if too_few else (low, radius)
    return torch.from_numpy(tree.query_pairs(high, output_type="ndarray").T).long()
