"""Embed many nodes in two passes each: once as a neighbour, once as a centre."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from hashcode_lib.corpus import Corpus
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.states import StateTable
from overtone import disk, processes
from overtone.progress import progress_bar


@torch.no_grad()
def embed_nodes(
    corpus: Corpus,
    sampler: NeighbourSampler,
    nodes: np.ndarray,
    *,
    table: StateTable | None = None,
    out: str | Path | None = None,
) -> Tensor:
    """A CPU tensor [all nodes, dim] with unit vectors in the rows `nodes` and 0 elsewhere.

    `table` is one whose rows hold at the present weights.
    """
    table = table or StateTable(corpus, corpus.network.context_depth)
    return disk.collect(_blocks(corpus, sampler, nodes, table), len(corpus.texts), out)


def _blocks(
    corpus: Corpus, sampler: NeighbourSampler, nodes: np.ndarray, table: StateTable
) -> Iterator[disk.Block]:
    def read(centres: np.ndarray) -> Tensor:
        states = corpus.network.read_nodes(corpus, centres, sampler.fixed(centres), table)
        return normalize(states.float())

    neighbours = sampler.all_fixed(nodes)
    with progress_bar("embedding", len(neighbours) + len(nodes), "text") as bar:
        for chunk in corpus.chunks(neighbours):
            table.fill(chunk)
            bar.update(len(chunk))
        # Like degrees together, so that few neighbour lists are padded to a hub's.
        for chunk in corpus.chunks(nodes[np.argsort(sampler.degree[nodes], kind="stable")]):
            yield chunk, processes.together(chunk, read)
            bar.update(len(chunk))
