"""Embed many nodes in two passes each: once as a neighbour, once as a centre."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from hashcode_lib.corpus import Corpus, StateTable, distinct_rows
from hashcode_lib.neighbours import NeighbourSampler
from overtone.progress import progress_bar


@torch.no_grad()
def embed_nodes(corpus: Corpus, sampler: NeighbourSampler, nodes: np.ndarray) -> Tensor:
    """A CPU tensor [all nodes, dim] with unit vectors in the rows `nodes` and 0 elsewhere."""
    network = corpus.network
    table = StateTable(corpus, network.context_depth)
    z = torch.zeros(len(corpus.texts), network.dim)
    neighbours = distinct_rows(sampler.fixed(nodes))[0]
    with progress_bar("embedding", len(neighbours) + len(nodes), "text") as bar:
        for chunk in corpus.chunks(neighbours):
            table.fill(chunk)
            bar.update(len(chunk))
        # Like degrees together, so that few neighbour lists are padded to a hub's.
        for chunk in corpus.chunks(nodes[np.argsort(sampler.degree[nodes], kind="stable")]):
            centres = network.read_nodes(corpus, chunk, sampler.fixed(chunk), table)
            z[chunk] = normalize(centres.float()).cpu()
            bar.update(len(chunk))
    return z
