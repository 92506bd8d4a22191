"""The real notebooks in real JupyterLab, and exported to HTML."""

import pandas as pd
import pytest

from asp_lib import ASP
from tests.conftest import NOTEBOOKS

nbformat = pytest.importorskip("nbformat")
playwright = pytest.importorskip("playwright.sync_api")
lab = pytest.importorskip("benchmarks.lab")
expect = playwright.expect
expect.set_options(timeout=60_000)


def read(name, **parameters):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    parameters = {"dataset": "texas", "preset": "smoke", **parameters}
    notebook.cells[1].source += "".join(f"\n{k} = {v!r}" for k, v in parameters.items())
    return notebook


def exported_plots(page, notebook):
    """How many figures the notebook's HTML export draws offline."""
    from nbconvert import HTMLExporter

    exported = notebook.with_suffix(".html")
    exported.write_text(HTMLExporter().from_filename(str(notebook))[0], encoding="utf-8")
    page.context.set_offline(True)
    page.goto(exported.as_uri())
    return page.locator(".js-plotly-plot:has(.main-svg)").count()


def plot(number):
    return f"document.querySelectorAll('{lab.PLOT}')[{number}]"


def test_the_widgets_answer_in_jupyterlab(page, tmp_path, workspace, mirror):
    # One kernel runs all three, since starting one takes longer than any of them.
    notebook = read("training", epochs=10**6, patience=10**6)
    notebook.cells += read("spectral").cells + read("embeddings").cells
    with lab.opened(page, notebook, tmp_path) as path:
        lab.command(page, "notebook:run-all-cells")
        interrupt_the_training(page)
        endings = page.locator(".jp-OutputArea-output", has_text="Figures and")
        endings.nth(2).or_(page.get_by_text("Traceback")).first.wait_for()
        expect(endings).to_have_count(3)
        (folder,) = workspace.glob("reports/*/model-interrupted")
        assert 5 < ASP.load(folder).training.steps < 10**6

        move_the_slider(page)
        select_points(page, workspace / "reports/embeddings-texas-smoke")
        page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    assert exported_plots(page, path) == 2 + 5 + 2


def interrupt_the_training(page):
    epochs = f"{plot(0)}?.data?.at(-1).x.at(-1)"
    page.wait_for_function(f"{epochs} > 5")
    page.wait_for_function(f"{epochs} > {page.evaluate(epochs)}")
    lab.command(page, "notebook:interrupt-kernel")


def move_the_slider(page):
    response = f"{plot(0)}?.data?.[2].y.at(-1)"
    page.wait_for_function(f"{response} === 0")
    colours = f"{plot(0)}.data.find(trace => trace.meta === 'kept').marker.color"
    before, reading = (
        page.evaluate(colours),
        page.locator(".widget-html", has_text="The filter keeps"),
    )
    said = reading.inner_text()
    page.locator(".noUi-handle").first.press("ArrowRight")
    page.wait_for_function(f"Math.abs({response} - (1 - 0.55 * 2)) < 1e-9")
    expect(reading).not_to_have_text(said, use_inner_text=True)
    assert page.evaluate(colours) != before


def select_points(page, folder):
    status = page.locator(".widget-html b", has_text="selected")
    rows = page.locator(".jupyter-widgets .overtone-nodes tr:has(td)")
    lab.lasso_left_half(page)
    count = int(status.inner_text().split()[0])
    assert 1 < count < 183
    expect(rows).to_have_count(min(count, 20))
    page.wait_for_function(f"{plot(1)}.data.at(-1).x.length === {count}")

    page.get_by_role("button", name="Save selection").first.click()
    page.get_by_text(f"Saved {count} nodes").wait_for()
    chosen = pd.read_csv(folder / "selection-1.csv")["id"]
    across = pd.read_csv(folder / "nodes.csv").filter(regex=" x$").iloc[:, 0]
    assert across[chosen].max() < across.drop(chosen).min()

    page.locator(lab.PLOT).nth(1).locator(".point").first.hover(force=True)
    page.locator(".hovertext", has_text="degree").wait_for()
    page.mouse.down()
    page.mouse.up()
    expect(rows).to_have_count(1)

    page.get_by_placeholder("words, a label or an id").first.fill("182")
    expect(rows.first.locator("td").first).to_have_text("182")


def test_headless_the_widgets_are_figures_that_show_offline(papermill, page, tmp_path, mirror):
    done = papermill("embeddings", dataset="texas", preset="smoke")
    assert done.returncode == 0, done.stderr
    assert "Starting UMAP" in done.stderr
    assert "widgets" not in nbformat.read(tmp_path / "out.ipynb", 4).metadata
    assert exported_plots(page, tmp_path / "out.ipynb") == 2
