import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import asp_lib.paper
import hashcode_lib.paper
from asp_lib import ASP, ASPPlus
from hashcode_lib import HashCode, HashCodePlus
from overtone import notebook, workspace
from overtone.options import MethodOptions, SpectralOptions
from overtone.per_split import PerSplit
from overtone.records import Record, record

ROOT = Path(__file__).parents[1]
PAPERS = [hashcode_lib.paper, asp_lib.paper]
DEFAULTS = {
    "dataset": "apidocs",
    "preset": "quick",
    "seeds": 1,
    "device": "auto",
    "output_dir": "out",
}


def test_the_ablation_runs_and_then_reruns_from_the_store(papermill, workspace, tmp_path):
    parameters = {"dataset": "apidocs", "preset": "smoke", "seeds": "[2]", "dropout": "false"}
    first = papermill("ablation", **parameters, learning_rate="1e-3")
    assert first.returncode == 0, first.stderr
    folder = workspace / "reports" / "ablation-apidocs-smoke-learning_rate=0.001-seeds=2"
    files = {path.name for path in folder.iterdir()}
    assert files == {"figure.html", "run.json", "table.csv", "table.md", "table.tex"}
    table = pd.read_csv(folder / "table.csv")
    assert table.groupby("role")["method"].nunique().to_dict() == {"floor": 3, "method": 10}
    assert table["score"].between(0.1, 1).all()
    assert "application/vnd.plotly.v1+json" in (tmp_path / "out.ipynb").read_text()
    # The terminal gets progress, the table and the figure's path, with no option given.
    for shown in (r"about \d\d:\d\d left", r"No-HFC +0\.\d+", re.escape(str(folder))):
        assert re.search(shown, first.stderr)

    again = papermill("ablation", **parameters, learning_rate="0.001")
    assert again.stderr.count(": stored") == 13
    pd.testing.assert_frame_equal(pd.read_csv(folder / "table.csv"), table)


def test_the_quickstart_runs_on_dblp(execute, workspace, mirror, encoder):
    execute("quickstart", dataset="dblp", preset="smoke", encoder=encoder)
    (folder,) = (workspace / "reports").glob("quickstart-dblp-smoke-*")
    table = pd.read_csv(folder / "table.csv")
    assert (table["test_edges"] == 5287).all()


@pytest.mark.parametrize("name", ["ablation", "quickstart"])
def test_a_misspelt_parameter_fails_before_any_work(execute, workspace, name):
    with pytest.raises(Exception, match=r"Unknown parameter 'alhpa'\. Did you mean 'alpha'\?"):
        execute(name, dataset="apidocs", preset="smoke", alhpa="0.3")
    assert not workspace.exists()


def test_the_comparison_runs_every_method(execute, workspace, mirror):
    execute("comparison", dataset="texas,cora", preset="smoke")
    folder = workspace / "reports" / "comparison-texas+cora-smoke"
    assert list(pd.read_csv(folder / "graphs.csv")["Edges"]) == [279, 5278]
    table = pd.read_csv(folder / "table.csv").set_index(["dataset", "method"])
    for dataset in ("texas", "cora"):
        rows = table.loc[dataset]
        assert set(rows.index[rows["role"] == "method"]) == {
            *asp_lib.paper.METHODS,
            "ASPPlus",
            "ASP-cos",
            "ASP-J",
        }
        assert rows.loc["ASP", "validation"] >= rows.loc[["ASP-cos", "ASP-J"], "validation"].max()
        assert (folder / f"figure-{dataset}.html").is_file()
    assert table.loc[("texas", "Raw features"), "score"] == pytest.approx(0.82, abs=0.03)
    assert table.loc[("cora", "ASP-J"), "published"] == 0.847
    assert not pd.read_csv(folder / "improvement.csv")["Over"].str.startswith("ASP").any()


