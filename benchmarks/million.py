"""ASP, ASPPlus and HASH-CODE on a generated graph of a million nodes, beside a smaller one.

python -m benchmarks.million [--methods ASP ASPPlus HashCode] [--nodes 1000000]
"""

import argparse
import time
from contextlib import suppress
from typing import Any

import numpy as np
from tabulate import tabulate

import asp_lib
import overtone as ot
from benchmarks.graphs import KINDS, feature_graph, text_graph, whole_words
from benchmarks.isolated import isolated, peak_gigabytes
from hashcode_lib import HashCode
from overtone.device import Hardware
from overtone.evaluation.labels import split_masks
from overtone.evaluation.probe import classify_splits
from overtone.method import Moment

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


def text_steps(nodes: int, kind: str, reuse: bool, steps: int) -> dict[str, str]:
    method = HashCode(**{} if reuse else NO_REUSE, validate_every=None, steps=10**6)
    graph, times, peaks = text_graph(nodes, whole_words(method.encoder), kind), [], []

    def watch(moment: Moment) -> None:
        if moment.step:
            times.append(time.perf_counter() - started)
            peaks.append(peak_gigabytes())
        if moment.step > steps:
            raise KeyboardInterrupt

    started = time.perf_counter()
    with suppress(ot.Interrupted):
        method.fit(graph, watch=watch)
    first, last = np.diff(times)[:10], np.diff(times)[-max(1, steps // 2) :]
    return {
        "HASH-CODE": "default" if reuse else "nothing reused",
        "Nodes": f"{nodes:,}",
        "First step after, s": f"{times[0]:.0f}",
        "Peak GB by then": f"{peaks[0]:.1f}",
        "Early steps, s": f"{first.mean():.2f}",
        "Later steps, s": f"{last.mean():.2f}",
        "Steps": str(steps),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["ASP", "ASPPlus", "HashCode"])
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0])
    parser.add_argument("--steps", type=int, default=200, help="of HASH-CODE at its defaults")
    given = parser.parse_args()
    print(f"{given.kind} graphs on {Hardware.choose()}")
    for name in given.methods:
        if name == "HashCode":
            rows = [
                isolated(text_steps, nodes, given.kind, reuse, steps)
                for reuse, steps in [(True, given.steps), (False, 8)]
                for nodes in (given.nodes // 50, given.nodes)
            ]
        else:
            sizes = (given.nodes // 10, given.nodes)
            rows = [isolated(embed_features, name, nodes, given.kind) for nodes in sizes]
        print(f"\n{tabulate(rows, 'keys', 'pipe', disable_numparse=True)}", flush=True)


if __name__ == "__main__":
    main()
