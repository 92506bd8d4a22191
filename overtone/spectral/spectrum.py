"""The normalised Laplacian's spectrum: exact on small graphs, by polynomials on large ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch_geometric.data import Data

from overtone.graph import both_ways, count_nodes, distinct_edges
from overtone.propagation import Propagation

EXACT_UP_TO = 3200
# Odd counts keep 1/2, 1 and 3/2, where sparse graphs pile up eigenvalues, inside a band.
BANDS, BINS = np.linspace(0, 2, 6), np.linspace(0, 2, 26)
DENSITY_DEGREE, BAND_DEGREE, QUADRATURE_POINTS = 800, 160, 8192
# The error of a count falls with nodes × probes.
PROBE_ENTRIES, FEWEST_PROBES = 2**20, 8
STRIP_ENTRIES = 2**19


class Laplacian:
    """L = I − D^(−½)·A·D^(−½) of distinct undirected edges [2, E]. Its eigenvalues are in [0, 2].

    An isolated node's row is 0, so that every component adds one eigenvalue 0.
    """

    def __init__(self, edges: Tensor, num_nodes: int) -> None:
        self.edges, self.num_nodes = edges, num_nodes
        isolated = (edges.flatten().bincount(minlength=num_nodes) == 0).nonzero().T.expand(2, -1)
        links = torch.cat([both_ways(edges), isolated], dim=1)
        self.smoother = Propagation(links, num_nodes, self_loops=False).matrix()  # I − L

    @classmethod
    def of(cls, graph: Data) -> Self:
        return cls(distinct_edges(graph), count_nodes(graph))

    def __matmul__(self, x: Tensor) -> Tensor:
        return x - self.smoother @ x

    def to_dense(self) -> Tensor:
        return torch.eye(self.num_nodes) - self.smoother.to_dense()

    def filtered(self, x: Tensor, alpha: float, depth: int = 1) -> Tensor:
        """(I − αL)^depth · x, HASH-CODE's Eq. 9. α = 1 is the low-pass filter I − L."""
        for _ in range(depth):
            x = x.lerp(self.smoother @ x, alpha)
        return x

    def dirichlet_energy(self, x: Tensor) -> float:
        """tr(xᵀLx) / tr(xᵀx), the signal's mean frequency: 0 if it is smooth, and 1 for noise."""
        x = x / x.abs().max().clamp(min=1e-30)
        return max(0.0, float((x * (self @ x)).sum() / x.square().sum().clamp(min=1e-30)))


@dataclass(frozen=True)
class Measure:
    """Weights at frequencies: a count of eigenvalues, or a signal's energy."""

    frequencies: np.ndarray
    weights: np.ndarray

    def totals(self, limits: np.ndarray = BANDS) -> np.ndarray:
        return np.histogram(self.frequencies.clip(0, 2), limits, weights=self.weights)[0].clip(0)

    def shares(self, limits: np.ndarray = BANDS) -> np.ndarray:
        totals = self.totals(limits)
        return totals / (totals.sum() or 1)

    def filtered(self, alpha: float, depth: int = 1) -> "Measure":
        """The energy that (I − αL)^depth leaves."""
        gain = (1 - alpha * self.frequencies) ** depth
        return Measure(self.frequencies, self.weights * gain**2)


class ExactSpectrum:
    """From L = U·diag(λ)·Uᵀ."""

    is_exact = True

    def __init__(self, laplacian: Laplacian) -> None:
        self.laplacian = laplacian
        values, self.eigenvectors = torch.linalg.eigh(laplacian.to_dense())
        # Rounded, so that equal eigenvalues on a band's limit all fall on one side of it.
        self.eigenvalues = values.double().numpy().round(5).clip(0, 2) + 1e-9
        self.density = Measure(self.eigenvalues, np.ones(len(values)))

    def energy(self, x: Tensor) -> Measure:
        """‖u_λᵀx‖² at each λ, for a signal x [nodes, columns]."""
        energy = (self.eigenvectors.T @ x).square().sum(dim=1)
        return Measure(self.eigenvalues, energy.double().numpy())

    def bands(self, x: Tensor) -> Tensor:
        """The part of x in each band, [bands, nodes, columns]. The parts sum to x."""
        parts = (self.eigenvectors[:, inside] for inside in _in_bands(self.eigenvalues))
        return torch.stack([basis @ (basis.T @ x) for basis in parts])


