"""What labels, features and embeddings look like in a graph's frequencies."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data
from torch_geometric.utils import subgraph

from overtone.code_hash import remember_code
from overtone.evaluation.labels import has_classes, label_matrix, node_labels, split_masks
from overtone.evaluation.probe import classify_splits, standardise
from overtone.evaluation.proportions import accuracy
from overtone.progress import progress_bar
from overtone.regions import dense_region
from overtone.runs import Runner
from overtone.spectral.spectrum import BANDS, Laplacian, Measure, Spectrum, spectrum_of

BAND_NAMES = [f"{low:.1f}–{high:.1f}" for low, high in pairwise(BANDS)]
DEPTHS = (0, 1, 2, 4, 8, 16, 32, 64)
DRAWN_NODES = 200


def label_signal(graph: Data) -> Tensor:
    """Centred class indicators [nodes, classes]. A node without a label is 0."""
    members = label_matrix(graph).float()
    known = members.any(dim=1, keepdim=True)
    return (members - members.sum(dim=0) / known.sum().clamp(min=1)) * known


def band_energy(spectrum: Spectrum, graph: Data, signals: Mapping[str, Tensor]) -> pd.DataFrame:
    """Each band's `share` of each signal's energy, with those of the labels and of white noise.

    Signals are read as the probe reads them: unit rows, centred.
    """
    centred = {"Labels": label_signal(graph)} if "y" in graph else {}
    centred |= {name: standardise(x) for name, x in signals.items()}
    measures = {name: spectrum.energy(x) for name, x in centred.items()}
    rows = [
        {"signal": name, "band": band, "share": share}
        for name, measure in (measures | {"White noise": spectrum.density}).items()
        for band, share in zip(BAND_NAMES, measure.shares(), strict=True)
    ]
    return pd.DataFrame(rows)


def band_accuracy(graph: Data, signals: Mapping[str, Tensor], runner: Runner) -> pd.DataFrame:
    """The probe's test accuracy on each band of each signal, and on all of it."""
    y, masks, edges = node_labels(graph), split_masks(graph), Laplacian.of(graph).edges
    rows = [
        {"signal": name, "band": band, **accuracy(predicted == y, masks[:, 2])}
        for name, x in signals.items()
        for band, predicted in zip(
            [*BAND_NAMES, "all"],
            runner.derive(_classify_bands, edges, x, y, masks[:, :2]),
            strict=True,
        )
    ]
    return pd.DataFrame(rows)


def smoothing(graph: Data, x: Tensor, alphas: list[float], runner: Runner) -> pd.DataFrame:
    """The Dirichlet `energy` of (I − αL)^depth·x, and with labels the probe's accuracy on it."""
    laplacian, rows = Laplacian.of(graph), []
    with progress_bar("smoothing", len(alphas) * len(DEPTHS), "depth") as bar:
        for alpha in alphas:
            signal = standardise(x)
            for done, depth in pairwise((0, *DEPTHS)):
                signal = laplacian.filtered(signal, alpha, depth - done)
                row = {"alpha": alpha, "depth": depth, "energy": laplacian.dirichlet_energy(signal)}
                if has_classes(graph):
                    y, masks = node_labels(graph), split_masks(graph)
                    predicted = runner.derive(classify_splits, signal, y, masks[:, :2])
                    row |= accuracy(predicted == y, masks[:, 2])
                rows.append(row)
                bar.update()
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class DrawnSignal:
    """One signal on a region small enough to draw. Filters act on the whole graph."""

    laplacian: Laplacian
    signal: Tensor  # [nodes, 1]
    energy: Measure
    nodes: Tensor
    positions: np.ndarray  # [drawn nodes, 2]
    edges: np.ndarray  # [2, E], as rows of `positions`

    def values(self, alpha: float = 0, depth: int = 1) -> np.ndarray:
        return self.laplacian.filtered(self.signal, alpha, depth)[self.nodes, 0].numpy()


def drawn_signal(spectrum: Spectrum, x: Tensor) -> DrawnSignal:
    """The first principal component of x, on the graph's best-connected region."""
    laplacian, x = spectrum.laplacian, standardise(x)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        signal = x @ torch.svd_lowrank(x, q=min(8, *x.shape), niter=8)[2][:, :1]
    signal = normalize(signal, dim=0) * len(signal) ** 0.5
    nodes = dense_region(laplacian.edges, laplacian.num_nodes, DRAWN_NODES)
    edges = subgraph(nodes, laplacian.edges, relabel_nodes=True, num_nodes=len(x))[0].numpy()
    drawing = nx.empty_graph(len(nodes))
    drawing.add_edges_from(edges.T.tolist())
    positions = np.array([*nx.kamada_kawai_layout(drawing).values()])
    return DrawnSignal(laplacian, signal, spectrum.energy(signal), nodes, positions, edges)


@remember_code
def _classify_bands(edges: Tensor, x: Tensor, y: Tensor, masks: Tensor) -> Tensor:
    bands = spectrum_of(Laplacian(edges, len(x))).bands(standardise(x))
    return torch.stack([classify_splits(part, y, masks) for part in (*bands, x)])
