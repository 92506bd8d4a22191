"""Real JupyterLab in Chromium, for the widgets' timings and their tests."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import Page, sync_playwright

PATIENCE_MS = 200_000  # UMAP compiles for over a minute on a fresh machine.
PLOT = ".jupyter-widgets .js-plotly-plot"
SERVER_OPTIONS = (
    *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
    *("--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None"),
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as driver:
        path = os.environ.get("BROWSER_PATH") or shutil.which("chromium")
        browser = driver.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 1300, "height": 1400})
        page.set_default_timeout(PATIENCE_MS)
        yield page


@contextmanager
def opened(page: Page, notebook: nbformat.NotebookNode, folder: Path) -> Iterator[Path]:
    """Serve `folder` on the loopback interface, and open `notebook` there with an idle kernel."""
    nbformat.write(notebook, folder / "open.ipynb")
    own = {f"JUPYTER_{name}_DIR": str(folder / f".{name}") for name in ("RUNTIME", "CONFIG")}
    # Otherwise the cells that are out of sight are not in the page.
    settings = folder / ".CONFIG/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS]
    with subprocess.Popen(
        [*command, "--log-level=ERROR"], cwd=folder, env=os.environ | own
    ) as server:
        try:
            while not (
                found := [f for f in folder.glob(".RUNTIME/jpserver-*.json") if f.stat().st_size]
            ):
                if server.poll() is not None:
                    raise RuntimeError("JupyterLab did not start.")
                time.sleep(0.1)
            address = json.loads(found[0].read_bytes())
            page.goto(f"{address['url']}lab/tree/open.ipynb?token={address['token']}")
            kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
            page.wait_for_function(f"{kernel}?.status === 'idle'")
            yield folder / "open.ipynb"
        finally:
            server.terminate()


def command(page: Page, name: str) -> None:
    """Start one of JupyterLab's commands, without waiting for it."""
    page.evaluate("name => { jupyterapp.commands.execute(name) }", name)


def lasso_left_half(page: Page) -> None:
    """In the first panel of the first scatter."""
    panel = page.locator(f"{PLOT}:has(.modebar-btn.active[data-val='lasso']) .nsewdrag").first
    panel.scroll_into_view_if_needed()
    box = panel.bounding_box()
    if box is None:
        raise RuntimeError("The scatter is not visible.")
    left, top = box["x"] + 2, box["y"] + 2
    middle, bottom = left + box["width"] / 2, top + box["height"] - 4
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in [(middle, top), (middle, bottom), (left, bottom), (left, top + 20)]:
        page.mouse.move(*corner, steps=2)
    page.mouse.up()
