"""Curves that grow while a model trains."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import ipywidgets
import plotly.graph_objects as go
from IPython.display import display

from overtone.curves import Curves
from overtone.plots.training import progress
from overtone.widgets.base import fitted, for_export, is_attended

# Drawing pauses training, so it gets at most this share of the time.
DRAWING_SHARE, SHORTEST_PAUSE = 0.05, 1.0


@contextmanager
def live_curves(curves: Curves, *, title: str = "") -> Iterator[Callable[[], None]]:
    """Yields the `on_change` for `curves.train`. At the end a static figure takes its place."""
    if not is_attended():
        yield lambda: None
        progress(curves.frames(), title=title).show()
        return
    box, due = ipywidgets.VBox(), 0.0
    handle = display(box, display_id=True)

    def redraw() -> None:
        nonlocal due
        if (started := time.perf_counter()) < due or not any(
            c.losses for c in curves.runs.values()
        ):
            return
        _show(box, progress(curves.frames(), title=title))
        due = started + max(SHORTEST_PAUSE, (time.perf_counter() - started) / DRAWING_SHARE)

    try:
        yield redraw
    finally:
        figure = progress(curves.frames(), title=title)
        handle.update(figure._repr_mimebundle_() | for_export(figure), raw=True)
        for widget in (*box.children, box):
            widget.close()


def _show(box: ipywidgets.VBox, figure: go.Figure) -> None:
    """Move the points that are there. Only a new trace needs a new widget, which flickers."""
    old = box.children
    if old and len(old[0].data) == len(figure.data):
        with old[0].batch_update():
            for shown, trace in zip(old[0].data, figure.data, strict=True):
                shown.update(x=trace.x, y=trace.y, error_y=trace.error_y)
        return
    box.children = fitted(go.FigureWidget(figure)).children
    for widget in old:
        widget.close()
