import hashlib
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import overtone as ot
from overtone.datasets import download, feature_graphs
from overtone.datasets.download import DataError, Source, fetch
from overtone.evaluation.labels import split_masks
from overtone.graph import distinct_edges, user_mask
from overtone.tables import graph_table

CONTENT = b"1 2 3\n" * 1000


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = {"/cut": CONTENT[:100], "/changed": CONTENT[::-1]}.get(self.path, CONTENT)
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("OVERTONE_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as running:
        running.requests = 0
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def source(server):
    url = f"http://127.0.0.1:{server.server_port}/"
    return Source("toy", "edges.txt", url, hashlib.sha256(CONTENT).hexdigest())


def test_a_file_is_downloaded_once(server, source, workspace):
    assert fetch(source) == fetch(source) == workspace / "data" / "toy" / "edges.txt"
    assert fetch(source).read_bytes() == CONTENT
    assert server.requests == 1


def assert_fails_with_directions(source, workspace):
    with pytest.raises(DataError) as failure:
        fetch(source)
    for fact in (source.url, str(workspace / "data" / "toy" / "edges.txt"), "OVERTONE_MIRROR"):
        assert fact in str(failure.value)
    assert not [path for path in workspace.rglob("*") if path.is_file()]


@pytest.mark.parametrize("path", ["cut", "changed", "missing"])
def test_a_failed_download_leaves_nothing_behind(source, workspace, path):
    assert_fails_with_directions(replace(source, url=source.url + path), workspace)


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_without_a_network_the_error_gives_directions(source, workspace, monkeypatch, listening):
    monkeypatch.setattr(download, "TIMEOUT", 0.2)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        url = f"http://127.0.0.1:{dead.getsockname()[1]}/"
        assert_fails_with_directions(replace(source, url=url), workspace)


def test_the_mirror_is_read_in_place_and_checked(server, source, tmp_path, monkeypatch):
    copy = tmp_path / "mirror" / "toy" / "edges.txt"
    copy.parent.mkdir(parents=True)
    copy.write_bytes(CONTENT)
    monkeypatch.setenv("OVERTONE_MIRROR", str(tmp_path / "mirror"))
    assert fetch(source) == copy
    copy.write_bytes(b"mine")
    with pytest.raises(DataError, match="not the published file"):
        fetch(source)
    assert (copy.read_bytes(), server.requests) == (b"mine", 0)


def test_dblp(mirror):
    graph = ot.load("dblp")
    assert (graph.num_nodes, distinct_edges(graph).shape[1]) == (17_716, 52_867)
    assert graph.y.unique().tolist() == [0, 1, 2, 3]
    assert graph.text[0] == "Knowledge-based extraction of named entities."
    assert not graph.has_isolated_nodes()
    assert not graph.has_self_loops()
    assert not any("&amp;" in text or "&#" in text for text in graph.text)


def test_apidocs():
    graph = ot.load("apidocs")
    assert graph.num_nodes > 2000
    assert not graph.has_isolated_nodes()
    argsort, sort = (graph.node_id.index(f"numpy.{name}") for name in ("argsort", "sort"))
    assert [argsort, sort] in graph.edge_index.T.tolist()
    assert graph.text[sort] == "sort: Return a sorted copy of an array."
    assert graph.class_names[graph.y[sort]] == "numpy"
    assert "scikit-learn" in graph.versions
    subpackages = [name for name in graph.class_names if "." in name]
    for giveaway in ("See Also", *subpackages):
        assert not [text for text in graph.text if giveaway in text]


def test_a_misspelt_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'dblp'"):
        ot.load("DBPL")


@pytest.mark.parametrize(
    ("name", "shape", "classes", "splits", "homophily"),
    [
        ("cora", (2708, 1433), 7, 1, 0.81),
        ("citeseer", (3327, 3703), 6, 1, 0.74),
        ("pubmed", (19717, 500), 3, 1, 0.80),
        ("cornell", (183, 1703), 5, 10, 0.13),
        ("cornell-2020", (183, 1703), 5, 10, 0.31),
        ("texas", (183, 1703), 5, 10, 0.11),
        ("wisconsin", (251, 1703), 5, 10, 0.20),
        ("actor", (7600, 932), 5, 10, 0.22),
    ],
)
def test_the_feature_graphs_are_the_published_ones(
    mirror, workspace, capsys, name, shape, classes, splits, homophily
):
    graph = ot.load(name)
    row = graph_table({name: graph}).data.iloc[0]
    assert (row["Nodes"], row["Features"], row["Classes"]) == (*shape, classes)
    assert row["Homophily as listed"] == pytest.approx(homophily, abs=0.005)
    assert len(split_masks(graph)) == splits
    assert not workspace.exists()
    assert not capsys.readouterr().err


def test_a_changed_pickle_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    (tmp_path / "cora").mkdir()
    for source in feature_graphs.sources("cora"):
        (tmp_path / "cora" / source.file).write_bytes(b"not the published file")
    monkeypatch.setenv("OVERTONE_MIRROR", str(tmp_path))
    with pytest.raises(OSError, match="is not the published file: its sha256"):
        ot.load("cora")


@pytest.mark.parametrize(
    ("name", "nodes", "users", "edges", "classes", "node", "text"),
    [
        ("beauty", 34_464, 22_363, 198_502, 6, 0, "Glow in the Dark Neon Nail Polish (6 Pack)"),
        ("toys", 31_336, 19_412, 167_597, 23, 1, "Winfun Step To Play Giant Piano Mat"),
        ("sports", 53_955, 35_598, 296_337, 0, 8999, "Marcy, Exercise & Fitness, Cardio Training,"),
        ("beauty-items", 12_101, 0, 150_185, 6, 0, "Glow in the Dark"),
        ("wiki", 27_112, 0, 73_122, 0, 8999, "SC Telstar: association football club"),
    ],
)
def test_the_text_graphs_have_their_published_sizes(
    mirror, name, nodes, users, edges, classes, node, text
):
    graph = ot.load(name)
    is_user = user_mask(graph)
    assert (graph.num_nodes, is_user.sum(), graph.num_edges) == (nodes, users, 2 * edges)
    assert len(set(graph.node_id)) == nodes
    assert (int(graph.y.max()) + 1 if "y" in graph else 0) == classes
    assert graph.text[node].startswith(text)
    assert not [t for t in graph.text if t.startswith("title_") or "&amp;" in t]
    assert not users or (is_user[graph.edge_index].sum(axis=0) == 1).all()
