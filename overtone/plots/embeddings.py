"""Projected embeddings, with methods side by side."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from overtone.atlas import Chart
from overtone.errors import unknown_name
from overtone.plots.theme import COLOURS, PALE, SEQUENTIAL, framed, literal, panels

MOST_POINTS, OPACITY = 30_000, 0.85
# Up to here points are vector graphics, which need no WebGL and print sharply.
SVG_UP_TO = 4000
HOVER_WIDTH, HOVER_LINES = 60, 3


def colourings(chart: Chart) -> list[str]:
    return [name for name in ("label", "degree", "local homophily") if name in chart.nodes]


def drawn_nodes(chart: Chart, most_points: int = MOST_POINTS) -> np.ndarray:
    """All nodes or a fixed sample, shuffled so that no class is painted over the others."""
    return np.random.default_rng(0).permutation(len(chart.nodes))[:most_points]


def scatter(
    chart: Chart,
    *,
    methods: Sequence[str] | None = None,
    dimensions: int = 2,
    colour: str | None = None,
    most_points: int = MOST_POINTS,
    menu: bool = True,
    title: str = "",
) -> go.Figure:
    """One UMAP panel for each method. The `menu` of colourings needs no kernel."""
    if dimensions not in (2, 3):
        raise ValueError(f"A scatter has 2 or 3 dimensions, not {dimensions}.")
    methods, nodes = list(methods or chart.methods), drawn_nodes(chart, most_points)
    columns = min(len(methods), 2 if len(methods) == 4 else 3)
    rows = -(-len(methods) // columns)
    specs = [[{"type": "xy" if dimensions == 2 else "scene"}] * columns] * rows
    figure = panels(*methods, columns=columns, specs=specs, horizontal_spacing=0.04)
    flat = go.Scatter if len(nodes) <= SVG_UP_TO else go.Scattergl
    size = float(np.clip(300 / len(nodes) ** 0.5, 2.5, 9)) / (dimensions - 1)
    hover = _hover(chart, nodes)
    for number, method in enumerate(methods):
        places = dict(zip("xyz", chart.coordinates(method, dimensions)[nodes].T, strict=False))
        points = (flat if dimensions == 2 else go.Scatter3d)(**places, mode="markers", meta=method)
        points.update(hovertext=hover, hoverinfo="text", showlegend=False)
        points.marker = {"size": size, "coloraxis": "coloraxis", "opacity": OPACITY}
        figure.add_trace(points, row=number // columns + 1, col=number % columns + 1)

    bare = {"showticklabels": False, "ticks": ""}
    figure.update_xaxes(title="UMAP 1", **bare).update_yaxes(title="UMAP 2", **bare)
    figure.update_scenes(
        {f"{a}axis": bare | {"title": f"UMAP {n}"} for n, a in enumerate("xyz", 1)}
    )
    walls = {f"{a}axis": {"showgrid": True, "showline": False} for a in "xyz"}
    figure.update_scenes(walls, aspectmode="cube", camera_eye={"x": 1.45, "y": 1.45, "z": 0.7})
    total = chart.total
    count = f"A random {len(nodes):,} of the" if len(nodes) < total else "All"
    subtitle = f"{count} {total:,} nodes. Only nearness has meaning, not axes or far distances."
    framed(figure, title, subtitle, height=140 + 220 * dimensions * rows).update_layout(
        hovermode="closest"
    )
    colour = colour or colourings(chart)[0]
    set_colour(figure, chart, nodes, colour)
    return _with_menu(figure, chart, nodes, colour) if menu else figure


def set_colour(figure: go.Figure, chart: Chart, nodes: np.ndarray, colour: str) -> None:
    values, axis = _colouring(chart, nodes, colour)
    with figure.batch_update():
        figure.update_traces(marker_color=values, selector=lambda trace: trace.meta is not None)
        figure.layout.coloraxis.update(axis)


def _colouring(chart: Chart, nodes: np.ndarray, colour: str) -> tuple[np.ndarray, dict[str, Any]]:
    """Each point's value, and a colour axis whose bar is also the legend."""
    if colour not in colourings(chart):
        raise unknown_name("colouring", colour, colourings(chart))
    column = chart.nodes[colour]
    ticks: Sequence[float]
    if colour == "label":
        # More colours than these could not be told apart.
        named = sorted(column.value_counts().index[: len(COLOURS)])
        values = column.map({name: n for n, name in enumerate(named)}).fillna(len(named))
        rest = ["other or none"] * bool((values == len(named)).any())
        labels, colours = [*named, *rest], [*COLOURS[: len(named)], *[PALE] * len(rest)]
        scale: Any = [[(n + e) / len(labels), c] for n, c in enumerate(colours) for e in (0, 1)]
        ticks, limits = list(range(len(labels))), (-0.5, len(labels) - 0.5)
    elif colour == "degree":
        values, scale = np.log1p(column), SEQUENTIAL
        labels = [d for d in (0, 1, 3, 10, 30, 100, 1000, 10_000, 100_000) if d <= column.max()]
        ticks, limits = np.log1p(labels).tolist(), (0, float(values.max()) or 1)
    else:
        # Nodes without a labelled neighbour get a grey band below the scale.
        values, ticks, limits = column.fillna(-0.07), [-0.07, 0, 0.5, 1], (-0.125, 1)
        ramp = go.layout.Coloraxis(colorscale=SEQUENTIAL).colorscale
        scale = [[0, PALE], [0.11, PALE], *([0.11 + 0.89 * at, c] for at, c in ramp)]
        labels = ["none", 0, 0.5, 1]
    texts = [literal(textwrap.fill(str(t), 28, max_lines=1, placeholder="…")) for t in labels]
    bar = {
        "title": {"text": colour.capitalize()},
        "tickvals": ticks,
        "ticktext": texts,
        "thickness": 14,
    }
    axis = {"colorscale": scale, "cmin": limits[0], "cmax": limits[1], "colorbar": bar}
    return values.to_numpy(np.float32)[nodes], axis


def _hover(chart: Chart, nodes: np.ndarray) -> np.ndarray:
    rows, longest = chart.nodes.iloc[nodes], HOVER_WIDTH * HOVER_LINES
    facts = "degree " + rows["degree"].astype(str)
    if "label" in rows:
        facts = rows["label"].fillna("no label").map(literal) + ", " + facts
    texts = []
    for title, fact in zip(chart.titles.iloc[nodes], facts, strict=True):
        lines = (
            [title]
            if len(title) <= HOVER_WIDTH
            else textwrap.wrap(
                title[: 2 * longest], HOVER_WIDTH, max_lines=HOVER_LINES, placeholder=" …"
            )
        )
        texts.append("<br>".join([*map(literal, lines), f"<i>{fact}</i>"]))
    return np.array(texts, object)


def _with_menu(figure: go.Figure, chart: Chart, nodes: np.ndarray, colour: str) -> go.Figure:
    buttons = []
    for name in colourings(chart):
        values, axis = _colouring(chart, nodes, name)
        state = [{"marker.color": [values.astype(float).round(2).tolist()]}, {"coloraxis": axis}]
        buttons.append({"label": f"Colour by {name}", "method": "update", "args": state})
    place = {"x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "pad": {"b": 36}}
    menu = {"buttons": buttons, "active": colourings(chart).index(colour)}
    return figure.update_layout(updatemenus=[menu | place])
