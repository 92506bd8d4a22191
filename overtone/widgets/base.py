"""A widget with a static counterpart."""

from typing import Any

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
        bundle["text/html"] = pio.to_html(self.figure(), include_plotlyjs=True, full_html=False)
        display(bundle, raw=True)
