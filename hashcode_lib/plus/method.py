"""HashCodePlus and its fitted model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from hashcode_lib.method import LinkLearner
from hashcode_lib.objective import Objective
from hashcode_lib.plus.hops import Nodes, signatures, spread
from hashcode_lib.plus.objective import HiddenTargets
from hashcode_lib.plus.readout import Readout
from hashcode_lib.plus.settings import PlusSettings
from overtone.device import Hardware
from overtone.features import encoded_text
from overtone.graph import count_nodes, distinct_edges, user_mask
from overtone.method import Training
from overtone.saved import Saved, write_model
from overtone.text.pretrained import load_pretrained


class HashCodePlus(PlusSettings, LinkLearner):
    """Frozen text and graph structure over all neighbours, each hop weighed for each node.

    It is Overtone's extension, with one setting for every graph.
    """

    def memory(self, graph: Data, edges: int, dim: int, layers: int) -> dict[str, float]:
        nodes, batch = count_nodes(graph), min(self.batch_size, self.hidden_share * edges)
        # Training holds two sets of hops at once.
        return {
            "Lower text_hops": 4 * nodes * dim * (3 + 2 * self.text_hops),
            "Lower structure_dim or structure_hops": 8
            * nodes
            * self.structure_dim
            * (1 + self.structure_hops),
            "Lower batch_size": 32 * batch**2,
        }

    def start(self, graph: Data, hardware: Hardware) -> "PlusModel":
        text = encoded_text(self, graph, hardware.device)
        readout = Readout(self, text.shape[1])
        readout.centre = text[~user_mask(graph)].mean(dim=0)
        return PlusModel(self, readout.to(hardware.device), hardware)

    def restore(self, saved: Saved[Any], hardware: Hardware) -> "PlusModel":
        readout = Readout(self, len(saved.weights["centre"]))
        readout.load_state_dict(saved.weights)
        return PlusModel(self, readout.to(hardware.device), hardware)

    def task(self, model: "PlusModel", graph: Data, edges: Tensor, seed: int) -> Objective:
        return HiddenTargets(model.readout, model.read(graph), edges, self)


@dataclass(eq=False)
class PlusModel:
    method: HashCodePlus
    readout: Readout
    hardware: Hardware
    training: Training = field(default_factory=Training)

    def embed(self, graph: Data, *, out: str | Path | None = None) -> Tensor:
        """float32 on the CPU, [num_nodes, dim], for any graph with text. Dot products rank links.

        A row's length is learned too, so cosines rank a little worse. With `out`, the rows are
        streamed to that .npy file, which the result maps.
        """
        hops = spread(self.read(graph), distinct_edges(graph), self.method)
        with self.hardware.autocast():
            return self.readout.embed(hops, out)

    def read(self, graph: Data) -> Nodes:
        device = self.hardware.device
        users = torch.as_tensor(user_mask(graph), device=device)
        text = encoded_text(self.method, graph, device).to(device) - self.readout.centre
        drawn = signatures(graph, self.method.structure_dim).to(device)
        return Nodes(normalize(text, eps=1e-4) * ~users[:, None], drawn, users)

    def save(self, folder: str | Path) -> Path:
        """Write the model, with its encoder, to a folder that `HashCodePlus.load` reads."""
        saved = Saved(self.method, self.readout.state_dict(), {}, self.training)
        return write_model(folder, saved, *load_pretrained(self.method.encoder))

    def __repr__(self) -> str:
        return f"<{self.method} after {self.training.steps} steps, on {self.hardware}>"
