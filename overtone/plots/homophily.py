"""Figures of how classes mix, and of what that does to each method."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from overtone.plots.theme import COLOURS, curve, framed, literal, panels

MOST_PRINTED = 8


def homophily_measures(measures: pd.DataFrame, *, title: str = "") -> go.Figure:
    """The rows of `measure_views`, side by side."""
    figure = go.Figure()
    for number, (view, row) in enumerate(measures.iterrows()):
        colour = COLOURS[(6, 5, 4, 8)[number % 4]]
        figure.add_bar(x=row.index, y=row, name=literal(view), marker_color=colour)
    figure.update_traces(texttemplate="%{y:.2f}", textposition="outside", cliponaxis=False)
    figure.update_xaxes(title="Measure").update_yaxes(title="Value", showgrid=True, zeroline=True)
    return framed(
        figure, title, "Higher means that linked nodes say more about each other's class."
    )


def compatibility(matrices: Mapping[str, pd.DataFrame], *, title: str = "") -> go.Figure:
    """One heat map for each matrix of `mixing.compatibility`."""
    figure = panels(*matrices, shared_yaxes=True, horizontal_spacing=0.03)
    for column, matrix in enumerate(matrices.values(), start=1):
        names = [literal(name) for name in matrix.index]
        cells = go.Heatmap(z=matrix.to_numpy(), x=names, y=names, coloraxis="coloraxis")
        cells.hovertemplate = "%{z:.0%} of the neighbours of %{y} are %{x}<extra></extra>"
        cells.texttemplate = "%{z:.0%}" if len(names) <= MOST_PRINTED else None
        figure.add_trace(cells.update(textfont_size=10), row=1, col=column)
    bar = {"title": "Share", "tickformat": ".0%", "thickness": 12}
    figure.layout.coloraxis = {"colorscale": "Blues", "cmin": 0, "cmax": 1, "colorbar": bar}
    ticks = {"type": "category", "tickfont_size": 11 if len(names) <= MOST_PRINTED else 9}
    figure.update_xaxes(title="Class of the neighbour", **ticks)
    figure.update_yaxes(autorange="reversed", **ticks).update_yaxes(
        title="Class of the node", col=1
    )
    height = 460 if len(names) <= MOST_PRINTED else 640
    return framed(figure, title, "Each row sums to 100%.", height=height)


def accuracy_curves(rows: pd.DataFrame, axis: str, *, title: str = "") -> go.Figure:
    """Each `method`'s `score` against `homophily`, with a panel for each `graph`, if any."""
    graphs = rows.groupby("graph", sort=False) if "graph" in rows else [("", rows)]
    figure = panels(*(name for name, _ in graphs), horizontal_spacing=0.07)
    methods = list(rows["method"].unique())
    for column, (_, panel) in enumerate(graphs, start=1):
        for name, part in panel.groupby("method", sort=False):
            nudge = 0.006 * (methods.index(name) - (len(methods) - 1) / 2)
            trace = curve(name, part["homophily"] + nudge, part)
            trace.update(
                customdata=part["homophily"], hovertemplate="%{y:.1%} at %{customdata:.2f}"
            )
            figure.add_trace(trace, row=1, col=column)
    figure.update_xaxes(title=literal(axis), range=[-0.05, 1.05])
    if "items" in rows:
        sizes = rows.groupby("homophily")["items"].first()
        ticks = [f"{h - 0.1:z.1f}–{h + 0.1:.1f}<br>nodes: {size:,}" for h, size in sizes.items()]
        figure.update_xaxes(tickvals=sizes.index, ticktext=ticks)
    figure.update_yaxes(tickformat=".0%", showgrid=True).update_yaxes(title="Test accuracy", col=1)
    subtitle = "Bars are 95% intervals, nudged apart. Grey marks a floor that needs no training."
    return framed(figure, title, subtitle, height=520)