@pytest.mark.parametrize(
    ("name", "parameters", "folder", "row"),
    [
        ("ablation", {"dataset": "cornell", "k": "5"}, "cornell-smoke-k=5", "w/o SP"),
        ("ablation", {"dataset": "apidocs", "method": "asp"}, "apidocs-smoke-method=asp", "w/o AP"),
        ("sensitivity", {"dataset": "cornell"}, "cornell-smoke", "ASP, global_hops=30"),
    ],
)
def test_asps_studies_run(execute, workspace, mirror, hub, name, parameters, folder, row):
    hub(ASP().encoder)
    execute(name, **parameters, preset="smoke")
    table = pd.read_csv(workspace / "reports" / f"{name}-{folder}" / "table.csv").set_index(
        "method"
    )
    assert table.loc[row, "score"] > 0.25
    assert (table["role"] == "floor").sum() == 3


def test_the_comparison_on_text_writes_tables_1_2_and_4(execute, workspace, encoder):
    execute(
        "comparison", dataset="apidocs", preset="smoke", encoder=encoder, tasks="link,inductive"
    )
    (folder,) = (workspace / "reports").iterdir()
    graphs = pd.read_csv(folder / "graphs.csv").iloc[0]
    assert graphs["Train"] + graphs["Validation"] + graphs["Test"] == graphs["Edges"]
    links, nodes = (pd.read_csv(folder / f"{n}.csv") for n in ("improvement", "classification"))
    assert list(links["Metric"]) == ["P@1", "MRR", "NDCG", "NDCG@10"]
    assert list(nodes["Study"].unique()) == ["apidocs-inductive"]
    for table in (links, nodes):
        assert table[[*hashcode_lib.paper.METHODS, "HashCodePlus"]].stack().between(0, 1).all()
    assert "every method had one trial" in (folder / "table.md").read_text()


def test_the_sensitivity_on_text_pairs_the_two_methods(execute, workspace, encoder):
    execute("sensitivity", dataset="apidocs", preset="smoke", encoder=encoder)
    (folder,) = (workspace / "reports").iterdir()
    gaps = pd.read_csv(folder / "improvement.csv").query("Metric == 'MRR'").set_index("Study")
    assert len(gaps) == 10
    floor = gaps["Frozen text, propagated (floor)"]
    assert floor["train_share=0.2"] < floor["train_share=1.0"]
    assert "HASH-CODE, alpha=0.1" in set(pd.read_csv(folder / "table.csv")["method"])


def test_the_efficiency_notebook_runs(execute, workspace):
    execute("efficiency", preset="smoke", neighbours="[3,20]", repeats="1")
    table = pd.read_csv(workspace / "reports/efficiency-smoke-neighbours=3+20-repeats=1/table.csv")
    assert table.groupby("work").size().to_list() == [4, 14, 4]
    assert (table[["milliseconds", "GiB"]] > 0).all(axis=None)


def test_the_spectral_notebook_runs(execute, workspace, mirror):
    execute("spectral", dataset="texas", preset="smoke", alpha="0.3")
    folder = workspace / "reports/spectral-texas-smoke-alpha=0.3"
    labels = pd.read_csv(folder / "energy.csv").query("signal == 'Labels'").set_index("band")
    assert labels["share"].idxmax() == "1.6–2.0"
    assert len(list(folder.glob("*.html"))) == 5


def test_the_homophily_notebook_runs(execute, workspace, mirror):
    execute(
        "homophily",
        dataset="cora",
        preset="smoke",
        methods="ASP",
        levels="[0,1]",
        sweep_nodes="300",
    )
    (folder,) = (workspace / "reports").iterdir()
    assert pd.read_csv(folder / "measures.csv")["Edge"][0] == pytest.approx(0.81, abs=0.005)
    sweep = pd.read_csv(folder / "table.csv").query("method == 'Raw features, propagated'")
    scores = sweep.pivot(index="graph", columns="level", values="score")
    assert list(scores.index) == ["Block model", "cora rewired, 300 of its nodes"]
    assert scores.loc["Block model", 1] > scores.loc["Block model", 0] + 0.2


