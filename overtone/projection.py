"""Embeddings in two or three dimensions, for the eye."""

import sys
import warnings

import numpy as np
import torch
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import normalize, pad

from overtone.code_hash import remember_code
from overtone.graph import checked_embeddings
from overtone.knn import nearest_neighbours
from overtone.progress import say

FEWEST_FOR_UMAP = 16


@remember_code
def project(
    z: Tensor | ArrayLike, dimensions: int = 2, seed: int = 0, *, neighbours: int = 15
) -> Tensor:
    """UMAP coordinates [rows, dimensions] of the rows of `z`, by cosine distance.

    Rows that point the same way share a point, as do all-zero rows. Fewer than 16 distinct rows
    have no neighbourhoods to keep, and get their principal components.
    """
    if dimensions < 1 or neighbours < 2:
        raise ValueError("project needs at least 1 dimension and 2 neighbours.")
    z = checked_embeddings(z)
    if not len(z):
        return torch.empty(0, dimensions)
    # Adding 0 turns −0 into 0, so that equal rows have equal bytes.
    unit = (normalize(z, eps=1e-30) + 0).contiguous()
    as_bytes = unit.numpy().view(f"V{4 * z.shape[1]}")[:, 0]
    _, first, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    rows = unit[first]
    if len(rows) < max(FEWEST_FOR_UMAP, dimensions + 2):
        left, lengths, _ = torch.linalg.svd(rows - rows.mean(dim=0), full_matrices=False)
        return pad(left * lengths, (0, dimensions))[places, :dimensions]
    # UMAP resizes the OpenMP pool that torch shares. This puts it back.
    with threadpool_limits(torch.get_num_threads(), "openmp"):
        return _umap(rows, dimensions, min(neighbours, len(rows) - 1), seed)[places]


def _umap(rows: Tensor, dimensions: int, neighbours: int, seed: int) -> Tensor:
    if "umap" not in sys.modules:
        say("Starting UMAP. The first time after an install, it compiles for over a minute.")
    try:
        from umap import UMAP
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("project needs UMAP: pip install umap-learn") from error

    say(f"Projecting {len(rows):,} points to {dimensions}-D.")
    options: dict[str, object] = {"n_components": dimensions, "random_state": seed, "n_jobs": 1}
    # UMAP's own search is compiled anew in every process.
    others, distances = nearest_neighbours(rows, neighbours - 1)
    nodes = torch.cat([torch.arange(len(rows))[:, None], others], dim=1)
    options["precomputed_knn"] = (nodes.numpy(), pad(distances, (1, 0)).numpy())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "compatibility_layout")  # An option that 0.5 lacks.
        warnings.filterwarnings("ignore", "precomputed_knn")  # Only `transform` needs an index.
        # UMAP's spectral start is slow, and arbitrary where the neighbour graph falls apart.
        start = "pca" if rows.shape[1] > dimensions else "random"
        umap = UMAP(neighbours, metric="cosine", init=start, **options)
        return torch.from_numpy(umap.fit_transform(rows.numpy()))
