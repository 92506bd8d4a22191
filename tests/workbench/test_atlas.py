"""Projecting, searching, listing, drawing and exporting embeddings."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import asp_lib.paper
import hashcode_lib.paper
import overtone as ot
from overtone.atlas import Atlas

plots, widgets = map(pytest.importorskip, ["overtone.plots", "overtone.widgets"])
TEXTS = ["<script>alert(1)</script>", "=1+1", "50% & $x_1$", "", "Größe (a+b"]


@pytest.fixture
def atlas():
    edges, y = torch.tensor([[0, 0, 1], [1, 2, 2]]), torch.tensor([0, 0, 1, -1, 1])
    graph = Data(edge_index=edges, text=TEXTS, y=y, node_id=["007", "1e5", "NA", "=x", "7"])
    angles = torch.tensor([0.0, 0.1, 1.0, 2.0, 3.0])
    return Atlas(graph, {"A": torch.stack([angles.cos(), angles.sin()], 1), "B": torch.eye(5)})


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 15])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_few_points_are_projected(rows, dimensions):
    for z in (torch.randn(rows, 8), torch.zeros(rows, 1), np.ones((rows, 4))):
        xy = ot.project(z, dimensions)
        assert xy.shape == (rows, dimensions)
        assert xy.isfinite().all()


def test_umap_keeps_clusters_and_puts_equal_rows_together():
    cluster = torch.arange(90) % 3
    z = torch.eye(3, 16)[cluster] + 0.05 * torch.randn(90, 16)
    z = torch.cat([z, z[:1].expand(40, -1), torch.zeros(20, 16)])
    threads, xy = torch.get_num_threads(), ot.project(z)
    assert torch.get_num_threads() == threads
    assert xy.isfinite().all()
    assert (xy[90:130] == xy[0]).all()
    assert (xy[130:] == xy[-1]).all()
    nearest = torch.cdist(xy[:90], xy[:90]).fill_diagonal_(torch.inf).argmin(dim=1)
    assert cluster[nearest].equal(cluster)
    assert xy.equal(ot.project(z))
    for awkward in (torch.eye(16), torch.randn(16, 2)):
        assert ot.project(awkward, 3).isfinite().all()
    z[7, 0] = torch.nan
    with pytest.raises(ValueError, match="Row 7 holds NaN"):
        ot.project(z)


def test_the_libraries_import_neither_umap_nor_a_drawing_package():
    code = "import sys, asp_lib.paper, hashcode_lib.paper, overtone; overtone.project([[1, 2]]);"
    code += "assert not {'umap', 'plotly', 'ipywidgets'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_search_takes_words_literally_and_an_exact_id_first(atlas):
    assert atlas.search("(A+ GRÖSSE").tolist() == [4]
    assert atlas.search("7").tolist() == [4, 0]
    assert atlas.search("  ").tolist() == atlas.search(".*").tolist() == []


def test_a_node_is_listed_with_both_kinds_of_neighbours(atlas):
    row = atlas.describe([2], "A").iloc[0]
    assert (row["id"], row["degree"], row["local homophily"]) == ("NA", 2, 0)
    assert row["graph neighbours"] == TEXTS[:2]
    assert row["nearest by A"][0] == TEXTS[1]
    assert set(row["nearest by A"]) == {*TEXTS[:2], "node =x", TEXTS[4]}


def test_text_stays_text_in_hovers_tables_and_files(atlas, tmp_path):
    hover = " ".join(plots.scatter(atlas).data[0].hovertext)
    table = widgets.node_table(atlas.describe(range(5), "A")).data
    for page in (hover, table):
        assert "&lt;script&gt;" in page
        assert "$x_1$" not in page
    nodes, first, _ = atlas.export(tmp_path)
    assert pd.read_csv(nodes)["text"][1] == "'=1+1"
    frame = pd.read_parquet(first).set_index("id")
    assert list(frame.index) == atlas.graph.node_id
    np.testing.assert_array_equal(frame, atlas.embeddings["A"])


def test_csv_and_numpy_files_hold_the_same_numbers(atlas, tmp_path):
    z = atlas.embeddings["A"]
    arrays = np.load(ot.write_embeddings(z, atlas.graph, tmp_path / "z.npz"))
    assert arrays["id"].tolist() == atlas.graph.node_id
    frame = pd.read_csv(ot.write_embeddings(z, atlas.graph, tmp_path / "z.csv"), index_col="id")
    np.testing.assert_array_equal(frame.astype("float32"), arrays["z"])
    with pytest.raises(ValueError, match=r"Did you mean '\.npz'"):
        ot.write_embeddings(z, atlas.graph, tmp_path / "z.npy")


def test_a_sampled_scatter_says_so_and_selects_the_right_nodes(atlas):
    assert "All 5 nodes" in plots.scatter(atlas).layout.title.subtitle.text
    explorer = widgets.Explorer(atlas, most_points=3)
    explorer.widget()
    assert "A random 3 of the 5 nodes" in explorer.plot.layout.title.subtitle.text
    points = explorer.plot.data[1]
    points._dispatch_on_selection(pytest.importorskip("plotly.callbacks").Points([2]), None)
    assert atlas.coordinates("B")[explorer.selected, 0] == points.x[2]
    assert "nearest by B" in explorer.table.value
    assert "among those drawn" in explorer.status.value


@pytest.mark.parametrize("labels", [None, torch.eye(5, 3), torch.full([5], -1)])
def test_graphs_with_no_or_several_labels_are_drawn(atlas, labels):
    graph = Data(edge_index=torch.empty(2, 0).long(), y=labels, num_nodes=5)
    for dimensions in (2, 3):
        points = plots.scatter(Atlas(graph, atlas.embeddings), dimensions=dimensions).data[0]
        assert np.isfinite(points.marker.color).sum() == 5


@pytest.mark.parametrize("paper", [asp_lib.paper, hashcode_lib.paper])
def test_each_method_has_a_look_of_its_own_under_any_of_its_names(paper):
    from overtone.plots.theme import COLOURS, style

    looks = [style(name) for name in paper.METHODS]
    assert len(set(looks)) == len(looks)
    assert {look.colour for look in looks} <= set(COLOURS)
    assert looks == [style(f"{kind.__name__}(width=8)") for kind in paper.METHODS.values()]
