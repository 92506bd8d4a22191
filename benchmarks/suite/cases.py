"""What the suite times. A case prepares its input off the clock, and returns the work."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

import asp_lib
import hashcode_lib
import overtone as ot
from benchmarks.graphs import feature_graph, text_graph, whole_words
from benchmarks.suite import peers
from hashcode_lib.pagerank import important_nodes
from overtone import spectral
from overtone.device import Hardware
from overtone.evaluation.labels import Labels
from overtone.evaluation.probe import classify, standardise
from overtone.graph import adjacency, distinct_edges
from overtone.knn import nearest_neighbours
from overtone.text.encoder import TextEncoder, TextMethod
from overtone.workspace import CHECKOUT, home, notebooks

K, EPOCHS, STEPS = 15, 5, 5


@dataclass(frozen=True)
class Timed:
    work: Callable[[], object]
    peer: Callable[[], object] | None = None
    # The arithmetic that the work needs, and the precision of its products.
    flops: tuple[float, str] | None = None


@dataclass(frozen=True)
class Case:
    prepare: Callable[[int, str], Timed]  # From the nodes and the kind of graph.
    size: float = 1  # Its share of the suite's nodes. 0 is a case without a size.
    peer: str = ""


def texts(nodes: int, kind: str) -> Data:
    return text_graph(nodes, whole_words(TextMethod().encoder), kind)


def command(*words: object) -> Timed:
    line = [sys.executable, *map(str, words)]
    return Timed(partial(subprocess.run, line, check=True, capture_output=True, cwd=home()))


def imports(modules: str, nodes: int, kind: str) -> Timed:
    return command("-c", f"import {modules}")


def loading(suffix: str, nodes: int, kind: str) -> Timed:
    import pandas as pd

    folder = ot.write_graph(feature_graph(nodes, kind), home() / "graph")
    paths = [folder / f"{name}.{suffix}" for name in ("nodes", "edges")]
    for path in paths if suffix == "csv" else []:
        frame = pd.read_parquet(path.with_suffix(".parquet"))
        lists = [name for name in frame if isinstance(frame[name][0], np.ndarray)]
        columns = [pd.DataFrame(np.stack(frame.pop(name))).add_prefix(name) for name in lists]
        pd.concat([frame, *columns], axis=1).to_csv(path, index=False)
    return Timed(partial(ot.read_graph, *paths))


def exporting(nodes: int, kind: str) -> Timed:
    graph = feature_graph(nodes, kind)
    return Timed(partial(ot.write_embeddings, graph.x, graph, home() / "z.parquet"))


def tokenising(nodes: int, kind: str) -> Timed:
    encoder = TextEncoder(TextMethod(), Hardware.choose().device)
    return Timed(partial(encoder.tokenize, texts(nodes, kind).text))


def encoding(precision: Any, nodes: int, kind: str) -> Timed:
    hardware, text = Hardware.choose(None, precision), texts(nodes, kind).text
    encoder = TextEncoder(settings := TextMethod(), hardware.device)
    encode = hardware.autocast()(encoder.encode)
    weights = sum(weight.numel() for weight in encoder.layers.parameters())
    flops = 2 * weights * len(encoder.tokenize(text).ids)
    peer = peers.sentence_transformers(settings, hardware)
    encode(text[:200]), peer(text[:200])
    return Timed(partial(encode, text), partial(peer, text), (flops, precision))


def pagerank(nodes: int, kind: str) -> Timed:
    links = adjacency(distinct_edges(feature_graph(nodes, kind, features=1)), nodes)
    important_nodes(links, np.arange(1), 10)
    return Timed(partial(important_nodes, links, np.arange(nodes), 10))


def knn(search: Any, nodes: int, kind: str) -> Timed:
    x = feature_graph(nodes, kind).x
    work = partial(nearest_neighbours, x, K, search=search)
    if search == "approximate":
        return Timed(work)
    return Timed(work, partial(peers.knn, x, K), (2 * nodes * x.numel(), "fp32"))


def probe(nodes: int, kind: str) -> Timed:
    graph, place = feature_graph(nodes, kind), torch.arange(nodes) % 5
    z, labels = standardise(graph.x), Labels.of(graph.y, place < 3, place == 3)
    return Timed(partial(classify, z, labels), partial(peers.probe, z, labels))


def ranking(nodes: int, kind: str) -> Timed:
    graph = feature_graph(nodes, kind)
    return Timed(lambda: ot.split_links(graph).rank_test(graph.x))


def spectrum(nodes: int, kind: str) -> Timed:
    graph = feature_graph(nodes, kind)
    return Timed(lambda: spectral.spectrum_of(spectral.Laplacian.of(graph)).energy(graph.x))


def projection(nodes: int, kind: str) -> Timed:
    return Timed(partial(ot.project, feature_graph(nodes, kind).x))


def method(cls: Any, stage: str, nodes: int, kind: str) -> Timed:
    """A few steps, with all that comes before the first."""
    if issubclass(cls, asp_lib.method.NetworkMethod):
        graph, chosen = feature_graph(nodes, kind), cls(epochs=EPOCHS)
    else:
        graph, chosen = texts(nodes, kind), cls.preset("quick", steps=STEPS)
    if stage == "fit":
        return Timed(partial(chosen.fit, graph))
    model = chosen.replace(**{"epochs" if "x" in graph else "steps": 0}).fit(graph)
    # Another graph, so that nothing that `fit` computed serves.
    unseen = feature_graph(nodes + 1, kind) if "x" in graph else texts(nodes + 1, kind)
    return Timed(partial(getattr(model, "embed", None) or model.node_vectors, unseen))


def infomax(nodes: int, kind: str) -> Timed:
    graph, dgi = feature_graph(nodes, kind), asp_lib.DGI(epochs=4 * EPOCHS, patience=None)
    return Timed(partial(dgi.fit, graph), partial(peers.infomax, dgi, graph))


def asp_epochs(nodes: int, kind: str) -> Timed:
    from asp_lib.training import train
    from overtone.checkpoint import Checkpoint

    asp, hardware = asp_lib.ASP(epochs=4 * EPOCHS, batch_size=nodes // 5), Hardware.choose()
    inputs = asp.read(feature_graph(nodes, kind), hardware.device)
    network = asp.network(inputs).to(hardware.device)
    network.embed(inputs)
    # Four maps, forward and back. Four covariances and seven spreads, and as many back.
    per_row = 2 * asp.width * (8 * inputs.num_features + 22 * asp.width)
    flops = (per_row * asp.epochs * (nodes // 5), hardware.precision)
    return Timed(partial(train, network, inputs, hardware, None, Checkpoint()), flops=flops)


def notebook(name: str, nodes: int, kind: str) -> Timed:
    given = ["-p", "preset", "smoke"] + ["-p", "neighbours", "[3,30]"] * (name == "efficiency")
    if nodes:
        given += [
            "-p",
            "dataset",
            os.fspath(ot.write_graph(feature_graph(nodes, kind), home() / "g")),
        ]
    return command("-m", "papermill", notebooks() / f"{name}.ipynb", "out.ipynb", *given)


def report(nodes: int, kind: str) -> Timed:
    """Every table and image, from the tracked results."""
    shutil.copytree(CHECKOUT / "reports" / "results", home() / "reports" / "results")
    return command("-m", "papermill", notebooks() / "report.ipynb", "out.ipynb")


CASES = {
    "import overtone": Case(partial(imports, "overtone"), 0),
    "import all three": Case(partial(imports, "overtone, asp_lib, hashcode_lib"), 0),
    "read_graph, Parquet": Case(partial(loading, "parquet"), 5),
    "read_graph, CSV": Case(partial(loading, "csv"), 5),
    "write_embeddings": Case(exporting, 5),
    "tokenise": Case(tokenising, 5),
    "encode, bf16": Case(partial(encoding, "bf16"), 0.5, "sentence-transformers"),
    "encode, fp32": Case(partial(encoding, "fp32"), 0.5, "sentence-transformers"),
    "PageRank, every node": Case(pagerank),
    "kNN, exact": Case(partial(knn, "exact"), 2, "scikit-learn"),
    "kNN, approximate": Case(partial(knn, "approximate"), 5),
    "probe": Case(probe, 5, "scikit-learn"),
    "split and rank links": Case(ranking, 5),
    "spectrum": Case(spectrum),
    "UMAP": Case(projection),
    "DGI, 20 epochs": Case(infomax, 0.5, "PyG"),
    "ASP, 20 mini-batches": Case(asp_epochs),
    **{
        f"{library.__name__}.{name}.{stage}": Case(
            partial(method, getattr(library, name), stage), size
        )
        for library, size in [(asp_lib, 0.5), (hashcode_lib, 0.1)]
        for name in library.__all__
        for stage in ("fit", "embed")
    },
    **{
        f"{path.stem} notebook": Case(
            partial(notebook, path.stem), 0.5 * (path.stem != "efficiency")
        )
        for path in sorted(notebooks().glob("*.ipynb"))
        if path.stem != "report"
    },
    "report notebook": Case(report, 0),
}
