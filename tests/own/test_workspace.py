"""A user's own folder, new nodes, own code and `overtone init`."""

import re
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
import torch

import asp_lib.paper
import hashcode_lib.paper
import overtone as ot
from asp_lib import ASPPlus
from hashcode_lib import GraphFormers, HashCode, HashCodePlus
from overtone import cli, notebook
from overtone.graph import with_edges
from overtone.workspace import home
from tests.conftest import NOTEBOOKS

ROOT = NOTEBOOKS.parent


def test_a_notebook_runs_on_a_folder(execute, graph, encoder, workspace):
    graph.x = torch.arange(160.0)[:, None]  # A column such as a year must not select ASP.
    graph.text[0] = "<script>=1+1 50% & $x_1$"
    ot.write_graph(graph, workspace / "my data, v2")
    parameters = {"preset": "smoke", "encoder": encoder, "candidates": "all", "tasks": "link"}
    execute("comparison", dataset="my data, v2", methods="HashCodePlus,GAT", **parameters)
    (folder,) = (workspace / "reports").iterdir()
    assert "each ranked among 160 candidates" in next(folder.glob("table-*.md")).read_text()
    assert pd.read_csv(folder / "table.csv")["dataset"][0] == "my data, v2"


def test_an_edited_file_is_never_answered_from_the_store(blocks, workspace, capsys):
    folder = ot.write_graph(blocks(), workspace / "mine")
    given = {"dataset": "mine", "preset": "smoke", "seeds": 1, "device": "cpu", "output_dir": "out"}
    for is_edited, is_stored in [(False, False), (False, True), (True, False)]:
        if is_edited:
            pd.read_parquet(path := folder / "edges.parquet")[1:].to_parquet(path)
        (run,) = notebook.read_parameters("x", [hashcode_lib.paper, asp_lib.paper], given)
        run.compare({"ASP": run.method})
        assert ("ASP, seed 0: stored" in capsys.readouterr().err) == is_stored


@pytest.mark.parametrize("kind", [GraphFormers, HashCodePlus])
def test_a_saved_model_embeds_new_nodes_and_finds_a_texts_nearest(kind, graph, encoder, tmp_path):
    fitted = kind(encoder=encoder, steps=4, precision="fp32").fit(graph)
    model, z = kind.load(fitted.save(tmp_path / "model")), fitted.embed(graph)
    grown = ot.add_nodes(graph, text=["w1 w2", graph.text[159]], edges=[(160, 0)])
    more = model.embed(grown)
    torch.testing.assert_close(more[152:160], z[152:], atol=1e-5, rtol=0)  # Isolated, so untouched.
    found = ot.nearest(more, grown, 160, count=161).set_index("id")
    assert found["score"].is_monotonic_decreasing
    assert found.index[found["linked"]].tolist() == [0]
    assert ot.nearest(z, graph, text=graph.text[159], model=model)["id"].iloc[0] == 159


def test_new_nodes_with_features_and_what_is_refused(blocks):
    graph = blocks().update({"node_id": list(range(120))})
    grown = ot.add_nodes(graph, ids=["new"], x=graph.x[:1], edges=[("new", 4)])
    assert ASPPlus(epochs=2).fit(graph).embed(grown)[-1].norm() == pytest.approx(1, abs=1e-5)
    for ids, given, message in [
        ([3], {"x": graph.x[:1]}, "no other node has"),
        (["new"], {}, "Give a list x="),
        (["new"], {"x": graph.x[:1], "edges": [("new", "old")]}, "No node has the id 'old'"),
    ]:
        with pytest.raises(ValueError, match=message):
            ot.add_nodes(graph, ids=ids, **given)


def test_the_examples_of_extending_run_as_typed_and_are_not_stored(graph, tiny, workspace):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    own_method, sixth_loss = re.findall(r"```python\n(.*?)```", page, re.S)
    cell = {"__name__": "__main__", "graph": graph, "settings": tiny}
    for code in (own_method, sixth_loss):
        assert len([line for line in code.splitlines() if line]) <= 20
    exec(own_method, cell)
    assert cell["results"].set_index("method")["MRR"]["Spectral"] > 0.15
    exec(sixth_loss, cell)
    assert cell["results"]["method"][0] == "Uniform"
    stored = b"".join(path.read_bytes() for path in workspace.glob("runs/*.safetensors"))
    assert b"Uniform" not in stored

    plain = HashCode(**tiny).fit(graph).embed(graph)
    assert cell["Uniform"](**tiny, uniformity_weight=0).fit(graph).embed(graph).equal(plain)
    model = cell["Uniform"](**tiny).fit(graph)
    assert model.training.history[0]["uniformity_loss"] < 0
    assert not model.embed(graph).equal(plain)


def test_a_loss_without_its_weight_is_an_error(graph, tiny):
    class Forgetful(HashCode):
        def own_losses(self, views, unrelated, contrast):
            return {"mine": views.centres.mean()}

    with pytest.raises(ValueError, match="mine_weight"):
        Forgetful(**tiny).fit(graph)


def test_init_lays_out_a_workspace_and_overwrites_nothing(tmp_path, monkeypatch):
    folder = tmp_path / "new"
    cli.init(folder)
    (mine := folder / "notebooks/ablation.ipynb").write_text("mine")
    (folder / "notebooks/spectral.ipynb").unlink()
    assert sum(line.startswith("created") for line in cli.init(folder)) == 1
    assert mine.read_text() == "mine"
    monkeypatch.delenv("OVERTONE_HOME")
    monkeypatch.chdir(folder / "notebooks")
    assert home() == folder.resolve()


def test_the_wheel_carries_the_notebooks_and_every_data_file(tmp_path):
    pytest.importorskip("hatchling")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    names = set(zipfile.ZipFile(*tmp_path.glob("*.whl")).namelist())
    assert {f"overtone/templates/{path.name}" for path in NOTEBOOKS.glob("*.ipynb")} <= names
    assert {"hashcode_lib/search.json", "asp_lib/settings/texas.json"} <= names
    assert {"overtone/datasets/files.sha256", "overtone/report/studies.toml"} <= names


@pytest.mark.parametrize("name", ["quickstart", "comparison", "training"])
def test_features_without_labels_are_scored_on_links(execute, blocks, workspace, name):
    graph = blocks()
    ot.write_graph(with_edges(graph, graph.edge_index), workspace / "mine")
    execute(name, dataset="mine", preset="smoke")
    (folder,) = (workspace / "reports").iterdir()
    scores = pd.read_csv(folder / ("kept.csv" if name == "training" else "table.csv"))["score"]
    assert scores.between(0, 0.6).all()
