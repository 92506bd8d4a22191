"""The paths that large graphs take, on small ones and against the plain paths."""

import re
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import pairwise_distances
from torch.utils._python_dispatch import TorchDispatchMode

import asp_lib.asp
import asp_lib.plus
import overtone as ot
from asp_lib import ASP, GCN, ASPPlus
from benchmarks.graphs import feature_graph
from hashcode_lib import GraphFormers, HashCode, HashCodePlus
from hashcode_lib.corpus import Corpus
from hashcode_lib.training import Trainer
from overtone import disk, export, knn
from overtone.device import Hardware
from overtone.graph import adjacency, are_linked, distinct_edges, has_edges
from overtone.synthetic import block_model
from tests.conftest import needs_gpu


@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_the_approximate_knn_has_true_distances_and_states_its_recall(metric, blocks, capsys):
    x = blocks(nodes=2000).x
    x[5:50], x[-30:] = x[0], 0
    found, distances = knn.nearest_neighbours(x, 10, metric, "approximate")
    true = pairwise_distances((x != 0 if metric == "jaccard" else x).numpy(), metric=metric)
    np.fill_diagonal(true, np.inf)
    np.testing.assert_allclose(distances, np.take_along_axis(true, found.numpy(), 1), atol=1e-5)
    assert found.sort().values.diff().all()
    recall = (distances.numpy() <= np.sort(true)[:, 9:10] + 1e-5).mean()
    assert recall > 0.9
    assert abs(int(re.search(r"(\d+)%", capsys.readouterr().err)[1]) - 100 * recall) < 3
    assert knn.nearest_neighbours(x, 10, metric, "approximate")[0].equal(found)


def test_large_graphs_take_the_large_paths_unasked_and_say_so(monkeypatch, capsys):
    monkeypatch.setattr(knn, "EXACT_UP_TO", 1500)
    monkeypatch.setattr(asp_lib.asp, "WHOLE_GRAPH_UP_TO", 1500)
    monkeypatch.setattr(asp_lib.asp, "BATCH_SIZE", 256)
    graph = feature_graph(2000)
    results = ot.compare([ASP(width=32, epochs=60), ASPPlus()], graph, task="node", device="cpu")
    accuracy, said = results.set_index("method")["Accuracy"], capsys.readouterr().err
    assert min(accuracy["ASP"], accuracy["ASPPlus"]) > accuracy["Raw features"] + 0.1
    assert "mini-batch variant" in said
    assert "kNN graph is approximate" in said


@pytest.mark.parametrize(
    "settings", [{"hops": 2}, {"hops": 0, "global_graph": "knn", "attribute_weight": 0}]
)
def test_with_nothing_dropped_a_batch_of_all_nodes_is_the_papers_asp(settings, blocks, device):
    graph, kept = blocks(), {"dropout": 0, "edge_drop": 0, "knn_edge_drop": 0, "precision": "fp32"}
    method = ASP(**settings, **kept, width=16, k=5, epochs=5)
    whole, batched = (method.replace(batch_size=n).fit(graph, device=device) for n in (None, 999))
    losses = [[row["loss"] for row in m.training.history] for m in (whole, batched)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)
    torch.testing.assert_close(batched.embed(graph), whole.embed(graph), atol=1e-3, rtol=0)


def test_aspplus_trains_on_its_moments_as_on_its_nodes(monkeypatch, device):
    graph = block_model(0.8)
    on_moments = ASPPlus().fit(graph, device=device).embed(graph)
    monkeypatch.setattr(asp_lib.plus, "TALL", 10**6)
    on_nodes = ASPPlus().fit(graph, device=device).embed(graph)
    torch.testing.assert_close(on_moments, on_nodes, atol=1e-3, rtol=0)


def test_mapped_token_and_neighbour_states_give_the_same_model(tiny, graph, monkeypatch, workspace):
    method = HashCode(**tiny | {"trained_layers": 1})
    in_memory = method.fit(graph, device="cpu").embed(graph)
    Corpus.forget()
    monkeypatch.setattr(disk, "MAPPED_ABOVE", 0)
    mapped = method.fit(graph, device="cpu").embed(graph)
    Corpus.forget()
    torch.testing.assert_close(mapped, in_memory, atol=1e-4, rtol=0)
    assert not [*(workspace / "runs").iterdir()]


