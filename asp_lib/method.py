"""What ASP and its baselines share: `fit`, the fitted model and the stored settings."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from asp_lib.inputs import Inputs
from asp_lib.settings import kept_settings
from asp_lib.training import Network, TrainingSettings, train
from overtone.checkpoint import checkpoint_for
from overtone.device import DeviceLike, Hardware
from overtone.floors import FLOOR_HOPS, RawFeatures
from overtone.graph import distinct_edges
from overtone.infonce import Form
from overtone.memory import require_memory
from overtone.method import Interrupted, Method, Training, Watch
from overtone.progress import say
from overtone.saved import Saved, read_model, write_model
from overtone.text.encoder import TextMethod
from overtone.text.pretrained import load_pretrained


class NetworkMethod(TrainingSettings):
    """A method that trains a network on node features. Subclasses give `network`."""

    @classmethod
    def tuned(cls, dataset: str) -> Self:
        """The method at the settings that are kept for a named data set."""
        return cls(**kept_settings(cls, dataset).best)

    def network(self, inputs: Inputs) -> Network:
        raise NotImplementedError

    def blank(self, inputs: Inputs, shape: dict[str, Any]) -> Network:
        """A network for saved weights to go into, from what `Network.shape` gave."""
        return self.network(inputs)

    @classmethod
    def load(cls, folder: str | Path, *, device: DeviceLike = None) -> "FeatureModel":
        """The model that `save` wrote to `folder`. It needs no network, and works on any device."""
        saved = read_model(folder, cls)
        hardware = Hardware.choose(device, saved.method.precision)
        # NaN, so that it equals no graph that is embedded later.
        x = torch.full((2, saved.shape["features"]), torch.nan, device=hardware.device)
        stand_in = Inputs(x, torch.tensor([[0], [1]]))
        with hardware.seeded(0):  # The caller's random state stays as it was.
            network = saved.method.blank(stand_in, saved.shape).to(hardware.device)
        network.load_state_dict(saved.weights)
        origin = saved.shape["reads_text"], saved.shape["feature_names"]
        return FeatureModel(saved.method, network, stand_in, hardware, saved.training, *origin)

    def fit(
        self,
        graph: Data,
        *,
        seed: int = 0,
        device: DeviceLike = None,
        watch: Watch | None = None,
        checkpoints: str | Path | None = None,
    ) -> "FeatureModel":
        """Train on the graph's features and edges, without labels.

        `watch` sees each epoch. With a folder of `checkpoints`, a fit that was cut off resumes.
        """
        return self._fit(graph, seed, device, watch, checkpoints, self.network)

    def memory(self, nodes: int, features: int) -> dict[str, float]:
        """The least bytes that training takes beside the features, by what shrinks them."""
        return {"Lower width": 4 * self.width * (2 * nodes + 4 * features)}

    def _fit(
        self,
        graph: Data,
        seed: int,
        device: DeviceLike,
        watch: Watch | None,
        checkpoints: str | Path | None,
        build: Callable[[Inputs], Network],
        held: Tensor | None = None,
    ) -> "FeatureModel":
        hardware, name = Hardware.choose(device, self.precision), type(self).__name__
        inputs = self.read(graph, hardware.device)
        require_memory(name, self.memory(inputs.num_nodes, inputs.num_features), hardware.device)
        say(f"{name} on {hardware}", again=False)
        checkpoint = checkpoint_for(checkpoints, self, graph, held, seed, hardware, watch)
        with hardware.seeded(seed):
            network = build(inputs).to(hardware.device)
            training = train(network, inputs, hardware, watch, checkpoint)
        model = FeatureModel(
            self, network, inputs, hardware, training, "x" not in graph, _names(graph)
        )
        if training.interrupted:
            raise Interrupted(model)
        return model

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
    reads_text: bool
    feature_names: list[str] | None

    def embed(self, graph: Data, *, out: str | Path | None = None) -> Tensor:
        """Unit vectors [nodes, dim], or a supervised model's logits, for any graph like its own.

        With `out`, the rows are streamed to that .npy file, which the result maps.
        """
        inputs, own = self.method.read(graph, self.hardware.device), self.inputs
        if inputs.num_features != own.num_features:
            raise ValueError(
                f"The model was trained on {own.num_features} features, and this graph has "
                f"{inputs.num_features}."
            )
        if (names := _names(graph)) and self.feature_names not in (None, names):
            raise ValueError(
                "This graph's feature columns differ from the model's in name or order. Read it "
                f"with features={self.feature_names}."
            )
        if inputs.dense.equal(own.dense) and inputs.edges.equal(own.edges):
            inputs = own
        return self.network.embed(inputs, out)

    def save(self, folder: str | Path) -> Path:
        """Write the model, with any text encoder, to a folder that its method's `load` reads."""
        shape = {
            "features": self.inputs.num_features,
            "reads_text": self.reads_text,
            "feature_names": self.feature_names,
        }
        network = self.network
        saved = Saved(
            network.settings, network.state_dict(), shape | network.shape(), self.training
        )
        encoder = load_pretrained(self.method.encoder) if self.reads_text else ()
        return write_model(folder, saved, *encoder)

    def __repr__(self) -> str:
        return f"<{self.method!r}, {self.training.steps} epochs on {self.hardware}>"


def _names(graph: Data) -> list[str] | None:
    return [*map(str, graph.feature_names)] if "feature_names" in graph else None
