"""How soon the widgets answer in JupyterLab, from the user's action to the changed page.

python -m benchmarks.widgets [--dataset pubmed] [--points 100000]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import Page

from benchmarks.lab import PLOT, browser_page, command, lasso_left_half, opened

FILTER = """
import overtone as ot
from overtone import spectral, widgets
from overtone.spectral.signals import drawn_signal
graph = ot.load({dataset!r})
widgets.FilterExplorer(drawn_signal(spectral.spectrum_of(spectral.Laplacian.of(graph)), graph.x))
"""
SCATTER = """
from overtone import widgets
from overtone.atlas import Atlas
from overtone.runs import Runner
from overtone.synthetic import block_model
graph = block_model(0.7, nodes={points}, classes=8, signal=4)
graph.text = [f"A title of ordinary length for the paper number {{n}}" for n in range({points})]
widgets.Explorer(Atlas(graph, {{"Features": graph.x}}, Runner(None, True)), most_points={drawn})
"""
# From the key press to the first frame after the plot has been drawn again.
PRESS = """([plot, key]) => new Promise(done => {
    const started = performance.now();
    document.querySelector(plot).once("plotly_afterplot", () =>
        requestAnimationFrame(() => done(performance.now() - started)));
    document.querySelector(".noUi-handle").dispatchEvent(new KeyboardEvent("keydown", {key}));
})"""


def slider(page: Page) -> None:
    times = []
    for key in ["ArrowRight"] * 10 + ["ArrowLeft"] * 10:
        page.wait_for_timeout(500)
        times.append(page.evaluate(PRESS, [PLOT, key]))
    print(f"  α slider: median {median(times):.0f} ms, slowest {max(times):.0f} ms of 20")


def scatter(page: Page) -> None:
    plot = f"document.querySelector('{PLOT}')"
    search = page.get_by_placeholder("words, a label or an id")
    actions: dict[str, tuple[Callable[[], object], str]] = {
        "lasso, with the drag": (lambda: lasso_left_half(page), f"{plot}.data[1].x.length > 1"),
        "search": (lambda: search.fill("paper 77777"), f"{plot}.data[1].x.length <= 1"),
        "colour": (
            lambda: page.locator(".widget-dropdown select").select_option("degree"),
            f"{plot}.layout.coloraxis.colorbar.title.text === 'Degree'",
        ),
    }
    for name, (act, is_done) in actions.items():
        page.wait_for_timeout(3000)
        started = time.perf_counter()
        act()
        page.wait_for_function(is_done)
        print(f"  {name}: {time.perf_counter() - started:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="pubmed")
    parser.add_argument("--points", type=int, default=100_000)
    given = parser.parse_args()
    cases = {given.dataset: (FILTER.format(dataset=given.dataset), slider)}
    for drawn in (30_000, given.points):
        code = SCATTER.format(points=given.points, drawn=drawn)
        cases[f"{given.points:,} points, at most {drawn:,} drawn"] = (code, scatter)
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    for name, (code, measure) in cases.items():
        notebook = new_notebook(cells=[new_code_cell(code)], metadata=kernel)
        with (
            TemporaryDirectory() as folder,
            browser_page() as page,
            opened(page, notebook, Path(folder)),
        ):
            started = time.perf_counter()
            command(page, "notebook:run-all-cells")
            page.locator(f"{PLOT} .main-svg").first.wait_for()
            print(f"{name}: shown after {time.perf_counter() - started:.0f} s")
            measure(page)


if __name__ == "__main__":
    main()
