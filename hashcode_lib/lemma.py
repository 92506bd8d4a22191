"""The lemma of Appendix A, tried numerically: gradient descent against the eigendecomposition.

Each vertex x has a free vector f(x). With w_x its share of the degrees and rows F_x = √w_x·f(x),

    Eq. 10:  ‖(I − αL) − FFᵀ‖²  =  Eq. 2  −  2(1 − α)·E‖f‖²  +  const.

The paper drops the middle term, which is constant only on a sphere. Without it, α merely scales
the optimum: FFᵀ has eigenvalues α(1 − λ) under Eq. 2, and 1 − αλ under Eq. 10.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import coalesce, remove_isolated_nodes, subgraph

from hashcode_lib.pagerank import important_nodes
from overtone.graph import adjacency, count_nodes, distinct_edges
from overtone.regions import dense_region
from overtone.spectral import Laplacian

NODES, STEPS = 80, 1000
LOSSES = ("Eq. 10, matrix factorisation", "Eq. 2, as trained")


def small_graphs(graph: Data) -> dict[str, Tensor]:
    """The edges of a small region, and of the view graph of SC's positive pairs on it.

    SC pairs a node's subgraph with that of its most important neighbour. The other four losses
    pair two views of one node, so their view graphs are matchings, with only λ = 0 and λ = 2.
    """
    edges, num_nodes = distinct_edges(graph), count_nodes(graph)
    if not edges.numel():
        raise ValueError("The lemma needs a graph with edges.")
    region = subgraph(dense_region(edges, num_nodes, NODES), edges, num_nodes=num_nodes)[0]
    edges, _, kept = remove_isolated_nodes(region, num_nodes=num_nodes)
    size = int(kept.sum())
    pairs = torch.from_numpy(important_nodes(adjacency(edges, size), np.arange(size), 2)[0].T)
    return {"Data graph": edges, "View graph of SC": coalesce(pairs.long().sort(dim=0).values)}


def population_loss(factor: Tensor, smoother: Tensor, alpha: Tensor) -> Tensor:
    """Eq. 2 over all pairs, −2α·Σ w_xx'·f(x)ᵀf(x') + Σ w_x·w_x'·(f(x)ᵀf(x'))², from F and I − L."""
    gram = factor @ factor.mT
    return (gram * (gram - 2 * alpha * smoother)).sum(dim=(-2, -1))


def factorisation_loss(factor: Tensor, smoother: Tensor, alpha: Tensor) -> Tensor:
    """Eq. 10, ‖(I − αL) − FFᵀ‖²."""
    kernel = (1 - alpha) * torch.eye(len(smoother)) + alpha * smoother
    return (kernel - factor @ factor.mT).square().sum(dim=(-2, -1))


def trial(
    graph: Data, *, alphas: Sequence[float] = (0.3, 0.6, 1.0), rank: int | None = None
) -> pd.DataFrame:
    """One row per graph, loss, α and eigenvector u of L: the `predicted` and `learned` uᵀFFᵀu.

    `aligned` is the share of FFᵀ that those eigenvectors explain. It is 1 if they are its own.
    With a `rank`, only that many of the lowest frequencies should get weight.
    """
    frames = []
    for name, edges in small_graphs(graph).items():
        smoother = Laplacian(edges, int(edges.max()) + 1).smoother.to_dense()
        frequencies, basis = torch.linalg.eigh(torch.eye(len(smoother)) - smoother)
        alpha, width = torch.tensor(alphas)[:, None], min(rank or len(basis), len(basis))
        optima = [1 - alpha * frequencies, alpha * (1 - frequencies)]
        for label, loss, optimum in zip(
            LOSSES, [factorisation_loss, population_loss], optima, strict=True
        ):
            generator = torch.Generator().manual_seed(0)
            factor = 0.01 * torch.randn(len(alphas), len(basis), width, generator=generator)
            descent = torch.optim.SGD([factor.requires_grad_()], lr=0.1, momentum=0.9)
            for _ in range(STEPS):
                descent.zero_grad()
                loss(factor, smoother, alpha[..., None]).sum().backward()
                descent.step()
            predicted = optimum.clamp(min=0) * (torch.arange(len(basis)) < width)
            for value, learned, expected in zip(alphas, factor.detach(), predicted, strict=True):
                columns = {"graph": name, "loss": label, "alpha": value, "frequency": frequencies}
                found = _weights(basis.T @ learned, frequencies)
                frames.append(pd.DataFrame(columns | {"predicted": expected} | found))
    return pd.concat(frames, ignore_index=True)


def verdicts(rows: pd.DataFrame) -> pd.DataFrame:
    """For each graph, loss and α of `trial`: what gradient descent found, and how closely."""
    is_kept, error = rows["learned"] > 0.01 * rows["alpha"], rows["learned"] - rows["predicted"]
    rows = rows.assign(error=error.abs(), kept=rows["frequency"].where(is_kept))
    columns = {
        "Eigenvectors kept": ("kept", "count"),
        "Highest λ kept": ("kept", "max"),
        "Largest weight": ("learned", "max"),
        "Largest error": ("error", "max"),
        "Share in L's eigenvectors": ("aligned", "first"),
    }
    return rows.groupby(["graph", "loss", "alpha"], sort=False).agg(**columns).round(3)


def _weights(coordinates: Tensor, frequencies: Tensor) -> dict[str, object]:
    """A repeated eigenvalue has no preferred eigenvectors, so those of FFᵀ within it serve."""
    gram = coordinates @ coordinates.T
    starts = (frequencies.diff() > 1e-4).nonzero()[:, 0] + 1
    spaces = torch.arange(len(gram)).tensor_split(starts)
    learned = torch.cat([torch.linalg.eigvalsh(gram[rows][:, rows]).flip(0) for rows in spaces])
    return {"learned": learned, "aligned": float(learned.square().sum() / gram.square().sum())}
