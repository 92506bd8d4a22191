"""Controls for JupyterLab. Headless, and in an exported notebook, each is a static figure."""

from overtone.widgets.explorer import Explorer
from overtone.widgets.filters import FilterExplorer
from overtone.widgets.live import live_curves
from overtone.widgets.table import node_table

__all__ = ["Explorer", "FilterExplorer", "live_curves", "node_table"]
