"""The linear probe: multinomial logistic regression at several L2 strengths at once."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from overtone.code_hash import remember_code
from overtone.evaluation.labels import Labels

# λ in Σ_i cross-entropy_i + λ/2·‖W‖², which is 1/C in scikit-learn.
STRENGTHS = (100, 10, 3, 1, 0.3, 0.1, 0.01)
_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Probe:
    """One classifier per strength. A class without training nodes is never predicted."""

    classes: Tensor
    weights: Tensor  # [dim, strengths × classes]
    bias: Tensor

    def logits(self, z: Tensor) -> Tensor:
        """[nodes, strengths, classes]"""
        return (z @ self.weights + self.bias).view(len(z), len(STRENGTHS), -1)

    def choose(self, z: Tensor, y: Tensor) -> int:
        """The most accurate strength on (z, y). Among equals, that with the lowest loss."""
        logits, is_true = self.logits(z), (y[:, None] == self.classes)[:, None]
        correct = (self.classes[logits.argmax(dim=2)] == y[:, None]).sum(dim=0)
        loss = -(logits.log_softmax(dim=2) * is_true).sum(dim=(0, 2))
        return int(loss.masked_fill(correct < correct.max(), torch.inf).argmin())

    def predict(self, z: Tensor, strength: int) -> Tensor:
        return self.classes[self.logits(z)[:, strength].argmax(dim=1)]


@remember_code
def classify_splits(z: Tensor, y: Tensor, masks: Tensor) -> Tensor:
    """Each node's class [splits, nodes]. `masks` [splits, 2, nodes] are training and validation."""
    z = standardise(z)
    return torch.stack([classify(z, Labels.of(y, *parts)) for parts in masks])


def classify(z: Tensor, labels: Labels) -> Tensor:
    """Each node's class, from standardised embeddings, at the strength that validation prefers."""
    probe = fit_probe(z[labels.train], labels.y[labels.train])
    return probe.predict(z, probe.choose(z[labels.validation], labels.y[labels.validation]))


def standardise(z: Tensor) -> Tensor:
    """Unit rows, centred and brought back to a mean square of 1, so one grid serves any method."""
    z = normalize(z.float(), eps=1e-30)
    z = z - z.mean(dim=0)
    # The floor keeps rounding errors from being blown up where all rows are equal.
    return z / z.square().sum(dim=1).mean().sqrt().clamp(min=1e-4)


def fit_probe(z: Tensor, y: Tensor) -> Probe:
    """Fit on embeddings z [nodes, dim] and their classes y. The bias is not penalised."""
    classes, target = y.unique(return_inverse=True)
    centre = z.mean(dim=0)
    axes, energy = _principal_axes(z - centre)
    design = torch.cat([(z - centre) @ axes, torch.ones(len(z), 1)], dim=1).T.contiguous()
    penalty = torch.tensor(STRENGTHS)[:, None, None] * torch.cat([energy * 0 + 1, torch.zeros(1)])
    # Along principal axes the Hessian is nearly diagonal, so this scaling saves most iterations.
    scale = (torch.cat([energy, torch.tensor([len(z)])]) / (2 * len(classes)) + penalty).rsqrt()
    truth = one_hot(target).T.float()
    shape = (len(STRENGTHS), len(classes), len(design))

    def unpack(flat: np.ndarray) -> Tensor:
        return torch.from_numpy(flat).float().view(shape) * scale

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = unpack(flat)
        log_chance, decay = (weights @ design).log_softmax(dim=1), penalty * weights
        loss = (decay * weights).sum(dtype=torch.float64) / 2
        loss -= (log_chance * truth).sum(dtype=torch.float64)
        gradient = ((log_chance.exp_() - truth) @ design.T + decay) * scale
        return float(loss), gradient.flatten().double().numpy()

    # SciPy's idle BLAS threads would spin against torch's.
    with _THREADS.limit(limits=1, user_api="blas"):
        start, options = np.zeros(np.prod(shape)), {"ftol": 1e-7, "maxiter": 500, "maxcor": 5}
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    solution = unpack(found.x).flatten(0, 1).T
    weights = axes @ solution[:-1]
    return Probe(classes, weights, solution[-1] - centre @ weights)


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """Orthonormal axes [dim, rank] that span the rows, and the sum of squares along each."""
    is_wide = centred.shape[1] > len(centred)
    gram = centred @ centred.T if is_wide else centred.T @ centred
    energy, axes = (part.float() for part in torch.linalg.eigh(gram.double()))
    used = energy > 1e-6 * energy.max().clamp(min=1)
    energy, axes = energy[used], axes[:, used]
    return centred.T @ axes / energy.sqrt() if is_wide else axes, energy
