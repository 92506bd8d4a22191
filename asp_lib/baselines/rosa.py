"""RoSA (Zhu et al., 2022)."""

from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch_geometric.nn import MLP

from asp_lib.baselines.encoder import Encoder, TwoViews
from asp_lib.baselines.transport import transport_similarity
from asp_lib.baselines.walks import Walks, hops_between
from asp_lib.inputs import Inputs
from asp_lib.layers import mask_columns
from asp_lib.training import Network, Rate
from overtone.device import Hardware
from overtone.features import Scaling
from overtone.method import Space
from overtone.propagation import Propagation

ADVERSARIAL_PASSES, ADVERSARIAL_STEP = 3, 1e-3


class RoSA(TwoViews):
    """Contrasts two random walks from one node by the earth mover's distance between them."""

    space: ClassVar[Space] = {
        "width": [64, 128, 256],
        "learning_rate": [1e-4, 1e-3, 1e-2],
        "walk_length": [3, 5, 10],
        "batch_size": [64, 128],
    }
    uses_edges: ClassVar[bool] = True

    scaling: Scaling = "none"
    width: PositiveInt = 128
    patience: PositiveInt | None = None
    optimiser: Literal["sgd", "adamw"] = "sgd"
    learning_rate: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 5e-4
    temperature: PositiveFloat = 0.4
    batch_size: PositiveInt = 128
    walk_length: PositiveInt = 10
    restart: Rate = 0.5
    edge_drop_2: Rate = 0.3
    feature_drop_1: Rate = 0.2
    feature_drop_2: Rate = 0.3
    topology: bool = False
    """Scale a positive pair's costs by the hops between their nodes."""
    adversarial: bool = False
    """Train against a perturbation of the first view, in three passes."""

    def network(self, inputs: Inputs) -> Network:
        if min(self.batch_size, inputs.num_nodes) < 2:
            raise ValueError("RoSA contrasts at least 2 nodes in a batch.")
        return _RoSA(self, inputs.num_features)


class RoSAMLP(RoSA):
    """RoSA with linear layers in place of GCN layers. The edges still guide its walks."""

    uses_edges: ClassVar[bool] = False


class _RoSA(Network[RoSA]):
    def __init__(self, settings: RoSA, num_features: int) -> None:
        super().__init__(settings)
        widths = [num_features, 2 * settings.width, settings.width]
        self.encoder = Encoder(widths, lambda _: nn.ReLU(), use_edges=settings.uses_edges)
        self.projector = MLP([settings.width] * 3)

    def backpropagate(self, inputs: Inputs, hardware: Hardware) -> dict[str, Tensor]:
        settings = self.settings
        centres = torch.randperm(inputs.num_nodes, device=hardware.device)[: settings.batch_size]
        walks, features, graphs = [], [], []
        for edge_drop, feature_drop in settings.drops:
            walks.append(
                drawn := Walks.draw(inputs, centres, settings.walk_length, settings.restart)
            )
            features.append(mask_columns(inputs.dense[drawn.nodes], feature_drop).to_dense())
            graphs.append(Propagation(drawn.edges, len(drawn.nodes)).matrix(edge_drop))
        cost_scale = (hops_between(*walks) / 2).sigmoid() if settings.topology else None

        def backward(first: Tensor, share: float) -> Tensor:
            with hardware.autocast():
                views = zip(walks, (first, features[1]), graphs, strict=True)
                x, y = (w.padded(self.projector(self.encoder(*view))) for w, *view in views)
                real = walks[0].real, walks[1].real
                loss = rosa_loss(x, y, *real, cost_scale, settings.temperature) * share
            loss.backward()
            return loss.detach()

        if not settings.adversarial:
            return {"loss": backward(features[0], 1)}
        perturbed = features[0] + (2 * torch.rand_like(features[0]) - 1) * ADVERSARIAL_STEP
        losses = []
        for _ in range(ADVERSARIAL_PASSES):
            losses.append(backward(perturbed.requires_grad_(), 1 / ADVERSARIAL_PASSES))
            perturbed = perturbed.detach() + ADVERSARIAL_STEP * torch.sign(perturbed.grad)  # type: ignore[arg-type]
        return {"loss": torch.stack(losses).sum()}

    def optimiser(self) -> torch.optim.Optimizer:
        rate, decay = self.settings.learning_rate, self.settings.weight_decay
        if self.settings.optimiser == "sgd":
            return torch.optim.SGD(self.parameters(), rate, momentum=0.9, weight_decay=decay)
        return torch.optim.AdamW(self.parameters(), rate, weight_decay=decay, fused=True)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.encoder(inputs.x, inputs.graph.matrix())


def rosa_loss(
    x: Tensor,
    y: Tensor,
    x_real: Tensor,
    y_real: Tensor,
    cost_scale: Tensor | None,
    temperature: float,
) -> Tensor:
    """−S(X_i, Y_i)/τ + log Σ_{k≠i} (e^(S(X_i, X_k)/τ) + e^(S(X_i, Y_k)/τ)), in both directions.

    Unlike InfoNCE, the sum leaves out the positive.
    """
    across = transport_similarity(x, x_real, y, y_real, cost_scale)
    within_x, within_y = (transport_similarity(*side, *side) for side in ((x, x_real), (y, y_real)))
    rivals = torch.stack([torch.stack([within_x, across]), torch.stack([within_y, across.T])])
    is_own = torch.eye(len(across), dtype=torch.bool, device=across.device)
    log_rivals = (rivals / temperature).masked_fill(is_own, -torch.inf).logsumexp(dim=(1, 3))
    positive = across.diagonal() * (1 if cost_scale is None else 2)  # As released.
    return (log_rivals - positive / temperature).mean()
