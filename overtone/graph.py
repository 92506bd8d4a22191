"""Checked, read-only views of a PyG `Data`, and new graphs from its parts."""

import hashlib
import json
import math

import numba
import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import subgraph

from overtone.memory import require_memory

# All that a label-free method may see of the nodes.
NODE_INPUTS = ("text", "x", "node_id", "node_type")


def count_nodes(graph: Data) -> int:
    """The number of nodes. PyG alone would miss isolated nodes that only have text."""
    if not isinstance(graph, Data):
        raise TypeError(
            f"Expected a torch_geometric.data.Data, got {type(graph).__name__}. "
            "Load one with overtone.load(name) or build Data(edge_index=..., text=[...])."
        )
    if "text" in graph and "num_nodes" not in graph and "x" not in graph:
        return len(graph.text)
    return int(graph.num_nodes or 0)


def node_texts(graph: Data) -> list[str]:
    """One string per node."""
    num_nodes = count_nodes(graph)
    if "text" not in graph or isinstance(graph.text, str):
        raise ValueError("This method reads text. Set graph.text to one string per node.")
    texts = list(graph.text)
    if len(texts) != num_nodes or not texts:
        raise ValueError(f"graph.text has {len(texts)} entries for {num_nodes} nodes.")
    for node, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"graph.text[{node}] is {text!r}. Use '' for a node without text.")
    return texts


def node_ids(graph: Data) -> list[str] | list[int]:
    """`graph.node_id`, or else the nodes' numbers."""
    num_nodes = count_nodes(graph)
    ids = graph.node_id if "node_id" in graph else range(num_nodes)
    if len(ids) != num_nodes:
        raise ValueError(f"graph.node_id has {len(ids)} entries for {num_nodes} nodes.")
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def user_mask(graph: Data) -> np.ndarray:
    """The users of a user–item graph: each `node_type` that is called "user" or has no text.

    All false unless there are items too.
    """
    users = np.zeros(count_nodes(graph), bool)
    if "node_type" not in graph:
        return users
    types = np.asarray(
        graph.node_type.cpu() if torch.is_tensor(graph.node_type) else graph.node_type
    )
    if types.shape != users.shape:
        raise ValueError(f"graph.node_type needs one entry for each of {len(users)} nodes.")
    if types.dtype.kind in "OU":
        types = np.strings.lower(np.strings.strip(types.astype(str)))
        users = np.isin(types, ["user", "users"])
    if "text" in graph and not users.any():
        has_text = np.array([bool(text.strip()) for text in node_texts(graph)])
        users = ~np.isin(types, types[has_text])
    return users & ~users.all()


def checked_features(graph: Data) -> Tensor:
    """`graph.x` as a dense, finite float32 CPU tensor with one row per node."""
    num_nodes = count_nodes(graph)
    if _is_sparse(graph.x):
        needs = {"Keep fewer features, or reduce them first": 8 * math.prod(graph.x.shape)}
        require_memory("A dense copy of graph.x", needs)
    x = torch.as_tensor(graph.x.toarray() if issparse(graph.x) else graph.x)
    x = x.detach().cpu().to_dense().float()
    if x.ndim != 2 or len(x) != num_nodes or not x.numel():
        raise ValueError(f"graph.x must have shape [{num_nodes}, features], not {list(x.shape)}.")
    if not _finite_rows(x).all():
        node, column = (~x.isfinite()).nonzero()[0].tolist()
        raise ValueError(f"graph.x[{node}, {column}] is {x[node, column]}. Fill or drop it.")
    return x


def checked_embeddings(z: ArrayLike | Tensor, num_nodes: int | None = None) -> Tensor:
    """`z` as a finite float32 CPU tensor [nodes, dim]."""
    z = (z if isinstance(z, Tensor) else torch.from_numpy(np.array(z))).detach().cpu().float()
    if z.ndim != 2 or not z.shape[1] or num_nodes not in (None, len(z)):
        raise ValueError(f"Expected embeddings [{num_nodes or 'nodes'}, dim], got {[*z.shape]}.")
    if not (is_finite := _finite_rows(z)).all():
        raise ValueError(f"Row {int(is_finite.int().argmin())} holds NaN or infinite values.")
    return z


def checked_edges(edges: Tensor, num_nodes: int, name: str = "edge_index") -> Tensor:
    """`edges` as a CPU int64 tensor [2, E] whose entries are all nodes."""
    edges = torch.as_tensor(edges).cpu()
    if edges.ndim != 2 or len(edges) != 2:
        raise ValueError(f"{name} must have shape [2, edges], not {list(edges.shape)}.")
    if edges.numel() and (edges.is_floating_point() or edges.dtype == torch.bool):
        raise TypeError(f"{name} must hold integers, not {edges.dtype}.")
    if (is_outside := (edges < 0) | (edges >= num_nodes)).any():
        outside = edges[is_outside]
        raise ValueError(f"{name} names node {int(outside[0])}; nodes are 0 to {num_nodes - 1}.")
    return edges.long()


