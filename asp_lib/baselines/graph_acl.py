"""GraphACL (Xiao et al., 2023)."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.nn import MLP

from asp_lib.baselines.encoder import Encoder, MovingAverage
from asp_lib.inputs import Inputs
from asp_lib.method import Contrastive
from asp_lib.training import Network, Rate
from overtone.infonce import RivalSums, Temperature, info_nce
from overtone.infonce.unit import unit_rows
from overtone.method import Space
from overtone.propagation import Propagation
from overtone.sparse import Pattern, SparseMatrix


class GraphACL(Contrastive):
    """Each node predicts its neighbours, and so need not resemble them. It has no augmentation."""

    space: ClassVar[Space] = {
        "width": [256, 512, 1024],
        "depth": [1, 2],
        "learning_rate": [1e-4, 5e-4, 1e-3],
        "temperature": [0.5, 0.75, 1.0],
    }

    width: PositiveInt = 1024
    epochs: NonNegativeInt = 50
    patience: PositiveInt | None = None
    learning_rate: PositiveFloat = 5e-4
    weight_decay: NonNegativeFloat = 1e-6
    temperature: Temperature = 1.0
    depth: PositiveInt = 2
    predictor_depth: PositiveInt = 1
    momentum: Rate = 0.97
    samples: PositiveInt | None = None
    """Neighbours and negatives per node, with no ReLU and no self-loops: the release's form for
    heterophilous graphs. None takes them all, as its form for citation graphs does."""

    def network(self, inputs: Inputs) -> Network:
        return _GraphACL(self, inputs.num_features)


class _GraphACL(Network[GraphACL]):
    def __init__(self, settings: GraphACL, num_features: int) -> None:
        super().__init__(settings)
        between = nn.Identity if settings.samples else nn.ReLU
        widths = [num_features] + [settings.width] * settings.depth
        self.online = Encoder(widths, lambda _: between())
        self.online.after[-1] = nn.Identity()
        self.target = MovingAverage(self.online)
        self.predictor = MLP([settings.width] * (settings.predictor_depth + 1), norm=None)
        self.rivals: RivalSums = RivalSums(settings.temperature, settings.infonce)

    def losses(self, inputs: Inputs) -> dict[str, Tensor]:
        """The mean over nodes i and neighbours j of InfoNCE(p_i·u_j against every v_i·v_k)."""
        samples, temperature = self.settings.samples, self.settings.temperature
        hidden = self(inputs)
        v, p = unit_rows(hidden), unit_rows(self.predictor(hidden))
        u = unit_rows(self.target(inputs.x, self.graph(inputs)))
        links = inputs.graph.links.pattern
        if samples:
            nodes = torch.arange(len(v), device=v.device).repeat_interleave(samples)
            positives = Pattern(nodes, inputs.random_neighbours(nodes), links.shape).dots(p, u)
            drawn = Pattern(nodes, torch.randint_like(nodes, len(v)), links.shape)
            negatives = drawn.dots(v, v).view(-1, samples)
            log_rivals = (negatives / temperature).logsumexp(dim=1)
        else:
            nodes, positives = links.rows, links.dots(p, u)
            others = self.rivals({"v": v}, [("v", "v")], positives)["v", "v"]
            log_rivals = (others + torch.e ** (1 / temperature)).log()
        each = info_nce(positives / temperature, log_rivals.index_select(0, nodes))
        return {"loss": (each / nodes.bincount()[nodes]).sum() / len(v)}

    def graph(self, inputs: Inputs) -> SparseMatrix:
        return (inputs.derived(_without_loops) if self.settings.samples else inputs.graph).matrix()

    def step(self, optimiser: torch.optim.Optimizer, epoch: int) -> None:
        optimiser.step()
        self.target.follow(self.online, self.settings.momentum)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.online(inputs.x, self.graph(inputs))


def _without_loops(inputs: Inputs) -> Propagation:
    return Propagation(inputs.edges, inputs.num_nodes, self_loops=False)
