"""Plotly figures. Nothing that computes imports this module."""

import html
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from overtone.workspace import atomic

# Okabe and Ito's colour-blind-safe palette, with a symbol each for print.
STYLES = {
    "reference": ("#D55E00", "diamond"),
    "trained": ("#0072B2", "circle"),
    "floor, no training": ("#666666", "square"),
}
METHOD_STYLES = (STYLES["reference"], STYLES["trained"], ("#009E73", "triangle-up"))
DASHES = ("dot", "dash", "dashdot")
SHOWN = ("P@1", "NDCG@10", "Accuracy")


def scores(
    summary: pd.DataFrame, *, metrics: Sequence[str] | None = None, title: str = ""
) -> go.Figure:
    """Each method's scores, and its paired difference from the reference in the first metric."""
    metrics = metrics or [name for name in SHOWN if name in set(summary["metric"])]
    kind = summary["role"].map({"floor": "floor, no training", "method": "trained"})
    summary = summary.assign(
        kind=kind.mask(summary["verdict"] == "reference", "reference"),
        label=summary["method"].map(_literal),
    )
    reference = summary.loc[summary["kind"] == "reference", "label"].iloc[0]
    panels = [(metric, metric, ("score", "low", "high")) for metric in metrics]
    paired = ("difference", "difference_low", "difference_high")
    panels.append((f"{metrics[0]} minus {reference}'s, paired", metrics[0], paired))

    figure = make_subplots(cols=len(panels), shared_yaxes=True, horizontal_spacing=0.03)
    for column, (axis, metric, fields) in enumerate(panels, start=1):
        for name, rows in summary[summary["metric"] == metric].groupby("kind", sort=False):
            figure.add_trace(_dots(rows, name, fields, legend=column == 1), row=1, col=column)
        figure.update_xaxes(title=axis, row=1, col=column)
    figure.add_vline(0, line={"color": "#999999", "width": 1}, row=1, col=len(panels))
    labels = list(summary["label"].unique())
    figure.update_yaxes(type="category", categoryarray=labels[::-1], showgrid=True)
    return _framed(figure, title, height=200 + 30 * len(labels))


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
        methods, dashes = cycle(METHOD_STYLES), cycle(DASHES)
        for name, role in series["role"].items():
            names = [f"{name}, {setting}={value}" for value in tried]
            is_swept = names[0] in rows.index
            curve = rows.loc[names if is_swept else [name] * len(tried)]
            trace = go.Scatter(x=list(tried), y=list(curve["score"]), mode="lines")
            if role == "floor":
                grey = STYLES["floor, no training"][0]
                trace.update(line={"color": grey, "dash": next(dashes), "width": 1.5})
            else:
                colour, symbol = next(methods)
                trace.update(line_color=colour, marker_symbol=symbol)
                if is_swept:
                    bars = _bars(curve["score"], curve["low"], curve["high"])
                    trace.update(mode="lines+markers", error_y=bars)
            trace.update(name=_literal(name), legendgroup=name, showlegend=column == 1)
            figure.add_trace(trace, row=1, col=column)
        figure.update_xaxes(title=_literal(setting), tickvals=list(tried), row=1, col=column)
    figure.update_yaxes(showgrid=True).update_yaxes(title=metric, row=1, col=1)
    return _framed(figure, title, height=480)


def costs(measured: pd.DataFrame, *, title: str = "") -> go.Figure:
    """Time and peak memory against the neighbour count, from the rows of `efficiency`."""
    figure = make_subplots(cols=2, horizontal_spacing=0.1)
    styles = dict(zip(measured["method"].unique(), cycle(METHOD_STYLES)))
    axes = {"milliseconds": "Time per batch (ms)", "GiB": "Peak memory (GiB)"}
    for column, (field, axis) in enumerate(axes.items(), start=1):
        for (work, name), rows in measured.groupby(["work", "method"], sort=False):
            (colour, symbol), label = styles[name], f"{_literal(name)}, {work}"
            trace = go.Scatter(x=list(rows["neighbours"]), y=list(rows[field]), name=label)
            trace.update(mode="lines+markers", legendgroup=label, showlegend=column == 1)
            dash = "solid" if work == "training" else "dot"
            trace.update(line={"color": colour, "dash": dash}, marker_symbol=symbol)
            figure.add_trace(trace, row=1, col=column)
        figure.update_yaxes(title=axis, rangemode="tozero", showgrid=True, row=1, col=column)
    figure.update_xaxes(title="Neighbours of each centre")
    return _framed(figure, title, height=480, subtitle="")


def save(figure: go.Figure, stem: Path) -> Path:
    """Write `stem`.html, which opens offline."""
    path = Path(f"{stem}.html")
    with atomic(path) as partial:
        figure.write_html(partial, include_plotlyjs=True)
    return path


def _framed(
    figure: go.Figure, title: str, *, height: int, subtitle: str = "Bars are 95% intervals"
) -> go.Figure:
    return figure.update_layout(
        template="simple_white",
        title={"text": _literal(title), "subtitle": {"text": subtitle}},
        height=height,
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    )


def _dots(rows: pd.DataFrame, kind: str, fields: Sequence[str], *, legend: bool) -> go.Scatter:
    middle, low, high = (rows[field] for field in fields)
    colour, symbol = STYLES[kind]
    return go.Scatter(
        x=middle.tolist(),
        y=rows["label"].tolist(),
        error_x=_bars(middle, low, high) | {"color": colour},
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 8},
        name=kind,
        legendgroup=kind,
        showlegend=legend,
        customdata=rows["verdict"].tolist(),
        hovertemplate="%{y}: %{x:.4f} (%{customdata})<extra></extra>",
    )


def _bars(middle: pd.Series, low: pd.Series, high: pd.Series) -> dict[str, object]:
    return {"array": list(high - middle), "arrayminus": list(middle - low)}


def _literal(text: object) -> str:
    """Plotly reads tags as markup, and text between dollars as TeX."""
    return html.escape(str(text), quote=False).replace("$", "&#36;")
