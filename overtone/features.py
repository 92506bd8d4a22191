"""The feature matrix that a method on features reads: the graph's own, or its encoded text."""

from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from overtone.device import Hardware
from overtone.graph import checked_features, node_texts
from overtone.progress import say
from overtone.text.encoder import TextEncoder, TextMethod

Scaling = Literal["l1", "l2", "none"]


class FeatureMethod(TextMethod):
    """The settings that every method on features shares.

    It reads `graph.x`. Where there is only text, the frozen `encoder` turns that into features.
    """

    scaling: Scaling = "l1"
    """The norm that each node's features are divided by."""

    def provenance(self, graph: Data) -> dict[str, str]:
        return {} if "x" in graph else super().provenance(graph)

    def features(self, graph: Data, device: torch.device) -> Tensor:
        """The scaled features [nodes, columns], as float32 on `device`."""
        if "x" in graph:
            x = checked_features(graph).to(device)
        elif "text" in graph:
            say(
                f"The graph has no x, so its features are the text encoded by {self.encoder}.",
                again=False,
            )
            x = encoded_text(self, graph, device).to(device)
        else:
            raise ValueError("This method reads node attributes. Set graph.x or graph.text.")
        if self.scaling == "none":
            return x.clone()  # A model keeps it, and the caller may go on to edit graph.x.
        return normalize(x, p=1 if self.scaling == "l1" else 2, eps=1e-30)


def encoded_text(method: TextMethod, graph: Data, device: torch.device) -> Tensor:
    """The frozen encoder's CPU vector for each node. Callers share it, and must not change it."""
    reader = TextMethod(**method.model_dump(include=set(TextMethod.model_fields)))
    revision = reader.provenance(graph)["encoder_revision"]
    return _encode(tuple(node_texts(graph)), reader, revision, device)


def forget_encoded() -> None:
    _encode.cache_clear()


@lru_cache(maxsize=2)
def _encode(
    texts: tuple[str, ...], reader: TextMethod, revision: str, device: torch.device
) -> Tensor:
    """Kept for the next run of a sweep. `revision` is only part of the key."""
    hardware = Hardware.choose(device, reader.precision)
    # Loading an encoder may draw random numbers, and a cached run must draw the same as this one.
    with hardware.seeded(0), hardware.autocast():
        return TextEncoder(reader, device).encode(texts)
