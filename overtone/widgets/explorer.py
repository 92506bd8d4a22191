"""A scatter of embeddings to click, lasso and search, with a table of what is selected."""

import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ipywidgets
import numpy as np
import plotly.graph_objects as go

from overtone.atlas import Atlas
from overtone.export import write_csv
from overtone.plots.embeddings import (
    MOST_POINTS,
    OPACITY,
    colourings,
    drawn_nodes,
    scatter,
    set_colour,
)
from overtone.plots.theme import INK
from overtone.widgets.base import Interactive, fitted
from overtone.widgets.table import node_table
from overtone.workspace import home

LISTED, MOST_RINGED = 20, 2000


class Explorer(Interactive):
    """`selected` holds the numbers of the nodes last clicked, lassoed or found.

    `view` are the keywords of `plots.scatter`. Selections are saved to `folder`.
    """

    def __init__(self, atlas: Atlas, *, folder: Path | None = None, **view: Any) -> None:
        self.atlas, self.folder, self.view = atlas, folder or home() / "reports", view
        self.drawn = drawn_nodes(atlas, view.get("most_points", MOST_POINTS))
        self.selected = np.empty(0, int)

    def figure(self) -> go.Figure:
        return scatter(self.atlas, **self.view)

    def widget(self) -> ipywidgets.Widget:
        figure = scatter(self.atlas, menu=False, **self.view)
        self._dimensions = self.view.get("dimensions", 2)
        self._methods = [points.meta for points in figure.data]
        figure.add_traces([_rings(points) for points in figure.data])
        if self._dimensions == 2:
            # Plotly would dim all of every other panel. The rings mark a selection instead.
            figure.update_traces(unselected_marker_opacity=OPACITY).layout.dragmode = "lasso"
        self.plot = go.FigureWidget(figure)
        for points in self.plot.data[: len(self._methods)]:
            points.on_click(self._on_points)
            points.on_selection(self._on_points)

        options = colourings(self.atlas)
        colour = ipywidgets.Dropdown(
            options=options, value=self.view.get("colour") or options[0], description="Colour by"
        )
        colour.observe(lambda c: set_colour(self.plot, self.atlas, self.drawn, c.new), "value")
        self.search = ipywidgets.Text(description="Search", placeholder="words, a label or an id")
        self.search.observe(lambda change: self.select(self.atlas.search(change.new)), "value")
        self.save = ipywidgets.Button(description="Save selection", icon="download", disabled=True)
        self.save.on_click(lambda _: self._save())
        how = (
            "Click a point, draw a lasso"
            if self._dimensions == 2
            else "Drag to turn. Click a point"
        )
        self.status, self.table = ipywidgets.HTML(f"{how} or search."), ipywidgets.HTML()
        controls = ipywidgets.HBox([colour, self.search, self.save])
        return ipywidgets.VBox([controls, fitted(self.plot), self.status, self.table])

    def select(self, nodes: Sequence[int] | np.ndarray, method: str = "", note: str = "") -> None:
        """Ring the nodes in every panel, and list them with their nearest under `method`."""
        self.selected = np.asarray(nodes, int)
        ringed, listed = self.selected[:MOST_RINGED], self.selected[:LISTED].tolist()
        with self.plot.batch_update():
            for name, rings in zip(
                self._methods, self.plot.data[len(self._methods) :], strict=True
            ):
                places = self.atlas.coordinates(name, self._dimensions)[ringed].T.tolist()
                rings.update(dict(zip("xyz", places, strict=False)))
        # A lasso's outline would stay, and take the clicks that are meant for the points under it.
        self.plot._send_relayout_msg({"selections": []})
        count = len(self.selected)
        limits = {"listed": LISTED, "ringed": MOST_RINGED}
        cuts = "".join(
            f" The first {most} are {verb}." for verb, most in limits.items() if count > most
        )
        self.status.value = f"<b>{count:,} selected</b>{note}.{cuts}"
        rows = self.atlas.describe(listed, method or self._methods[0])
        self.table.value = node_table(rows).data if count else ""
        self.save.disabled = not count

    def _on_points(self, trace: Any, points: Any, _: Any) -> None:
        # Every panel is told of an event, and only the one where it happened has points.
        if points.point_inds:
            is_sample = len(self.drawn) < len(self.atlas.nodes)
            self.select(self.drawn[points.point_inds], trace.meta, " among those drawn" * is_sample)

    def _save(self) -> None:
        taken = {path.name for path in self.folder.glob("selection-*.csv")}
        name = next(n for k in range(1, len(taken) + 2) if (n := f"selection-{k}.csv") not in taken)
        path = write_csv(self.atlas.nodes.iloc[self.selected], self.folder / name)
        self.status.value = f"Saved {len(self.selected):,} nodes to {html.escape(str(path))}"


def _rings(points: Any) -> Any:
    """An empty trace over `points`, in the same panel."""
    is_flat = points.type != "scatter3d"
    place = (
        {"xaxis": points.xaxis, "yaxis": points.yaxis}
        if is_flat
        else {"scene": points.scene, "z": []}
    )
    marker = {"symbol": "circle-open", "color": INK, "size": points.marker.size + 4}
    rings = type(points)(x=[], y=[], mode="markers", marker=marker, hoverinfo="skip", **place)
    return rings.update(showlegend=False)
