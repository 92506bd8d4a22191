"""The benchmarks still run. Nothing here looks at a time."""

import socket

import pytest

from benchmarks import gpu
from benchmarks.graphs import KINDS, feature_graph
from benchmarks.suite.measure import measure
from hashcode_lib.efficiency import Sizes
from overtone.device import Hardware
from overtone.graph import distinct_edges


@pytest.mark.parametrize("kind", KINDS)
def test_the_generated_graphs_have_the_stated_edges_and_degrees(kind):
    graph = feature_graph(5000, kind)
    assert distinct_edges(graph).shape[1] == 50_000
    assert (graph.edge_index[0].bincount().max() > 500) == (kind == "power-law")


def test_the_gpu_benchmark_needs_no_network(tmp_path, monkeypatch, device):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    encoder = gpu.random_encoder(tmp_path, intermediate_size=16, **shape)
    table = gpu.table_3(encoder, Sizes(neighbours=[2], repeats=1), Hardware.choose(device))
    assert [line.split("|")[1].strip() for line in table.splitlines()[2:]] == [
        "encoding",
        "training",
    ]
    assert "Plain, ms" in table
    assert "nan" not in table


@pytest.mark.parametrize("name", ["kNN, exact", "probe", "DGI, 20 epochs", "read_graph, CSV"])
def test_a_case_of_the_suite_runs(name, tmp_path):
    assert measure(name, 100, KINDS[0], str(tmp_path)).gigabytes > 0
