"""What HashCodePlus reads: each node's frozen text and random signature, at every hop."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.plus.settings import PlusSettings
from overtone.graph import both_ways, node_ids, node_texts
from overtone.propagation import Propagation
from overtone.sparse import SparseMatrix

NODE_FACTS = 6


@dataclass(frozen=True, eq=False)
class Nodes:
    text: Tensor  # Centred unit vectors. A user's is 0.
    signatures: Tensor
    users: Tensor


@dataclass(frozen=True, eq=False)
class Hops:
    text: list[Tensor]  # X, PX, P²X…, where P averages over the neighbours.
    structure: list[Tensor]  # R, SR, S²R…, where S = D^(−½)·A·D^(−½). Empty without signatures.
    lengths: Tensor  # [nodes, hops]: the norm of each of those.
    facts: Tensor  # What the gate knows of a node: [nodes, NODE_FACTS + 2·hops].


def signatures(graph: Data, dim: int) -> Tensor:
    """A random unit vector for each node, the same in any graph that has the node.

    They are nearly orthogonal, so dot products of their hops count the walks between two nodes.
    A node is known by its id, or else by its text and how many nodes before it have that text.
    """
    seen: Counter[str] = Counter()
    drawn = bytearray()
    for name in map(str, node_ids(graph)) if "node_id" in graph else node_texts(graph):
        drawn += hashlib.shake_128(json.dumps([name, seen[name]]).encode()).digest(-(-dim // 8))
        seen[name] += 1
    bits = np.unpackbits(np.frombuffer(drawn, np.uint8).reshape(seen.total(), -(-dim // 8)), axis=1)
    return (2 * torch.from_numpy(bits[:, :dim]).float() - 1) / max(dim, 1) ** 0.5


def spread(nodes: Nodes, edges: Tensor, settings: PlusSettings) -> Hops:
    """Carry the nodes' vectors along the distinct undirected `edges`, to all the neighbours."""
    size = len(nodes.text)
    symmetric = Propagation(both_ways(edges).to(nodes.text.device), size, self_loops=False).matrix()
    rows = symmetric.pattern.rows
    degree = rows.bincount(minlength=size).float()
    mean = symmetric.with_values(1 / degree[rows])
    text = _powers(mean, nodes.text, settings.text_hops)
    structure = (
        _powers(symmetric, nodes.signatures, settings.structure_hops)
        if settings.structure_dim
        else []
    )
    lengths = torch.stack([hop.norm(dim=1) for hop in text + structure], dim=1)
    reach = degree.log1p()[:, None] / 2
    agreement = torch.linalg.vecdot(text[0], text[min(1, settings.text_hops)])
    own = torch.stack([1 / (1 + degree), degree == 0, nodes.users, agreement], dim=1)
    facts = torch.cat([own, reach, mean @ reach, lengths, (lengths + 0.02).log() / 2], dim=1)
    return Hops(text, structure, lengths, facts)


def _powers(matrix: SparseMatrix, x: Tensor, hops: int) -> list[Tensor]:
    found = [x]
    for _ in range(hops):
        found.append(matrix @ found[-1])
    return found
