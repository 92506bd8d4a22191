"""Figures as files."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from overtone.export import write_csv
from overtone.workspace import atomic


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
