"""A user's own splits: by a part that is named for each item, or by time."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import coalesce

from overtone.graph import checked_edges, count_nodes


def by_time(times: np.ndarray, validation_share: float, test_share: float) -> np.ndarray:
    """0, 1 or 2 for each item: the latest are for test, and those before them for validation.

    Items of one time stay together, so the shares are only approached.
    """
    _, place, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) < 3:
        raise ValueError("A split by time needs three different times. Do without: time=False.")
    before = np.concatenate([[0], counts.cumsum()[:-1]]) / len(times)
    test = 2 + np.abs(before[2:] - (1 - test_share)).argmin()
    validation = 1 + np.abs(before[1:test] - (before[test] - validation_share)).argmin()
    return np.digitize(place, [validation, test])


def earliest(edges: Tensor, values: Tensor, num_nodes: int) -> Tensor:
    """For each of `distinct_edges`, its least value. An edge that training sees is never tested."""
    edges = edges.sort(dim=0).values
    kept = edges[0] != edges[1]
    return coalesce(edges[:, kept], values[kept], num_nodes, reduce="min")[1]


def edge_values(graph: Data, name: str) -> Tensor:
    """`edge_split` or `edge_time`, from one value per column of `edge_index` to one per edge."""
    edges = checked_edges(graph.edge_index, count_nodes(graph))
    values = torch.as_tensor(graph[name]).cpu()
    allowed = torch.isin(values, torch.arange(3)) if name == "edge_split" else values.isfinite()
    if values.shape != edges.shape[1:] or not allowed.all():
        each = "0 (train), 1 (validation) or 2 (test)" if name == "edge_split" else "a number"
        raise ValueError(f"graph.{name} needs {each} for each of {edges.shape[1]} edges.")
    return earliest(edges, values.long() if name == "edge_split" else values, count_nodes(graph))
