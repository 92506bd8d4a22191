import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from hashcode_lib import HashCode
from overtone import notebook, workspace

ROOT = Path(__file__).parents[1]
DEFAULTS = {"dataset": "dblp", "preset": "quick", "seeds": 1, "device": "auto", "output_dir": "out"}


@pytest.fixture
def papermill(tmp_path, hub):
    pytest.importorskip("papermill")
    hub(HashCode().encoder)

    def run(name, **parameters):
        command = [sys.executable, "-m", "papermill", ROOT / "notebooks" / f"{name}.ipynb"]
        command.append("out.ipynb")
        for key, value in parameters.items():
            command += ["-p", key, value]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_ablation_runs_and_then_reruns_from_the_store(papermill, workspace, tmp_path):
    parameters = {"dataset": "apidocs", "preset": "smoke", "seeds": "[2]", "dropout": "false"}
    first = papermill("ablation", **parameters, learning_rate="1e-3")
    assert first.returncode == 0, first.stderr
    folder = workspace / "reports" / "ablation-apidocs-smoke-learning_rate=0.001-seeds=2"
    files = {path.name for path in folder.iterdir()}
    assert files == {"figure.html", "table.csv", "table.md", "table.tex"}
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


def test_the_quickstart_runs_on_dblp(papermill, workspace, mirror):
    done = papermill("quickstart", dataset="dblp", preset="smoke")
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(workspace / "reports" / "quickstart-dblp-smoke" / "table.csv")
    assert (table["test_edges"] == 5287).all()


@pytest.mark.parametrize("name", ["ablation", "quickstart"])
def test_a_misspelt_parameter_fails_before_any_work(papermill, workspace, name):
    done = papermill(name, dataset="apidocs", preset="smoke", alhpa="0.3")
    assert done.returncode != 0
    assert "Unknown parameter 'alhpa'. Did you mean 'alpha'?" in done.stderr
    assert not workspace.exists()


def test_in_jupyterlab_only_the_latest_parameters_cell_counts():
    cell = "# Parameters: edit me\n" + "".join(f"{k} = {v!r}\n" for k, v in DEFAULTS.items())
    history = [cell + "alpha = 0.1", "graph = 1", cell + "steps = 7", "graph = 2"]
    namespace = {**DEFAULTS, "alpha": 0.1, "steps": 7, "graph": 2, "In": history}
    run = notebook.experiment("ablation", HashCode, namespace)
    assert run.method == HashCode.preset("quick", steps=7)


def test_different_parameters_never_share_a_folder(workspace):
    changes = [{}, {"preset": "smoke"}, {"seeds": 3}, {"seeds": [3]}, {"alpha": 0.3}]
    changes += [{"encoder": "../a/b"}, {"encoder": ".._a_b"}, {"device": "cpu"}]
    folders = {notebook.read_parameters("x", HashCode, DEFAULTS | c).folder for c in changes}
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
