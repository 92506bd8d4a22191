"""Figures as files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from overtone.export import write_csv
from overtone.progress import say
from overtone.workspace import atomic, write_text

# Of a two-column paper. Laid out at this many pixels an inch, the theme's text is 8.5 points.
COLUMN_INCHES, PAGE_INCHES, PIXELS_PER_INCH = 3.33, 7.0, 110
SERIES_IN_A_COLUMN = 6
# Browsers print 96 pixels to the inch.
SCALES = {"png": 1.5, "pdf": 96 / PIXELS_PER_INCH, "svg": 96 / PIXELS_PER_INCH}
NO_BROWSER = "For PNG, PDF and SVG figures, install Chromium or run `plotly_get_chrome`."


def save(figure: go.Figure, stem: Path) -> Path:
    """Write `stem`.html, which opens offline."""
    path = Path(f"{stem}.html")
    with atomic(path) as partial:
        figure.write_html(partial, include_plotlyjs=True)
    return path


def save_all(
    folder: Path,
    figures: Mapping[str, go.Figure],
    frames: Mapping[str, pd.DataFrame | None] | None = None,
) -> Path:
    """Write each figure as HTML, and the numbers behind them as CSV."""
    for name, figure in figures.items():
        save(figure, folder / name)
    for name, frame in (frames or {}).items():
        if frame is not None:
            write_csv(frame, folder / f"{name}.csv")
    return folder


def save_images(figures: Mapping[str, go.Figure], folder: str | Path) -> None:
    """Write each figure as PNG, PDF and SVG, `for_print`. That needs Chromium or Chrome.

    drawn.json says what each image shows. So an unchanged one is left alone, and an outdated one
    goes even where no browser can draw it anew.
    """
    index = Path(folder) / "drawn.json"
    drawn, jobs = json.loads(index.read_bytes()) if index.is_file() else {}, []
    for name, figure in figures.items():
        printed = for_print(figure)
        digest = hashlib.sha256(printed.to_json().encode()).hexdigest()[:16]
        size = {"width": printed.layout.width, "height": printed.layout.height}
        for suffix, scale in SCALES.items():
            path = index.with_name(f"{name}.{suffix}")
            if drawn.get(name) != digest:
                path.unlink(missing_ok=True)
            if not path.exists():
                jobs.append({"fig": printed, "path": path, "opts": size | {"scale": scale}})
        drawn[name] = digest
    write_text(index, json.dumps(drawn, indent=1) + "\n")
    if jobs:
        _draw(jobs)


def _draw(jobs: list[Any]) -> None:
    from kaleido import write_fig_from_object_sync
    from kaleido.errors import ChromeNotFoundError

    try:
        # MathJax would come from the network, and plotly's own writer cannot turn it off.
        write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
    except ChromeNotFoundError:
        say(NO_BROWSER)


def for_print(figure: go.Figure) -> go.Figure:
    """A copy for a paper, whose caption has the title: one column wide if it fits, or else two."""
    copy = go.Figure(figure)
    is_single = len(list(copy.select_xaxes())) == 1 and len(copy.data) <= SERIES_IN_A_COLUMN
    copy.layout.title = copy.layout.updatemenus = copy.layout.sliders = None
    return copy.update_layout(
        width=round((COLUMN_INCHES if is_single else PAGE_INCHES) * PIXELS_PER_INCH),
        height=(copy.layout.height or 450) - 70,
        margin_t=30,
    )
