"""What ASP and its baselines share: `fit`, the fitted model and the stored settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from asp_lib.inputs import Inputs
from asp_lib.settings import kept_settings
from asp_lib.training import Network, TrainingSettings, train
from overtone.device import DeviceLike, Hardware
from overtone.floors import RawFeatures
from overtone.graph import distinct_edges
from overtone.infonce import Form
from overtone.method import Method, Training
from overtone.progress import say
from overtone.text.encoder import TextMethod

FLOOR_HOPS = 3


class NetworkMethod(TrainingSettings):
    """A method that trains a network on node features. Subclasses give `network`."""

    @classmethod
    def tuned(cls, dataset: str) -> Self:
        """The method at the settings that are kept for a named data set."""
        return cls(**kept_settings(cls, dataset).best)

    def network(self, inputs: Inputs) -> Network:
        raise NotImplementedError

    def fit(self, graph: Data, *, seed: int = 0, device: DeviceLike = None) -> "FeatureModel":
        """Train on the graph's features and edges. Labels are never read."""
        return self._fit(graph, seed, device, self.network)

    def _fit(
        self, graph: Data, seed: int, device: DeviceLike, build: Callable[[Inputs], Network]
    ) -> "FeatureModel":
        hardware = Hardware.choose(device, self.precision)
        inputs = self.read(graph, hardware.device)
        say(f"{type(self).__name__} on {hardware}", again=False)
        with hardware.seeded(seed):
            network = build(inputs).to(hardware.device)
            return FeatureModel(self, network, inputs, hardware, train(network, inputs, hardware))

    def read(self, graph: Data, device: torch.device) -> Inputs:
        return Inputs(self.features(graph, device), distinct_edges(graph))

    def floors(self) -> dict[str, Method]:
        raw = RawFeatures(**self.model_dump(include=set(TextMethod.model_fields)))
        untrained = {f"Untrained {type(self).__name__}": self.replace(epochs=0)}
        return {
            **({} if self.supervised else untrained),
            "Raw features": raw,
            "Raw features, propagated": raw.replace(hops=FLOOR_HOPS),
        }


class Contrastive(NetworkMethod):
    """A method whose InfoNCE runs over all the nodes."""

    presets: ClassVar[dict[str, dict[str, Any]]] = NetworkMethod.presets | {
        "paper": NetworkMethod.presets["paper"] | {"infonce": "exact"}
    }

    infonce: Form = "auto"
    """Exact, linear-time, or the faster of them that is accurate."""


@dataclass(frozen=True)
class FeatureModel:
    method: NetworkMethod
    network: Network
    inputs: Inputs  # The training graph, whose views `embed` need not build again.
    hardware: Hardware
    training: Training

    @torch.no_grad()
    def embed(self, graph: Data) -> Tensor:
        """Unit vectors [nodes, dim], or a supervised model's logits, for any graph like its own."""
        inputs, own = self.method.read(graph, self.hardware.device), self.inputs
        if inputs.num_features != own.num_features:
            raise ValueError(
                f"The model was trained on {own.num_features} features, and this graph has "
                f"{inputs.num_features}."
            )
        is_own = inputs.dense.equal(own.dense) and inputs.edges.equal(own.edges)
        z = self.network.eval()(own if is_own else inputs).cpu()
        return z if self.method.supervised else normalize(z)

    def __repr__(self) -> str:
        return f"<{self.method!r}, {self.training.steps} epochs on {self.hardware}>"