class EstimatedSpectrum:
    """The same from Chebyshev polynomials T_k(I − L): the kernel polynomial method.

    It takes only sparse products. Jackson's damping blurs each eigenvalue by about π/degree.
    """

    is_exact = False

    def __init__(self, laplacian: Laplacian) -> None:
        self.laplacian = laplacian
        angles = np.pi * (np.arange(QUADRATURE_POINTS) + 0.5) / QUADRATURE_POINTS
        self._frequencies = 1 - np.cos(angles)

    @cached_property
    def density(self) -> Measure:
        """Random signs have, on average, the same energy at every eigenvalue."""
        nodes = self.laplacian.num_nodes
        probes = min(1024, max(FEWEST_PROBES, PROBE_ENTRIES // nodes))
        signs = torch.randint(2, (nodes, probes), generator=torch.Generator().manual_seed(0))
        return self.energy((2 * signs - 1) / math.sqrt(probes), DENSITY_DEGREE)

    def energy(self, x: Tensor, degree: int = BAND_DEGREE) -> Measure:
        moments = np.zeros(degree)
        for strip in _strips(x):
            # T_2k = 2·T_k² − T_0 and T_2k+1 = 2·T_k·T_k+1 − T_1: two moments for each product.
            terms = (term.flatten() for term in self._polynomials(strip))
            term, dots = next(terms), []
            for following in islice(terms, degree // 2):
                dots.append([float(term @ term), float(term @ following)])
                term = following
            moments += (2 * np.array(dots) - dots[0]).ravel()
        weights = dct(moments * _jackson(degree), type=3, n=QUADRATURE_POINTS) / QUADRATURE_POINTS
        return Measure(self._frequencies, weights)

    def bands(self, x: Tensor) -> Tensor:
        series = dct(_in_bands(self._frequencies) * 1.0)[:, :BAND_DEGREE] / QUADRATURE_POINTS
        series[:, 0] /= 2
        coefficients = torch.from_numpy(series * _jackson(BAND_DEGREE)).float()
        parts = []
        for strip in _strips(x):
            total, terms = strip.new_zeros(len(series), strip.numel()), self._polynomials(strip)
            for some in coefficients.split(16, dim=1):
                total.addmm_(some, torch.stack([*islice(terms, some.shape[1])]).flatten(1))
            parts.append(total.view(-1, *strip.shape))
        return torch.cat(parts, dim=2)

    def _polynomials(self, x: Tensor) -> Iterator[Tensor]:
        smoother = self.laplacian.smoother
        doubled = smoother.with_values(2 * smoother.values)
        term, following = x, smoother @ x
        while True:
            yield term
            term, following = following, (doubled @ following).sub_(term)


Spectrum = ExactSpectrum | EstimatedSpectrum


def spectrum_of(laplacian: Laplacian) -> Spectrum:
    is_small = laplacian.num_nodes <= EXACT_UP_TO
    return ExactSpectrum(laplacian) if is_small else EstimatedSpectrum(laplacian)


def _in_bands(frequencies: np.ndarray) -> np.ndarray:
    return np.digitize(frequencies, BANDS[1:-1]) == np.arange(len(BANDS) - 1)[:, None]


def _strips(x: Tensor) -> Iterator[Tensor]:
    """A few columns at a time, which stay in the cache through all their products."""
    return (strip.contiguous() for strip in x.split(max(16, STRIP_ENTRIES // len(x)), dim=1))


def _jackson(degree: int) -> np.ndarray:
    k, step = np.arange(degree), np.pi / (degree + 1)
    return ((degree + 1 - k) * np.cos(step * k) + np.sin(step * k) / np.tan(step)) / (degree + 1)