def distinct_edges(graph: Data) -> Tensor:
    """Each undirected edge once, as sorted columns (low, high), without self-loops."""
    num_nodes = count_nodes(graph)
    if graph.edge_index is None:
        raise ValueError("The graph has no edge_index. Give a [2, edges] tensor of node numbers.")
    one, other = checked_edges(graph.edge_index, num_nodes).numpy()
    keys = (np.minimum(one, other) * num_nodes + np.maximum(one, other))[one != other]
    keys.sort()  # Several times as fast as torch's, which also keeps the order.
    return torch.from_numpy(np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], num_nodes)))


def both_ways(edges: Tensor) -> Tensor:
    return torch.cat([edges, edges.flip(0)], dim=1)


def without(edges: Tensor, removed: Tensor, num_nodes: int) -> Tensor:
    """`edges` less those that `removed` names, in either direction."""
    return edges[:, ~has_edges(adjacency(removed, num_nodes), *edges.numpy())]


def adjacency(edges: Tensor, num_nodes: int) -> csr_array:
    """The symmetric boolean adjacency matrix of `edges`, with sorted rows."""
    rows, columns = both_ways(edges).numpy()
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(num_nodes, num_nodes))


def text_graph(edges: np.ndarray, texts: list[str], **attributes: object) -> Data:
    """A graph with each of `edges` [2, E] once in both directions, and without self-loops."""
    links = adjacency(torch.from_numpy(edges[:, edges[0] != edges[1]]), len(texts))
    edge_index = torch.from_numpy(np.stack(links.tocoo().coords, dtype=np.int64))
    return Data(edge_index=edge_index, num_nodes=len(texts), text=texts, **attributes)


def are_linked(links: csr_array, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A boolean [len(left), len(right)]: is the pair an edge, or one node twice?"""
    # Slicing reads these rows whole and makes a pass over the nodes. That pays for many pairs.
    slicing = (links.indptr[left + 1] - links.indptr[left]).sum() + links.shape[1] / 10
    if slicing < len(left) * len(right):
        return links[left][:, right].toarray() | (left[:, None] == right)
    return has_edges(links, left[:, None], right) | (left[:, None] == right)


def has_edges(links: csr_array, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Whether each pair of the broadcast arrays is an edge, at a cost that ignores graph size."""
    left, right = np.broadcast_arrays(left, right)
    links.sort_indices()
    found = _look_up(links.indptr, links.indices, left.flatten(), right.flatten())
    return found.reshape(left.shape)


@numba.njit(cache=True)
def _look_up(
    indptr: np.ndarray, indices: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    found = np.zeros(len(left), np.bool_)
    for pair, node in enumerate(left):
        if node >= 0:
            row = indices[indptr[node] : indptr[node + 1]]
            place = np.searchsorted(row, right[pair])
            found[pair] = place < len(row) and row[place] == right[pair]
    return found


def with_edges(graph: Data, edges: Tensor) -> Data:
    """The same nodes with only `edges`. Labels, masks and edge attributes stay behind."""
    inputs = {name: graph[name] for name in NODE_INPUTS if name in graph}
    return Data(edge_index=both_ways(edges), num_nodes=count_nodes(graph), **inputs).clone()


def with_nodes(graph: Data, kept: Tensor) -> Data:
    """Only the nodes of the mask `kept`, renumbered in order, and the edges among them."""
    nodes = kept.nonzero()[:, 0].tolist()
    inputs = {name: graph[name] for name in NODE_INPUTS if name in graph}
    if "x" in graph:
        inputs["x"] = checked_features(graph)
    for name, values in inputs.items():
        inputs[name] = (
            values[nodes] if torch.is_tensor(values) else np.array(values, object)[nodes].tolist()
        )
    edges = subgraph(kept, distinct_edges(graph), relabel_nodes=True, num_nodes=len(kept))[0]
    return Data(edge_index=both_ways(edges), num_nodes=len(nodes), **inputs)


def fingerprint(graph: Data, validation: Tensor | None) -> str:
    """A hash of everything that a method is given."""
    digest = hashlib.sha256()
    names = (*NODE_INPUTS, "y", "train_mask", "val_mask")
    content = {name: graph[name] for name in names if name in graph}
    for name, value in {"edges": distinct_edges(graph), "held": validation, **content}.items():
        value = checked_features(graph) if name == "x" and _is_sparse(value) else value
        if isinstance(value, Tensor) or (name == "x" and isinstance(value, np.ndarray)):
            value = torch.as_tensor(value).detach().cpu().to_dense().contiguous()
            digest.update(f"{name} {value.dtype} {value.shape}".encode())
            digest.update(value.flatten().view(torch.uint8).numpy().data)
        else:
            entries = np.asarray(value, dtype=object).tolist()
            digest.update(json.dumps([name, entries], default=repr).encode())
    digest.update(str(count_nodes(graph)).encode())
    return digest.hexdigest()


def _finite_rows(x: Tensor) -> Tensor:
    """Without the copies of `x` that `isfinite` makes."""
    return x.amax(dim=1).isfinite() & x.amin(dim=1).isfinite()


def _is_sparse(x: object) -> bool:
    return issparse(x) or (isinstance(x, Tensor) and x.layout != torch.strided)
