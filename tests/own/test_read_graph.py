import gzip
import io
import json

import networkx as nx
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

import overtone as ot
from asp_lib import ASP
from overtone.evaluation.labels import MASKS
from overtone.graph import distinct_edges, user_mask

NODES = """id,title,label,size,year
007,"Größe, ""and"" weight",b,1.5,2001
1e5,"Two
lines",a,-1234.25,2002
NA,,,0.125,2003
7,=1+1,b,3,2004
"""
EDGES = "source,target\n007,1e5\n1e5,007\nNA,NA\nNA,007\n"
FRAME = pd.read_csv(io.StringIO(NODES), dtype={"id": str}, keep_default_na=False)


@pytest.fixture
def read(tmp_path):
    def run(nodes=NODES, edges=EDGES, name="nodes.csv", **keywords):
        for path, content in {tmp_path / name: nodes, tmp_path / "edges.csv": edges}.items():
            if callable(content):
                content(path)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ot.read_graph(tmp_path / name, tmp_path / "edges.csv", **keywords)

    return run


def assert_is_the_sample(graph):
    assert graph.node_id == ["007", "1e5", "NA", "7"]
    assert graph.text == ['Größe, "and" weight', "Two\nlines", "", "=1+1"]
    assert (graph.y.tolist(), graph.class_names) == ([1, 0, -1, 1], ["a", "b"])
    assert graph.x.tolist() == [[1.5, 2001], [-1234.25, 2002], [0.125, 2003], [3, 2004]]
    assert distinct_edges(graph).tolist() == [[0, 0], [1, 2]]


def test_the_clean_files_and_their_account(read, capsys):
    assert_is_the_sample(read())
    account = capsys.readouterr().err
    for fact in ["4 nodes and 2 undirected", "edges dropped: 1", "loops dropped: 1"]:
        assert fact in account
    for fact in [
        "isolated nodes: 1",
        "empty texts: 1",
        "missing labels: 1",
        "features: size, year",
    ]:
        assert fact in account


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["A node is a paper."]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Papers", startrow=2, startcol=1, index=False)
        book.sheets["Papers"]["C7"].data_type = "s"  # As typed with a leading apostrophe.


SEMICOLONS = FRAME.to_csv(sep=";", decimal=",", index=False)
SAVED = {
    "semicolons.csv": SEMICOLONS,
    "thousands.csv": SEMICOLONS.replace("-1234", "−1.234"),
    "quoted-thousands.csv": NODES.replace("-1234.25", '"-1,234.25"'),
    "excel-hint.csv": "sep=;\n" + SEMICOLONS,
    "windows.csv": NODES.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
    "title.csv": "Each node, with its id\nExported today,,,,\n\n" + NODES,
    "blank.csv": NODES.replace("\nNA", "\n\n,,,,\nNA") + "\n\n",
    "padded.csv": NODES.replace('007,"', ' 007 , "').replace('",b,1.5', '" , b , 1.5'),
    "names.CSV": NODES.replace("id,title,label", "Node ID,TEXT,Class"),
    "row-numbers.csv": FRAME.to_csv(),
    "trailing.csv": FRAME.assign(**{"": ""}).to_csv(index=False),
    "joined.csv": NODES.replace("\nNA", "\nid,title,label,size,year\nNA"),
    "nodes.tsv.gz": gzip.compress(FRAME.to_csv(sep="\t", index=False).encode()),
    "nodes.jsonl": FRAME.to_json(orient="records", lines=True).replace('"1e5"', "1e5"),
    "nodes.parquet": FRAME.set_index("id").to_parquet,
    "nodes.xlsx": workbook,
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them_give_the_same_graph(read, name):
    assert_is_the_sample(read(SAVED[name], name=name))


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (
            NODES + "007,x,a,1,1\n",
            EDGES,
            r"nodes.csv, row 6: the id '007' is also in row 2\. Remove",
        ),
        (NODES + ",x,a,1,1\n", EDGES, "row 6: the id is empty"),
        (NODES, EDGES + "7,8\n", r"edges.csv, row 6: the target '8' is no id in .*nodes.csv.*Add"),
        (NODES.replace("0.125", "NaN"), EDGES, r"row 4: 'size' is 'NaN'.*ignore=\['size'\]"),
        (NODES.replace("0.125", ""), EDGES, "row 4: 'size' is empty"),
        (NODES.replace("0.125", "1e99"), EDGES, "row 4: 'size' is '1e99'"),
        (NODES.replace("0.125", "big"), EDGES, "row 4: 'size' is 'big'"),
        ("id,share\n1,12%\n", "source,target\n", "row 2: 'share' is '12%'"),
        ('id,n\n1,"1,234"\n', "source,target\n", "decimal or thousands"),
        ("id;n\n1;1.234\n", "source,target\n", "decimal or thousands"),
        (NODES.replace("0.125", '"0,125"'), EDGES, "row 4: .*one decimal mark"),
        (NODES.replace("NA,,,", "NA,,NA,"), EDGES, r"row 4: .*missing=\['NA'\]"),
        (NODES.replace("NA,,,", "NA,,B,"), EDGES, "row 4: .*another letter case"),
        (NODES.replace("=1+1", "a, b"), EDGES, "row 5: it has 6 cells and the header 5"),
        (NODES.replace("NA,,,", "NA,,b.,"), EDGES, "row 4: .*or spelling"),
        (NODES + "Total,,,1,8010\n", EDGES, "row 6: 'Total' looks like a total"),
        (NODES[:-8], EDGES, "row 5: it has 3 cells"),
        (NODES.replace("=1+1", '"open'), EDGES, "row 5: a quote is not closed"),
        (NODES.replace("year", "ID"), EDGES, "two columns 'id'"),
        (NODES.encode("cp1252"), EDGES, "line 2: this is not UTF-8"),
        (NODES, "007,1e5\n", "no header with 'source' and 'target'"),
        (NODES, "", "edges.csv is empty"),
        (NODES, "source,target,date\n7,NA,01/02/2024\n", "row 2: .*time_format="),
        (NODES, "source,target,split\n7,NA,holdout\n", "row 2: .*train, validation or test"),
    ],
)
def test_what_could_be_misread_names_its_cause(read, nodes, edges, message):
    with pytest.raises(ValueError, match=message):
        read(nodes, edges)


