"""Figures of runs as they unfold."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from overtone.curves import Curves
from overtone.plots.theme import curve, framed, literal, panels, style

LOSS_COLUMNS, MOST_POINTS = 3, 100
ACRONYMS = ("tc", "nc", "sc", "tnc", "nsc")


def progress(frames: Mapping[str, pd.DataFrame], *, title: str = "") -> go.Figure:
    """From `Curves.frames`: validation, as in HASH-CODE's Figure 8, and below it each loss."""
    losses, checks = frames["losses"], frames["checks"]
    names = list(losses.columns.drop(["method", "seed", "epoch"]))
    columns = 2 if len(names) == 4 else LOSS_COLUMNS
    rows = -(-len(names) // columns)
    specs = [[{"colspan": columns}] + [None] * (columns - 1)] + [[{}] * columns] * rows
    height = 440 + 210 * rows
    spacing = {"vertical_spacing": 75 / (height - 180), "horizontal_spacing": 0.1}
    figure = make_subplots(1 + rows, columns, specs=specs, row_heights=[2] + [1] * rows, **spacing)

    for name, run in _runs(checks):
        figure.add_trace(curve(name, run["epoch"], run), row=1, col=1)
    span = [0, max(checks["epoch"], default=0) or 1]
    for name, score in frames["floors"].itertuples(index=False):
        line = {"color": style(name).colour, "dash": style(name).dash}
        figure.add_scatter(x=span, y=[score] * 2, name=name, mode="lines", line=line, row=1, col=1)
    figure.update_yaxes(title=" ".join(["Validation", *checks["metric"][:1]]), row=1, col=1)

    for number, loss in enumerate(names):
        place = {"row": 2 + number // columns, "col": 1 + number % columns}
        for name, run in _runs(losses.dropna(subset=loss)):
            window = np.arange(len(run)) // -(-len(run) // MOST_POINTS)
            means = run[["epoch", loss]].groupby(window).mean()
            figure.add_trace(_line(name, means["epoch"], means[loss]), **place)
        label = (
            "Total" if loss == "loss" else loss.upper() if loss in ACRONYMS else loss.capitalize()
        )
        figure.update_yaxes(title=f"{literal(label)} loss", **place)
    figure.update_xaxes(title="Epochs").update_yaxes(showgrid=True)
    subtitle = "One line for each seed. Bars are 95% intervals. Grey lines need no training."
    return framed(figure, title, subtitle, height=height)


def collapse(curves: Curves, *, title: str = "") -> go.Figure:
    """Effective rank and mean cosines against epochs, and the singular values before and after."""
    titles = ["Directions in use", "Linked (solid) and any (dotted) pair", "Start (dotted) and end"]
    figure = panels(*titles, horizontal_spacing=0.09)
    for name, run in _runs(curves.frame("checks")):
        figure.add_trace(_line(name, run["epoch"], run["effective rank"]), row=1, col=1)
        for pair, dash in [("linked pair", "solid"), ("any pair", "dot")]:
            figure.add_trace(_line(name, run["epoch"], run[pair], dash), row=1, col=2)
    for (name, _), followed in curves.runs.items():
        for when, values in followed.singular_values.items():
            shown = [value for value in values if value > 1e-4]  # The rest is rounding.
            dash = "dot" if when == "start" else "solid"
            figure.add_trace(_line(name, range(1, len(shown) + 1), shown, dash), row=1, col=3)
    figure.update_xaxes(title="Epochs").update_xaxes(title="Direction, largest first", col=3)
    figure.update_yaxes(showgrid=True).update_yaxes(
        title="Effective rank", rangemode="tozero", col=1
    )
    figure.update_yaxes(title="Mean cosine", rangemode="tozero", col=2)
    figure.update_yaxes(title="Singular value", type="log", dtick=1, exponentformat="none", col=3)
    return framed(figure, title, "Measured on the ends of a fixed sample of edges.")


def _runs(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((name, run) for (name, _), run in frame.groupby(["method", "seed"], sort=False))


def _line(name: str, x: Any, y: Any, dash: str = "solid") -> go.Scatter:
    line = {"color": style(name).colour, "dash": dash, "width": 2}
    return go.Scatter(x=list(x), y=list(y), name=literal(name), mode="lines", line=line)
