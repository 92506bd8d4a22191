"""A widget with a static counterpart."""

from typing import Any

import anywidget
import ipywidgets
import plotly.graph_objects as go
import plotly.io as pio
from IPython import get_ipython
from IPython.display import display

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def is_attended() -> bool:
    """Whether someone can answer. papermill and nbconvert ask for each cell without that offer."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


class _Fitter(anywidget.AnyWidget):
    """A FigureWidget is drawn before it has a place, and follows only the window's size."""

    _esm = """export default {render({el}) {
        const watcher = new ResizeObserver(() => window.dispatchEvent(new Event("resize")));
        const placed = new ResizeObserver(() => el.parentNode && watcher.observe(el.parentNode));
        placed.observe(el);
        return () => [placed, watcher].forEach(observer => observer.disconnect());
    }}"""


def fitted(plot: go.FigureWidget) -> ipywidgets.VBox:
    """The plot, as wide as its cell."""
    plot._config = plot._config | {"responsive": True}
    return ipywidgets.VBox([plot, _Fitter()])


def for_export(figure: go.Figure) -> dict[str, str]:
    """HTML that brings its own plotly.js, since no earlier output may have."""
    return {"text/html": pio.to_html(figure, include_plotlyjs=True, full_html=False)}


class Interactive:
    def widget(self) -> ipywidgets.Widget:
        raise NotImplementedError

    def figure(self) -> go.Figure:
        """The counterpart, which needs no kernel."""
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        if not is_attended():
            self.figure().show()
            return
        # JupyterLab shows the widget. An export finds no widget state, and takes the HTML.
        bundle: dict[str, Any] = {"text/plain": type(self).__name__}
        bundle[WIDGET_VIEW] = self.widget()._repr_mimebundle_()[WIDGET_VIEW]
        display(bundle | for_export(self.figure()), raw=True)