@pytest.mark.parametrize("name", ["nodes.csv.gz", "nodes.parquet", "nodes.xlsx"])
def test_a_cut_file_is_called_damaged(read, name):
    with pytest.raises(ValueError, match="cut short or damaged"):
        read(gzip.compress(NODES.encode())[:-9], name=name)


def test_keywords_name_other_columns_and_settle_doubts(read):
    nodes = 'doi,a,b,kind,n,label\nx,Grö,ße,NA,"1,234",1\ny,,c,u|v,2,2\n'.encode("cp1252")
    columns = {"id": "DOI", "text": ["a", "b"], "label": "kind", "source": "l", "target": "r"}
    doubts = {"encoding": "cp1252", "decimal": ",", "missing": "NA", "label_separator": "|"}
    graph = read(nodes, "r l\nx y\n", **columns, **doubts)
    assert (graph.text, graph.y.tolist()) == (["Grö ße", "c"], [[0, 0], [1, 1]])
    assert graph.x.tolist() == [[pytest.approx(1.234)], [2]]
    assert read(ignore="size").x.shape == (4, 1)
    with pytest.raises(ValueError, match="Did you mean 'label'"):
        read(lable="kind")
    with pytest.raises(ValueError, match="no column 'kind'"):
        read(label="kind")


def test_numbers_as_labels_keep_their_order_and_minus_one_is_unknown(read):
    graph = read("id,label\na,10.0\nb,2\nc,-1\nd,NaN\n", "source,target\n")
    assert (graph.y.tolist(), graph.class_names) == ([1, 0, -1, -1], ["2", "10"])
    assert read("id,label\na,1\nb,-1\n", "source,target\n").y.tolist() == [1, 0]


def test_an_accent_is_one_label_however_it_is_encoded(read):
    assert read("id,label\na,caf\u00e9\nb,cafe\u0301\n", "source,target\n").y.tolist() == [0, 0]


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"])
def test_dates_that_can_mean_only_one_thing_need_no_format(form):
    days = pd.date_range("2024-02-01", periods=100)
    graph = ot.read_graph(*ring("date", days.strftime(form)))
    assert (graph.edge_time[2:100] / 86400).tolist() == list(range(1, 99))


