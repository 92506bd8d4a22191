"""ASP, ASPPlus and HASH-CODE on a generated graph of a million nodes, beside a smaller one.

python -m benchmarks.million [--methods ASP ASPPlus HashCode] [--nodes 1000000]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tabulate import tabulate
from torch_geometric.data import Data

import asp_lib
import overtone as ot
from benchmarks.graphs import KINDS, feature_graph, text_graph, whole_words
from benchmarks.isolated import isolated, peak_gigabytes
from hashcode_lib import GraphFormers, HashCode
from overtone.device import Hardware
from overtone.evaluation.labels import split_masks
from overtone.evaluation.probe import classify_splits
from overtone.method import Moment
from overtone.workspace import home

SCORED_NODES = 20_000
# Nothing is kept from one step for the next, so that both sizes do the same work.
NO_REUSE: dict[str, Any] = {"trained_layers": None, "refresh_every": 0, "neighbours": 5}


def embed_features(name: str, nodes: int, kind: str) -> dict[str, str]:
    graph, started = feature_graph(nodes, kind), time.perf_counter()
    z = getattr(asp_lib, name)().fit(graph).embed(graph)
    row = {"Method": name, "Nodes": f"{nodes:,}", "Edges": f"{graph.num_edges // 2:,}"}
    row |= {"Seconds": f"{time.perf_counter() - started:.0f}", "Peak GB": f"{peak_gigabytes():.1f}"}
    y, masks = graph.y[:SCORED_NODES], split_masks(graph)[..., :SCORED_NODES]
    spread = ot.RawFeatures(hops=3).fit(graph).embed(graph)
    for column, values in {"Accuracy": z, "Raw": graph.x, "Propagated": spread}.items():
        correct = classify_splits(values[:SCORED_NODES], y, masks[:, :2]) == y
        row[column] = f"{correct[masks[:, 2]].float().mean():.1%}"
    return row


def steps(method: Any, graph: Data, count: int) -> tuple[Any, float, float, str]:
    """The model, the seconds and the peak until its first step, and a later step's seconds."""
    times, peaks, started = [], [], time.perf_counter()

    def watch(moment: Moment) -> None:
        times.append(time.perf_counter() - started)
        peaks.append(peak_gigabytes())
        if moment.step == count:
            raise KeyboardInterrupt

    try:
        model = method.replace(steps=10**6).fit(graph, watch=watch)
    except ot.Interrupted as stopped:
        model = stopped.model
    return model, times[1], peaks[1], f"{np.diff(times[1:]).mean():.2f}"


def train_on_text(nodes: int, kind: str, count: int) -> dict[str, str]:
    graph = text_graph(nodes, whole_words(HashCode().encoder), kind)
    model, first, peak, early = steps(HashCode(), graph, count)
    row = {"Nodes": f"{nodes:,}", "First step after, s": f"{first:.0f}"}
    row |= {"Peak GB by then": f"{peak:.1f}", "A step, s": early}
    with TemporaryDirectory(dir=home()) as folder:
        started = time.perf_counter()
        model.embed(graph, out=Path(folder, "z.npy"))
        row["Embedding to disk, s"] = f"{time.perf_counter() - started:.0f}"
    for kind_of_model in (HashCode, GraphFormers):
        name = f"A step of {kind_of_model.__name__} once all texts are read, s"
        row[name] = steps(kind_of_model(), graph, count)[3]
    return row | {"A step with nothing reused, s": steps(HashCode(**NO_REUSE), graph, 6)[3]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["ASP", "ASPPlus", "HashCode"])
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0])
    parser.add_argument("--steps", type=int, default=100, help="in each timing of HASH-CODE")
    given = parser.parse_args()
    print(f"{given.kind} graphs on {Hardware.choose()}")
    for name in given.methods:
        if name == "HashCode":
            sizes = (given.nodes // 50, given.nodes)
            rows = [isolated(train_on_text, nodes, given.kind, given.steps) for nodes in sizes]
        else:
            sizes = (given.nodes // 10, given.nodes)
            rows = [isolated(embed_features, name, nodes, given.kind) for nodes in sizes]
        print(f"\n{tabulate(rows, 'keys', 'pipe', disable_numparse=True)}", flush=True)


if __name__ == "__main__":
    main()
