"""Sliders for the filter I − αL."""

from dataclasses import dataclass

import ipywidgets
import plotly.graph_objects as go

from overtone.plots.spectra import filtering, set_filter
from overtone.spectral.signals import DrawnSignal
from overtone.widgets.base import Interactive, fitted

MOST_PASSES = 20


@dataclass(frozen=True, eq=False)
class FilterExplorer(Interactive):
    drawn: DrawnSignal
    alpha: float = 0.5
    title: str = ""

    def figure(self) -> go.Figure:
        return filtering(self.drawn, self.alpha, title=self.title)

    def widget(self) -> ipywidgets.Widget:
        plot = go.FigureWidget(filtering(self.drawn, self.alpha, slider=False, title=self.title))
        alpha = ipywidgets.FloatSlider(self.alpha, min=0, max=1, step=0.05, description="α")
        passes = ipywidgets.IntSlider(1, min=1, max=MOST_PASSES, description="Passes")
        reading = ipywidgets.HTML(self._reading(self.alpha, 1))

        def update(_: object) -> None:
            set_filter(plot, self.drawn, alpha.value, passes.value)
            reading.value = self._reading(alpha.value, passes.value)

        alpha.observe(update, "value")
        passes.observe(update, "value")
        return ipywidgets.VBox([ipywidgets.HBox([alpha, passes]), reading, fitted(plot)])

    def _reading(self, alpha: float, passes: int) -> str:
        laplacian, signal = self.drawn.laplacian, self.drawn.signal
        filtered = laplacian.filtered(signal, alpha, passes)
        kept = float(filtered.square().sum() / signal.square().sum().clamp(min=1e-30))
        before, after = map(laplacian.dirichlet_energy, (signal, filtered))
        return (
            f"The filter keeps <b>{kept:.0%}</b> of the energy, and moves the mean frequency from "
            f"{before:.2f} to <b>{after:.2f}</b>."
        )