def test_without_room_for_token_states_the_frozen_layers_run_again(
    tiny, graph, monkeypatch, capsys
):
    cached = GraphFormers(**tiny).fit(graph, device="cpu").embed(graph)
    Corpus.forget()
    monkeypatch.setattr(disk, "MAPPED_ABOVE", 100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    uncached = GraphFormers(**tiny).fit(graph, device="cpu").embed(graph)
    assert "frozen layers will run at every use" in capsys.readouterr().err
    torch.testing.assert_close(uncached, cached, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", [HashCode, HashCodePlus, ASP, ASPPlus, GCN])
def test_embeddings_stream_to_a_file(kind, encoder, graph, tmp_path, monkeypatch):
    settings = {"batch_size": 32} if kind is ASP else {}
    model, path = kind.preset("smoke", encoder=encoder, **settings).fit(graph), tmp_path / "z.npy"
    whole = model.embed(graph)
    monkeypatch.setattr(disk, "BLOCK_ROWS", 50)
    streamed = model.embed(graph, out=path)
    torch.testing.assert_close(streamed, whole, atol=1e-2, rtol=0)
    saved = streamed.clone()
    streamed.zero_()
    assert torch.from_numpy(np.load(path)).equal(saved)
    with pytest.raises(ValueError, match=r"\.npy"):
        model.embed(graph, out=tmp_path / "z.csv")


def test_a_stream_that_fails_leaves_the_earlier_file(tmp_path):
    def blocks():
        yield slice(0, 2), torch.zeros(2, 3)
        raise KeyboardInterrupt

    disk.collect([(slice(None), torch.ones(4, 3))], 4, tmp_path / "z.npy")
    with pytest.raises(KeyboardInterrupt):
        disk.collect(blocks(), 4, tmp_path / "z.npy")
    (path,) = tmp_path.iterdir()
    assert np.load(path).all()


@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_exports_are_written_in_parts(suffix, read, blocks, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 50)
    graph = blocks(words=False)
    frame = read(ot.write_embeddings(graph.x, graph, tmp_path / f"z.{suffix}"))
    assert frame.pop("id").tolist() == [*range(120)]
    assert torch.tensor(frame.to_numpy(np.float32)).equal(graph.x)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1))
def test_edge_look_ups_match_the_dense_matrix(pairs):
    links, nodes = adjacency(torch.tensor(pairs).T, 7), np.arange(-1, 7)
    found = has_edges(links, nodes[:, None], nodes)
    assert (found == np.pad(links.toarray(), (1, 0))).all()
    for some in (np.arange(7), np.array([3])):
        expected = (links.toarray() | np.eye(7, dtype=bool))[:, some]
        assert (are_linked(links, np.arange(7), some) == expected).all()


class HostReads(TorchDispatchMode):
    """Notes each operation whose result or shape a host would have to wait for."""

    WAITING = "_local_scalar_dense|nonzero|masked_select|unique|bincount|equal|repeat_interleave"

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        masks = re.match(r"index(_put_?)?\.", name) and [
            index for index in args[1] if index is not None and index.dtype == torch.bool
        ]
        if masks or re.search(self.WAITING, name):
            self.found.append(name)
        return function(*args, **kwargs or {})


def text_step(kind, settings, graph, device):
    method, hardware, edges = kind(**settings), Hardware.choose(device), distinct_edges(graph)
    objective = method.task(method.start(graph, hardware), graph, edges, 0)
    return Trainer(objective, edges, method.replace(steps=100), hardware, 0).step


def feature_step(method, graph, device):
    hardware = Hardware.choose(device)
    inputs = method.read(graph, hardware.device)
    network = method.network(inputs).to(hardware.device)
    return lambda: network.backpropagate(inputs, hardware)


@pytest.fixture(params=["HashCode", "exact", "HashCodePlus", "ASP", "mini-batch", "ASPPlus"])
def step_on(request, tiny, graph, blocks):
    plus = {"encoder": tiny["encoder"], "batch_size": 8}
    make, *given = {
        "HashCode": (text_step, HashCode, tiny, graph),
        "exact": (text_step, HashCode, tiny | {"refresh_every": 0}, graph),
        "HashCodePlus": (text_step, HashCodePlus, plus, graph),
        "ASP": (feature_step, ASP(width=8, k=5, infonce="linear"), blocks()),
        "mini-batch": (feature_step, ASP(width=8, k=5, batch_size=32), blocks()),
        "ASPPlus": (feature_step, ASPPlus(), blocks()),
    }[request.param]

    def warmed_up(device):
        (step := make(*given, device))()
        return step

    return warmed_up


def test_a_step_reads_nothing_back(step_on):
    step = step_on("cpu")
    with HostReads() as reads:
        step()
    assert reads.found == []
    with HostReads() as reads:
        float(torch.ones(3)[torch.ones(3) > 0].sum())
    assert len(reads.found) == 2


@needs_gpu
def test_a_step_never_waits_for_the_gpu(step_on):
    step = step_on("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(loss.isfinite() for loss in losses.values())