def test_a_model_refuses_its_features_in_another_order(read, tmp_path):
    model = ASP.load(ASP.preset("smoke").fit(read()).save(tmp_path / "model"))
    swapped = FRAME.iloc[:, ::-1].to_csv(index=False)
    with pytest.raises(ValueError, match=r"features=\['size', 'year'\]"):
        model.embed(read(swapped))
    assert model.embed(read(swapped, features=["size", "year"])).equal(model.embed(read()))


def test_a_networkx_graph_with_its_attributes():
    source = nx.DiGraph([(0, (1, 2)), ((1, 2), 0)])
    nx.set_node_attributes(source, {0: {"x": [1, 2], "id": "p"}, (1, 2): {"x": [3, 4], "id": "q"}})
    graph = ot.read_graph(source)
    assert (graph.node_id, graph.x.tolist()) == (["0", "(1, 2)"], [[1, 2], [3, 4]])
    assert graph.edge_index.tolist() == [[0, 1], [1, 0]]
    assert ot.read_graph(nx.karate_club_graph(), label="club").y.bincount().tolist() == [17, 17]


def ring(column, values):
    edges = pd.DataFrame({"source": range(100), "target": [*range(1, 100), 0], column: values})
    return pd.DataFrame({"id": range(100)}), edges


def test_a_split_column_is_the_split_and_a_repeat_never_leaks():
    nodes, edges = ring("Split", ["train"] * 80 + ["Test"] * 20)
    edges.loc[100] = [91, 90, "train"]
    split = ot.split_links(ot.read_graph(nodes, edges))
    assert sorted(split.test.min(dim=0).values.tolist()) == [0, *range(80, 90), *range(91, 99)]
    assert distinct_edges(split.train).shape[1] + split.validation.shape[1] == 81


def test_time_puts_the_latest_in_the_test_and_keeps_ties_together():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([n // 4 for n in range(100)], "D")
    nodes, edges = ring("date", days.strftime("%d/%m/%Y"))
    nodes = nodes.assign(label=nodes["id"] % 2, date=edges["date"])
    graph = ot.read_graph(nodes, edges, time_format="%d/%m/%Y")
    split = ot.split_links(graph)
    assert sorted(split.validation.min(dim=0).values.tolist()) == [84, 85, 86, 87]
    assert sorted(split.test.min(dim=0).values.tolist()) == [0, *range(88, 99)]
    assert [graph[mask].nonzero().min() for mask in MASKS] == [0, 60, 80]
    assert "x" not in graph


def test_any_pyg_graph_becomes_a_folder_and_comes_back(blocks, shop, workspace):
    features, multi = (
        blocks(),
        Data(edge_index=shop.edge_index, y=torch.rand(280, 3).round().long(), num_nodes=280),
    )
    shop.edge_time = torch.arange(shop.edge_index.shape[1]) / 7
    for name, graph in {"features": features, "shop": shop, "multi": multi}.items():
        ot.write_graph(graph, workspace / name)
        back = ot.load(name)
        assert distinct_edges(back).equal(distinct_edges(graph))
        assert all(back[key].equal(graph[key]) for key in ("x", "y", *MASKS) if key in graph)
        assert getattr(back, "text", None) == getattr(graph, "text", None)
        assert (user_mask(back) == user_mask(graph)).all()
        assert ot.split_links(back).test.equal(ot.split_links(graph).test)
    with pytest.raises(FileExistsError):
        ot.write_graph(features, workspace / "shop")


def test_a_folder_takes_its_keywords_from_a_file(workspace):
    (folder := workspace / "mine").mkdir(parents=True)
    (folder / "Nodes.csv").write_text(NODES.replace("id,", "doi,"), encoding="utf-8")
    (folder / "edges.csv").write_text(EDGES)
    (folder / "graph.json").write_text(json.dumps({"id": "doi"}))
    assert_is_the_sample(ot.load("mine"))
    (folder / "edges.tsv").write_text(EDGES)
    with pytest.raises(ValueError, match=r"edges\.csv and edges\.tsv"):
        ot.load(folder)


cells = st.text(st.sampled_from('ab,;"\t\n 01.é|#'), max_size=8).map(str.strip)


@given(st.lists(cells, min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_text_survives_a_csv(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("csv") / "nodes.csv"
    pd.DataFrame({"id": range(len(texts)), "text": texts}).to_csv(path, sep=delimiter, index=False)
    assert ot.read_graph(path, pd.DataFrame(columns=["source", "target"])).text == texts
