import ast
import gzip
import json
import os
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import overtone as ot
from overtone.graph import distinct_edges, user_mask
from overtone.readers.amazon import python_literal


def fos(*names):
    return [{"name": name, "w": 0.5} for name in names]


PAPERS = [
    {"id": 10, "title": "Über [graphs],", "references": [11, 99, 10], "fos": fos("CS", "ML")},
    {"id": 11, "title": "Trees", "references": [10, 12], "fos": fos("CS", "Rare", "CS")},
    {"id": 12, "title": None, "fos": fos("ML", "CS")},
    {"id": 13, "title": "Alone"},
]
REVIEWS = [("u1", "B", 30), ("u1", "A", 10), ("u2", "007", 5), ("u1", "007", 20), ("u2", "A", 6)]
PRODUCTS = [
    {"asin": "A", "title": "Women's &amp; \"men's\"", "categories": [["Beauty", "Makeup", "Lips"]]},
    {"asin": "Z", "title": "Never bought", "categories": [["Beauty", "Tools"]]},
    {"asin": "007", "description": "Soap", "price": 1.5, "categories": [["Beauty", "Bath"]]},
]
FILES = {
    "aminer": "[\n" + "\n,".join(json.dumps(p, ensure_ascii=False) for p in PAPERS) + "\n]\n",
    "text": "Q1\tFirst.\nQ2\tA tab\tinside, 图\nQ3\t\nQ4\tUnlinked\n",
    "triples": "Q1\tP1\tQ2\nQ2\tP9\tQ1\nQ3\tP1\tQ5\nQ1\tP2\tQ1\n",
    "graphformers": "a|'|b|'||'|c\td|'|a\n\"b\" NA\ta\n",
    "reviews": "".join(
        json.dumps({"reviewerID": u, "asin": i, "unixReviewTime": t}) + "\n" for u, i, t in REVIEWS
    ),
    "meta": "".join(f"{product!r}\n" for product in PRODUCTS),
}
READERS = {
    "aminer": lambda paths: ot.read_aminer(paths["aminer"], fields=2),
    "graphformers": lambda paths: ot.read_graphformers(paths["graphformers"]),
    **dict.fromkeys(["text", "triples"], lambda p: ot.read_wikidata5m(p["triples"], p["text"])),
    **dict.fromkeys(["reviews", "meta"], lambda p: ot.read_amazon(p["reviews"], p["meta"])),
}


@pytest.fixture
def read(tmp_path):
    """The graph of the format that `name` belongs to, with that file's content replaced."""

    def graph(name, content=None, suffix=""):
        paths = {key: tmp_path / (key + suffix * (key == name)) for key in FILES}
        for key, path in paths.items():
            data = content if key == name and content is not None else FILES[key]
            path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return READERS[name](paths)

    return graph


def links(graph, names):
    assert graph.is_undirected()
    assert graph.edge_index.shape[1] == 2 * distinct_edges(graph).shape[1]
    return {frozenset((names[a], names[b])) for a, b in graph.edge_index.T.tolist()}


def pairs(*listed):
    return set(map(frozenset, listed))


def content(graph):
    return {k: v.tolist() if torch.is_tensor(v) else v for k, v in graph.to_dict().items()}


def test_aminer(read):
    graph = read("aminer")
    assert graph.text == ["Über [graphs],", "Trees", "", "Alone"]
    assert links(graph, graph.node_id) == pairs(("10", "11"), ("11", "12"))
    assert graph.class_names == ["CS", "ML"]
    assert graph.y.tolist() == [[1, 1], [1, 0], [1, 1], [0, 0]]


def test_aminers_versions_give_one_graph(read, tmp_path):
    expected = content(read("aminer"))
    quoted = [p | {"id": str(p["id"])} for p in PAPERS]
    lines = [json.dumps(paper) + "\n" for paper in quoted]
    assert content(read("aminer", "".join(lines))) == expected
    assert content(read("aminer", "[" + ",\n".join(map(json.dumps, PAPERS)) + "]")) == expected
    parts = [tmp_path / "0.json", tmp_path / "1.json"]
    for path, part in zip(parts, (lines[:1], lines[1:]), strict=True):
        path.write_text("".join(part))
    assert content(ot.read_aminer(parts, fields=2)) == expected
    assert "y" not in read("aminer", lines[3])


