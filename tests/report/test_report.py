import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from overtone.records import Record
from overtone.report import Results, studies
from overtone.tables import Table
from tests.conftest import NOTEBOOKS

REPORTS = NOTEBOOKS.parent / "reports"
go = pytest.importorskip("plotly.graph_objects")
plots = pytest.importorskip("overtone.plots")
Document = pytest.importorskip("overtone.report.document").Document


def test_the_command_runs_a_study_records_it_and_redraws(workspace, mirror):
    command = [sys.executable, "-m", "overtone.cli", "reports", "ablation-texas", "--preset=smoke"]
    subprocess.run(command, check=True)
    results = Results(preset="smoke")
    assert [path.name for path in (workspace / "reports").iterdir()] == ["report-smoke"]
    assert not list((workspace / "runs/studies").iterdir())
    (record,) = results.records.values()
    assert {path.name for path in record.path.parent.iterdir()} == {"run.json", "table.csv"}
    assert record.facts["seeds"] == [0, 1, 2, 3, 4]
    assert re.fullmatch("[0-9a-f]{64}", record.facts["data"])
    settings = {method["name"]: method["settings"] for method in record.facts["methods"]}
    assert settings["w/o AP"]["attribute_weight"] == 0
    assert any(isinstance(value, list) and len(value) == 10 for value in settings["ASP"].values())
    score = record.frame("table")["score"][0]
    page = (results.folder / "README.md").read_text(encoding="utf-8")
    assert re.search(rf"\| ASP +\| {100 * score:.1f} ± .* 81\.6 ", page)
    assert "(1 of 4 studies run)" in page


def test_a_failed_study_keeps_its_old_results_and_stops_no_other(workspace, monkeypatch):
    shutil.copytree(
        REPORTS / "results/ablation-texas", workspace / "reports/results/ablation-texas"
    )
    asked = []
    monkeypatch.setattr(
        studies, "_papermill", lambda name, given, _: asked.append(given["dataset"])
    )
    options = {"preset": "quick", "output_dir": "reports", "device": "cpu"}
    names = ["ablation-texas", "ablation-wisconsin"]
    assert studies.run_studies(names, missing=False, **options) == names
    assert list(Results().records) == ["ablation-texas"]
    assert studies.run_studies(["ablation-*[sn]"], missing=True, **options) == [
        "ablation-beauty-items",
        "ablation-wisconsin",
        "ablation-plus-texas",
    ]
    with pytest.raises(ValueError, match="Did you mean 'ablation-texas'"):
        studies.run_studies(["ablation-texs"], missing=False, **options)


def test_the_tracked_report_is_what_its_results_give_and_opens_offline(execute, workspace, page):
    shutil.copytree(REPORTS, folder := workspace / "reports")
    shutil.rmtree(folder / "tables")
    execute("report")
    for path in [folder / "README.md", *folder.glob("tables/*")]:
        assert path.read_bytes() == (REPORTS / path.relative_to(folder)).read_bytes(), path.name
    page.context.set_offline(True)
    page.goto((folder / "report.html").as_uri())
    figures = len(list(folder.glob("figures/*.png")))
    assert page.locator(".js-plotly-plot:has(.main-svg)").count() == figures > 5
    assert page.locator("table").first.locator("th").last.inner_text() == "Verdict"


def bars(*heights):
    return {"bars": go.Figure(go.Bar(y=heights))}


def test_images_are_a_column_wide_and_never_outdated(tmp_path, page, monkeypatch, capsys):
    plots.save_images(bars(1, 2), tmp_path)
    box = re.search(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "bars.pdf").read_bytes())
    assert float(box[1]) / 72 == pytest.approx(3.33, abs=0.05)

    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "no-browser"))
    plots.save_images(bars(1, 2), tmp_path)
    assert {path.suffix for path in tmp_path.glob("bars.*")} == {".png", ".pdf", ".svg"}
    plots.save_images(bars(2, 1), tmp_path)
    assert not list(tmp_path.glob("bars.*"))
    assert capsys.readouterr().err.count("install Chromium") == 1


def test_without_a_browser_the_rest_is_written_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "no-browser"))
    cells, document = pd.DataFrame({"Method": ["<b>a</b> | *b*"]}), Document("Mine")
    document.table("scores", "Scores", Table(cells, cells, ["<script>x</script>"]))
    document.figures("mine", "Bars", bars(1, 2))
    markdown, page = (path.read_text(encoding="utf-8") for path in document.save(tmp_path))
    assert "install Chromium" in markdown
    assert ".png" not in markdown
    assert '<td style="text-align:left">&lt;b&gt;a&lt;/b&gt; | *b*</td>' in page
    assert "<script>x" not in page
    assert (tmp_path / "tables/scores.tex").is_file()


def test_a_record_from_a_newer_release_is_refused(tmp_path):
    (path := tmp_path / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="newer Overtone"):
        Record.read(path)
