"""The homophily study: ASP's views of a graph, and every method as the homophily is varied."""

import copy
from dataclasses import replace

import pandas as pd
from torch import Tensor
from torch_geometric.data import Data

from overtone.evaluation.labels import has_classes, node_labels
from overtone.evaluation.statistics import summarise
from overtone.experiment import Experiment
from overtone.graph import distinct_edges, with_nodes
from overtone.homophily import edge_homophily
from overtone.knn import knn_edges
from overtone.mixing import walk_pairs
from overtone.progress import say
from overtone.regions import dense_region
from overtone.synthetic import block_model, rewired

BLOCK_NODES = 1000


def on_features(run: Experiment) -> Experiment:
    """The same experiment with `x`, so that text is encoded once for all the runs."""
    if not has_classes(run.graph):
        raise ValueError(f"{run.dataset} needs one label for each node to have a homophily.")
    graph = copy.copy(run.graph)
    graph.x, graph.text = run.features(), None
    return replace(run, graph=graph)


def views(run: Experiment) -> dict[str, Tensor]:
    """The edges of the graph, of its kNN view and of their l-hop views, at ASP's settings."""
    (method,) = run.single().values()
    edges, x = distinct_edges(run.graph), run.features()
    nearest, hops = knn_edges(x, method.k, method.metric), method.global_hops
    return {
        "Original graph": edges,
        f"{hops} hops on it": walk_pairs(edges, len(x), hops),
        f"kNN graph, k = {method.k}": nearest,
        f"{hops} hops on the kNN graph": walk_pairs(nearest, len(x), hops),
    }


def sweep(run: Experiment) -> pd.DataFrame:
    """`summarise`'s rows for each `graph` and `level`, and the `homophily` that was reached.

    No method is tuned, or told the level.
    """
    options, real = run.options, _small(run.graph, run.options.sweep_nodes)
    methods = run.line_up(options.methods, tuned=False)
    part = "" if real is run.graph else f", {real.num_nodes:,} of its nodes"
    families = {
        "Block model": lambda level: block_model(
            level, nodes=min(BLOCK_NODES, options.sweep_nodes)
        ),
        f"{run.dataset} rewired{part}": lambda level: rewired(real, level),
    }
    frames = []
    for family, make in families.items():
        done = set()
        for level in sorted(options.levels):
            graph = make(level)
            reached = edge_homophily(node_labels(graph), graph.edge_index)
            if round(reached, 2) in done:  # The degrees allow no more.
                continue
            done.add(round(reached, 2))
            say(f"{family}, homophily {reached:.2f}")
            summary = summarise(replace(run, graph=graph).compare(methods))
            frames.append(summary.assign(graph=family, level=level, homophily=reached))
    return pd.concat(frames, ignore_index=True)


def _small(graph: Data, size: int) -> Data:
    """A large graph's best-connected region. It gets a new split, as little is left of any."""
    if graph.num_nodes <= size:
        return graph
    nodes = dense_region(distinct_edges(graph), graph.num_nodes, size)
    region = with_nodes(graph, nodes.bincount(minlength=graph.num_nodes) > 0)
    region.y = node_labels(graph)[nodes]
    return region