def test_the_real_aminer_sample(mirror):
    path = Path(os.environ["OVERTONE_MIRROR"], "aminer-v12-sample", "dblp_subset.v12.json")
    papers, graph = json.loads(path.read_bytes()), ot.read_aminer(path)
    assert graph.text == [paper["title"] for paper in papers]
    assert graph.y.shape == (276, 30)
    for paper, row in zip(papers, graph.y, strict=True):
        named = {field["name"] for field in paper.get("fos", [])}
        assert row.tolist() == [name in named for name in graph.class_names]


def test_wikidata5m(read):
    graph = read("text")
    assert graph.text == ["First.", "A tab\tinside, 图", "", "Unlinked", ""]
    assert links(graph, graph.node_id) == pairs(("Q1", "Q2"), ("Q3", "Q5"))


def test_graphformers(read):
    graph = read("graphformers")
    assert links(graph, graph.text) == pairs("ab", "ac", "ad", ("a", '"b" NA'))
    assert graph.num_nodes == 5


def test_amazon(read, tmp_path):
    graph = read("meta")
    assert graph.node_id == ["B", "A", "007", "u1", "u2"]
    assert graph.text == ["", "Women's & \"men's\"", "Soap", "", ""]
    assert user_mask(graph).tolist() == [False, False, False, True, True]
    assert links(graph, graph.node_id) == pairs(*(review[:2] for review in REVIEWS))
    assert (graph.y.tolist(), graph.class_names) == ([-1, 1, 0, -1, -1], ["Bath", "Makeup"])
    items = ot.read_amazon(tmp_path / "reviews", tmp_path / "meta", items_only=True)
    assert links(items, items.node_id) == pairs(("A", "007"), ("007", "B"))


@given(st.dictionaries(st.text(), st.text() | st.none() | st.lists(st.text("a'\",\\")), max_size=3))
def test_the_fast_literal_is_literal_eval(record):
    assert python_literal(repr(record)) == ast.literal_eval(repr(record))


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them_give_the_same_graph(read, name):
    clean, expected = FILES[name], content(read(name))
    for saved in (
        "\ufeff" + clean,
        clean.replace("\n", "\r\n"),
        "\n" + clean.replace("\n", "\n \n"),
    ):
        assert content(read(name, saved)) == expected
    assert content(read(name, gzip.compress(clean.rstrip("\n").encode()), ".gz")) == expected


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_inside_any_line_names_that_line(read, name):
    whole = FILES[name].encode()
    for end in range(1, len(whole) - 1, 3):
        if b"\n" not in whole[end - 1 : end + 1] or name == "aminer":
            line = whole[: end - 1].count(b"\n") + 1
            with pytest.raises(ValueError, match=rf"{name}, line {line}: "):
                read(name, whole[:end])
    with pytest.raises(ValueError, match=r"line \d+: the file is cut short or damaged"):
        read(name, gzip.compress(whole)[:-12], ".gz")


@pytest.mark.parametrize("name", FILES)
def test_a_malformed_line_is_named(read, name):
    first, second, *rest = FILES[name].encode().splitlines(keepends=True)
    for line, cause in [(b"nonsense\n", ""), (b"caf\xe9\tb\tc\n", "this is not UTF-8")]:
        with pytest.raises(ValueError, match=f"{name}, line 3: {cause}"):
            read(name, b"".join([first, second, line, *rest]))
    with pytest.raises(ValueError, match="the file is empty"):
        read(name, "")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("aminer", '{"id": 1, "title": "a"}\n{"id": "1", "title": "b"}', "line 2: paper 1 was"),
        ("aminer", '{"id": 1}', "line 1: title: Field required"),
        ("aminer", '{"id": 1, "title": "a", "references": 5}', "line 1: references: "),
        ("text", "Q1\ta\nQ1\tb\n", "line 2: entity Q1 already"),
        ("text", "P1\ta\n", "No entity of the triples has a text"),
        ("graphformers", "|'|a\tb\n", "line 1: a centre has no text"),
        ("reviews", '{"asin": "A", "unixReviewTime": 1}', "line 1: reviewerID: Field required"),
        ("meta", "{'asin': 'A', 'title': __import__('os')}", "line 1: this is not a whole Python"),
        ("meta", "{'asin': 'Y', 'title': 'Other'}", "describes none of the reviewed items"),
    ],
)
def test_wrong_content_names_its_cause(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(name, text)
