"""Embeddings that need no training: what a trained model has to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from overtone.device import DeviceLike, Hardware
from overtone.features import FeatureMethod, Scaling, encoded_text
from overtone.graph import adjacency, distinct_edges, user_mask
from overtone.progress import say
from overtone.text.encoder import TextMethod

FLOOR_HOPS = 3  # Of the propagated floors.


class FrozenText(TextMethod):
    """The pretrained encoder's vectors, centred, plus their means over 1 to `hops` hops.

    A user's vector is the mean of its items'.
    """

    deterministic: ClassVar[bool] = True

    hops: NonNegativeInt = 0

    def fit(self, graph: Data, *, seed: int = 0, device: DeviceLike = None) -> "FrozenTextModel":
        hardware = Hardware.choose(device, self.precision)
        say(f"Frozen text on {hardware}")
        return FrozenTextModel(self, hardware.device)


@dataclass(frozen=True)
class FrozenTextModel:
    method: FrozenText
    device: torch.device

    def embed(self, graph: Data) -> Tensor:
        edges, users = distinct_edges(graph), torch.from_numpy(user_mask(graph))
        vectors = encoded_text(self.method, graph, self.device)
        vectors = normalize(vectors - vectors[~users].mean(0)) * ~users[:, None]
        if users.any():
            vectors[users] = normalize(add_hop_means(vectors, edges, 1)[users])
        return normalize(add_hop_means(vectors, edges, self.method.hops))


class RawFeatures(FeatureMethod):
    """The node features as unit vectors, plus their means over 1 to `hops` hops."""

    deterministic: ClassVar[bool] = True

    scaling: Scaling = "l2"
    hops: NonNegativeInt = 0

    def fit(self, graph: Data, *, seed: int = 0, device: DeviceLike = None) -> "RawFeaturesModel":
        return RawFeaturesModel(self, Hardware.choose(device).device)


@dataclass(frozen=True)
class RawFeaturesModel:
    method: RawFeatures
    device: torch.device

    def embed(self, graph: Data) -> Tensor:
        x = self.method.features(graph, self.device).cpu()
        return normalize(add_hop_means(x, distinct_edges(graph), self.method.hops))


def add_hop_means(x: Tensor, edges: Tensor, hops: int) -> Tensor:
    """x + Px + ... + P^hops x, where P averages over a node's neighbours."""
    links = adjacency(edges, len(x)).astype(np.float32)
    degree = links.sum(axis=1).clip(min=1)[:, None]
    total = hop = x.numpy()
    for _ in range(hops):
        hop = links @ hop / degree
        total = total + hop
    return torch.from_numpy(total)