def test_the_training_notebook_saves_a_model_that_loads(execute, workspace, encoder):
    execute("training", dataset="apidocs", preset="smoke", encoder=encoder)
    (folder,) = (workspace / "reports").iterdir()
    losses = pd.read_csv(folder / "losses.csv").groupby("method").count()
    assert losses.loc["HASH-CODE", ["link", "tc", "nc", "sc", "tnc", "nsc"]].eq(4).all()
    assert losses.loc["GraphFormers", ["link", "tc"]].tolist() == [4, 0]
    assert HashCode.load(folder / "model").training.steps == 4


@pytest.fixture
def read(graph, blocks, monkeypatch):
    """Parameters, on a small text graph or the feature graph `blocks`."""
    monkeypatch.setattr(notebook, "load", lambda name: blocks() if name == "blocks" else graph)

    def parameters(line_up=False, options=None, **given):
        return notebook.read_parameters(
            "x", PAPERS, DEFAULTS | given, line_up=line_up, options=options
        )[0]

    return parameters


def test_the_graph_picks_the_paper_unless_the_method_is_named(read):
    assert read().method == read(method="HASH-CODE").method == HashCode.preset("quick")
    assert read(dataset="blocks", k="9").method == read(method="asp", k=9).method == ASP(k=9)
    for given, message in [
        ({"dataset": "blocks", "alpha": 0.3}, "Unknown ASP parameter 'alpha'"),
        ({"method": "aps"}, "Did you mean 'asp'"),
        ({"trials": 3}, "Unknown parameter 'trials'"),
        ({"dataset": "[blocks, apidocs]", "line_up": True}, "mix text and features"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(**given)


def test_a_notebooks_own_options_are_checked_and_name_its_folder(read):
    run = read(options=SpectralOptions, alpha="0.7")
    assert (run.method.alpha, run.folder.name) == (0.7, "x-apidocs-quick-alpha=0.7")
    assert read(options=SpectralOptions, alpha=None).method == HashCode.preset("quick")
    assert read(options=SpectralOptions, dataset="blocks", alpha=0.7).method == ASP()
    run = read(options=MethodOptions, dataset="blocks", methods="dgi, ASP")
    assert list(run.single(run.options.methods)) == ["DGI", "ASP"]
    with pytest.raises(ValueError, match="less than or equal to 1"):
        read(options=SpectralOptions, alpha=2)


def test_an_extension_takes_its_papers_place(read):
    for run, kind in [
        (read(method="hashcodeplus", structure_dim="64"), HashCodePlus),
        (read(dataset="blocks", method="ASPPlus", gamma="0.5"), ASPPlus),
    ]:
        variants = run.paper.ablation(run.method)
        assert len(set(variants.values())) == len(variants) == 8
        assert run.single() == {kind.__name__: run.method}
        assert run.method != kind.preset("quick")
        assert "is not in the paper" in " ".join(run.paper.notes(run))
        assert f"method={kind.__name__.lower()}" in run.folder.name
        assert len(run.paper.entries(run)) > 12
    (run,) = notebook.read_parameters("x", PAPERS, DEFAULTS, plus=True)
    assert (run.method, run.folder.name) == (HashCodePlus.preset("quick"), "x-apidocs-quick")


def test_exploring_never_uses_a_setting_that_one_split_chose(read):
    run = read(dataset="texas", method="asp")
    assert isinstance(run.method, PerSplit)
    assert run.single() == {"ASP": ASP()}


def test_a_line_up_can_be_narrowed_and_searched_afresh(read, workspace):
    run = read(True, dataset="blocks", preset="smoke", methods='["sgc", "GRACE"]', trials="3")
    assert list(run.paper.comparison(run)["method"][:2]) == ["SGC", "GRACE"]
    assert len(list((workspace / "runs").iterdir())) >= 3 * 3 + 3 + 2
    assert "every method had 3 trials" in run.paper.notes(run)[0]
    with pytest.raises(ValueError, match="Did you mean 'GRACE'"):
        run.paper.comparison(read(True, dataset="blocks", methods="grase"))


def test_a_slow_baseline_can_get_one_seed(read):
    run = read(True, dataset="blocks", preset="smoke", methods="ASP,DGI", seeds=2, one_seed="dgi")
    runs = run.paper.comparison(run).groupby("method").size()
    assert runs.pop("DGI") == 1
    assert (runs == 2).all()
    with pytest.raises(ValueError, match="Unknown baseline 'ASP'"):
        read(True, dataset="blocks", one_seed="ASP")


def test_a_table_names_a_method_that_its_search_skipped(read):
    run = read(True, dataset="blocks", methods="ASP,PolyGCL")
    searched = replace(run, dataset="citeseer")
    assert "every method but PolyGCL had 10 trials" in run.paper.notes(searched)[0]
    assert "every method had 10 trials" in run.paper.notes(replace(searched, methods=["ASP"]))[0]
    assert "one trial" in run.paper.notes(replace(searched, methods=["PolyGCL"]))[0]


def test_workers_change_neither_the_scores_nor_the_folder(read, workspace):
    given = {"dataset": "blocks", "preset": "smoke", "methods": "GCN,DGI", "seeds": 2}
    alone, shared = read(True, **given), read(True, **given, workers="2")
    scores = list(shared.paper.comparison(shared)["Accuracy"])
    shutil.rmtree(workspace / "runs")
    assert scores == list(alone.paper.comparison(alone)["Accuracy"])
    assert shared.folder == alone.folder
    assert Record.read(record(shared)).facts["hardware"].endswith("shared by 2 workers")
    with pytest.raises(ValueError, match="workers is a whole number from 1, not 0"):
        read(True, **given, workers=0)


def test_a_line_up_on_text_can_be_narrowed_and_searched_afresh(read, tiny):
    run = read(True, **tiny, methods="hash-code,GraphFormers,GAT", trials=2, tasks="link")
    assert list(run.paper.comparison(run)["method"][:3]) == ["HASH-CODE", "GraphFormers", "GAT"]
    assert "Every method had 2 trials" in run.paper.notes(run)[1]
    every = notebook.read_parameters("x", PAPERS, DEFAULTS, line_up=True)
    assert [run.task for run in every] == ["link", "transductive", "inductive"]
    assert read(True, tasks="inductive").label == "apidocs-inductive"
    with pytest.raises(ValueError, match="Did you mean 'inductive'"):
        read(True, tasks="link,inductiv")


def test_in_jupyterlab_only_the_latest_parameters_cell_counts(read):
    cell = "# Parameters: edit me\n" + "".join(f"{k} = {v!r}\n" for k, v in DEFAULTS.items())
    history = [cell + "alpha = 0.1", "graph = 1", cell + "steps = 7", "graph = 2"]
    namespace = {**DEFAULTS, "alpha": 0.1, "steps": 7, "graph": 2, "In": history}
    run = notebook.experiment("ablation", PAPERS, namespace)
    assert run.method == HashCode.preset("quick", steps=7)


def test_different_parameters_never_share_a_folder(read, workspace):
    changes = [{}, {"preset": "smoke"}, {"seeds": 3}, {"seeds": [3]}, {"alpha": 0.3}]
    changes += [{"encoder": "../a/b"}, {"encoder": ".._a_b"}, {"device": "cpu"}]
    changes += [
        {"method": "asp"},
        {"line_up": True, "methods": "ASP"},
        {"line_up": True, "trials": 2},
    ]
    folders = {read(**change).folder for change in changes}
    assert len(folders) == len(changes)
    assert {folder.parent for folder in folders} == {workspace / "out"}


def test_the_workspace_does_not_depend_on_the_current_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("OVERTONE_HOME")
    for folder in (ROOT / "notebooks", tmp_path):
        monkeypatch.chdir(folder)
        assert workspace.home() == ROOT.resolve()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.stem)
def test_notebooks_are_committed_without_outputs(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])
