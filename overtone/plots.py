"""Plotly figures. Nothing that computes imports this module."""

import html
from collections.abc import Sequence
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


def scores(
    summary: pd.DataFrame, *, metrics: Sequence[str] = ("P@1", "NDCG@10"), title: str = ""
) -> go.Figure:
    """Each method's scores, and its paired difference from the reference in the first metric."""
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
    return figure.update_layout(
        template="simple_white",
        title={"text": _literal(title), "subtitle": {"text": "Bars are 95% intervals"}},
        height=200 + 30 * len(labels),
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
    )


def save(figure: go.Figure, stem: Path) -> Path:
    """Write `stem`.html, which opens offline."""
    path = Path(f"{stem}.html")
    with atomic(path) as partial:
        figure.write_html(partial, include_plotlyjs=True)
    return path


def _dots(rows: pd.DataFrame, kind: str, fields: Sequence[str], *, legend: bool) -> go.Scatter:
    middle, low, high = (rows[field] for field in fields)
    colour, symbol = STYLES[kind]
    return go.Scatter(
        x=middle.tolist(),
        y=rows["label"].tolist(),
        error_x={"array": list(high - middle), "arrayminus": list(middle - low), "color": colour},
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 8},
        name=kind,
        legendgroup=kind,
        showlegend=legend,
        customdata=rows["verdict"].tolist(),
        hovertemplate="%{y}: %{x:.4f} (%{customdata})<extra></extra>",
    )


def _literal(text: object) -> str:
    """Plotly reads tags as markup, and text between dollars as TeX."""
    return html.escape(str(text), quote=False).replace("$", "&#36;")
