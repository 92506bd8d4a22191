"""Figures of `summarise`'s scores, and of measured costs."""

from collections.abc import Mapping, Sequence

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from overtone.plots.theme import GREY, bars, curve, framed, literal, style

SHOWN = ("P@1", "NDCG@10", "Accuracy")
INTERVALS = "Bars are 95% intervals."


def scores(
    summary: pd.DataFrame, *, metrics: Sequence[str] | None = None, title: str = ""
) -> go.Figure:
    """Each method's scores, and its paired difference from the reference in the first metric."""
    metrics = metrics or [name for name in SHOWN if name in set(summary["metric"])]
    reference = literal(summary.loc[summary["verdict"] == "reference", "method"].iloc[0])
    panels = [(metric, metric, ("score", "low", "high")) for metric in metrics]
    paired = ("difference", "difference_low", "difference_high")
    panels.append((f"{metrics[0]} minus {reference}'s, paired", metrics[0], paired))

    figure = make_subplots(cols=len(panels), shared_yaxes=True, horizontal_spacing=0.03)
    for column, (axis, metric, fields) in enumerate(panels, start=1):
        for name, row in summary[summary["metric"] == metric].groupby("method", sort=False):
            figure.add_trace(_dot(name, row, fields), row=1, col=column)
        figure.update_xaxes(title=axis, row=1, col=column)
    figure.add_vline(0, line={"color": GREY, "width": 1}, row=1, col=len(panels))
    labels = [literal(name) for name in summary["method"].unique()]
    figure.update_yaxes(type="category", categoryarray=labels[::-1], showgrid=True)
    subtitle = f"{INTERVALS} Grey marks a floor that needs no training."
    return framed(figure, title, subtitle, height=180 + 30 * len(labels))


def sweeps(
    summary: pd.DataFrame, values: Mapping[str, Sequence[float]], *, title: str = ""
) -> go.Figure:
    """The first metric against each setting, from rows named "series, setting=value".

    A series that a setting does not touch is a level line at its own row.
    """
    metric = summary["metric"].iloc[0]
    rows = summary[summary["metric"] == metric].set_index("method")
    series = rows[~rows.index.str.contains("=")]
    figure = make_subplots(cols=len(values), shared_yaxes=True, horizontal_spacing=0.03)
    for column, (setting, tried) in enumerate(values.items(), start=1):
        for name, role in series["role"].items():
            names = [f"{name}, {setting}={value}" for value in tried]
            is_swept = names[0] in rows.index
            trace = curve(name, tried, rows.loc[names if is_swept else [name] * len(tried)])
            if role == "floor" or not is_swept:
                trace.update(mode="lines", error_y_visible=False)
            figure.add_trace(trace, row=1, col=column)
        figure.update_xaxes(title=literal(setting), tickvals=list(tried), row=1, col=column)
    figure.update_yaxes(showgrid=True).update_yaxes(title=metric, row=1, col=1)
    return framed(figure, title, INTERVALS, height=480)


def costs(measured: pd.DataFrame, *, title: str = "") -> go.Figure:
    """Time and peak memory against the neighbour count, from the rows of `efficiency`."""
    figure = make_subplots(cols=2, horizontal_spacing=0.1)
    axes = {"milliseconds": "Time per batch (ms)", "GiB": "Peak memory (GiB)"}
    for column, (field, axis) in enumerate(axes.items(), start=1):
        for (work, name), rows in measured.groupby(["work", "method"], sort=False):
            trace = go.Scatter(x=list(rows["neighbours"]), y=list(rows[field]))
            trace.update(mode="lines+markers", name=f"{literal(name)}, {work}")
            look, dash = style(name), "solid" if work == "training" else "dot"
            trace.update(line={"color": look.colour, "dash": dash}, marker_symbol=look.symbol)
            figure.add_trace(trace, row=1, col=column)
        figure.update_yaxes(title=axis, rangemode="tozero", showgrid=True, row=1, col=column)
    figure.update_xaxes(title="Neighbours of each centre")
    return framed(figure, title, height=480)


def _dot(name: str, row: pd.DataFrame, fields: Sequence[str]) -> go.Scatter:
    middle, low, high = (row[field] for field in fields)
    look = style(name)
    return go.Scatter(
        x=middle.tolist(),
        y=[literal(name)],
        error_x=bars(middle, low, high) | {"color": look.colour},
        mode="markers",
        marker={"color": look.colour, "symbol": look.symbol, "size": 9},
        showlegend=False,
        customdata=row["verdict"].tolist(),
        hovertemplate="%{y}: %{x:.4f} (%{customdata})<extra></extra>",
    )
