"""Figures of spectra, filters and the lemma."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from overtone.plots.theme import (
    COLOURS,
    DIVERGING,
    GREY,
    INK,
    PALE,
    SYMBOLS,
    Style,
    curve,
    framed,
    literal,
    panels,
    style,
)
from overtone.spectral.signals import BAND_NAMES, DrawnSignal
from overtone.spectral.spectrum import BINS, Spectrum

FREQUENCY = "Frequency λ"
ALPHAS = np.linspace(0, 1, 11).round(1)
_GRID = np.linspace(0, 2, 101)
# The methods' first colours are left to the methods.
_ALPHA_COLOURS = (COLOURS[5], COLOURS[6], COLOURS[4], COLOURS[8])


def eigenvalues(spectrum: Spectrum, *, title: str = "") -> go.Figure:
    """A histogram of the Laplacian's eigenvalues."""
    bar = go.Bar(x=(BINS[1:] + BINS[:-1]) / 2, y=spectrum.density.totals(BINS), marker_color=GREY)
    figure = go.Figure(bar.update(hovertemplate="about %{x:.2f}: %{y:.0f}<extra></extra>"))
    figure.update_xaxes(title=f"{FREQUENCY}, from smooth (0) to alternating (2)")
    figure.update_yaxes(title="Eigenvalues", showgrid=True).update_layout(bargap=0.05)
    how = "Exact" if spectrum.is_exact else "Estimated by polynomials on random signals"
    return framed(figure, title, f"{how}. {spectrum.laplacian.num_nodes:,} nodes.", height=360)


def filtering(
    drawn: DrawnSignal, alpha: float = 0.5, *, slider: bool = True, title: str = ""
) -> go.Figure:
    """I − αL's response, and what it does to a signal. The `slider` needs no kernel."""
    titles = ["Response", "The signal's energy", "Signal x", "Kept: (I − αL)x", "Removed: x − kept"]
    wide, narrow = [{"colspan": 3}, None, None], [{"colspan": 2}, None]
    spacing = {"vertical_spacing": 0.17, "horizontal_spacing": 0.08, "row_heights": [0.45, 0.55]}
    figure = make_subplots(2, 6, specs=[wide * 2, narrow * 3], subplot_titles=titles, **spacing)
    kept, removed = COLOURS[6], COLOURS[4]
    for name, values, line in [
        ("Low-pass I − L", 1 - _GRID, {"color": GREY, "dash": "dash"}),
        ("High-pass L", _GRID, {"color": removed, "dash": "dot"}),
    ]:
        figure.add_scatter(x=_GRID, y=values, name=name, line=line, row=1, col=1)
    figure.add_scatter(x=_GRID, name="I − αL", meta="response", line_color=kept, row=1, col=1)
    before = drawn.energy.shares()
    figure.add_bar(x=BAND_NAMES, y=before, name="Before", marker_color=PALE, row=1, col=4)
    figure.add_bar(x=BAND_NAMES, name="After", meta="energy", marker_color=kept, row=1, col=4)

    gaps = np.full((drawn.edges.shape[1], 1, 2), np.nan)
    lines = np.hstack([drawn.positions[drawn.edges.T], gaps]).reshape(-1, 2).astype(np.float32)
    for column, part in zip((1, 3, 5), ("signal", "kept", "removed"), strict=True):
        place = {"row": 2, "col": column}
        thin = {"color": PALE, "width": 0.6}
        edges = go.Scatter(x=lines[:, 0], y=lines[:, 1], mode="lines", line=thin, hoverinfo="skip")
        nodes = go.Scatter(x=drawn.positions[:, 0], y=drawn.positions[:, 1], mode="markers")
        nodes.update(meta=part, hovertemplate="%{marker.color:.2f}<extra></extra>")
        nodes.marker = {"color": drawn.values(), "coloraxis": "coloraxis", "size": 8}
        nodes.marker.line = {"color": GREY, "width": 0.5}
        for trace in (edges, nodes):
            figure.add_trace(trace.update(showlegend=False), **place)
        figure.update_xaxes(visible=False, **place).update_yaxes(visible=False, **place)

    limit = float(np.quantile(np.abs(drawn.values()), 0.95)) or 1
    bar = {"title": "Value", "len": 0.4, "y": 0.22, "thickness": 12}
    figure.layout.coloraxis = {
        "colorscale": DIVERGING,
        "cmin": -limit,
        "cmax": limit,
        "colorbar": bar,
    }
    figure.update_xaxes(title=FREQUENCY, row=1).update_annotations(font_size=14)
    figure.update_yaxes(title="Gain", range=[-1.05, 2.05], zeroline=True, row=1, col=1)
    figure.update_yaxes(title="Share", tickformat=".0%", row=1, col=4)
    figure.update_xaxes(domain=[0.58, 1], row=1, col=4)
    set_filter(figure, drawn, alpha)
    total, shown = drawn.laplacian.num_nodes, len(drawn.nodes)
    region = f" Filtered on all {total:,} nodes, drawn on {shown}." if shown < total else ""
    framed(figure, title, f"x is the features' first principal component.{region}", height=720)
    return _with_slider(figure, drawn, alpha) if slider else figure


def set_filter(figure: go.Figure, drawn: DrawnSignal, alpha: float, depth: int = 1) -> None:
    """Redraw the parts of `filtering` that depend on the filter."""
    kept, total = drawn.values(alpha, depth), drawn.energy.totals().sum() or 1
    changes = {
        "response": {"y": ((1 - alpha * _GRID) ** depth).tolist()},
        "energy": {"y": (drawn.energy.filtered(alpha, depth).totals() / total).tolist()},
        "kept": {"marker.color": kept.tolist()},
        "removed": {"marker.color": (drawn.values() - kept).tolist()},
    }
    with figure.batch_update():
        for trace in figure.data:
            for field, values in changes.get(trace.meta, {}).items():
                trace[field] = values


def bands(
    energy: pd.DataFrame, accuracy: pd.DataFrame | None = None, *, title: str = ""
) -> go.Figure:
    """The rows of `band_energy`, beside any of `band_accuracy`."""
    titles = ["Where the energy is", "What a probe learns from one band"]
    figure = panels(*titles[: 1 if accuracy is None else 2], horizontal_spacing=0.1)
    looks = {"Labels": Style(INK, "star"), "White noise": Style(PALE, "circle")}
    for name, rows in energy.groupby("signal", sort=False):
        look = looks.get(name) or style(name)
        trace = go.Scatter(x=rows["band"], y=rows["share"], name=literal(name))
        trace.update(line={"color": look.colour, "dash": look.dash})
        figure.add_trace(trace.update(marker={"symbol": look.symbol, "size": 8}), row=1, col=1)
    figure.update_yaxes(title="Share of the energy", rangemode="tozero", col=1)
    for name, rows in [] if accuracy is None else accuracy.groupby("signal", sort=False):
        for _, part in rows.groupby(rows["band"] == "all"):
            figure.add_trace(curve(name, part["band"], part), row=1, col=2)
    figure.update_yaxes(title="Test accuracy", col=2).update_yaxes(tickformat=".0%", showgrid=True)
    figure.update_xaxes(title="Band of λ", type="category")
    return framed(
        figure, title, "" if accuracy is None else "Bars are 95% intervals over test nodes."
    )


def smoothing(rows: pd.DataFrame, *, title: str = "") -> go.Figure:
    """Dirichlet energy, and any accuracy, against the number of passes."""
    has_labels = "score" in rows
    figure = panels(*["Smoothness", "Usefulness"][: 1 + has_labels], horizontal_spacing=0.1)
    for number, (alpha, part) in enumerate(rows.groupby("alpha")):
        look, name, depths = _alpha_style(number), f"α = {alpha:g}", part["depth"].astype(str)
        marker = {"color": look.colour, "symbol": look.symbol, "size": 8}
        figure.add_scatter(x=depths, y=part["energy"], name=name, marker=marker, row=1, col=1)
        if has_labels:
            figure.add_trace(curve(name, depths, part, look), row=1, col=2)
    figure.update_xaxes(title="Passes of I − αL", type="category").update_yaxes(showgrid=True)
    figure.update_yaxes(title="Dirichlet energy", rangemode="tozero", col=1)
    figure.update_yaxes(title="Test accuracy", tickformat=".0%", col=2)
    return framed(figure, title, "Bars are 95% intervals over test nodes." if has_labels else "")


def lemma(rows: pd.DataFrame, *, title: str = "") -> go.Figure:
    """The rows of the lemma's `trial`: a row of panels for each graph, a column for each loss."""
    groups = rows.groupby(["graph", "loss"], sort=False)
    titles = [f"{graph}: {loss}" for (graph, loss), _ in groups]
    figure = panels(
        *titles, columns=2, shared_yaxes="all", shared_xaxes="all", vertical_spacing=0.1
    )
    for place, (_, panel) in enumerate(groups):
        where = {"row": place // 2 + 1, "col": place % 2 + 1}
        for number, (alpha, part) in enumerate(panel.groupby("alpha")):
            look = _alpha_style(number)
            common = {"x": part["frequency"], "name": f"α = {alpha:g}", **where}
            marker = {"color": look.colour, "symbol": look.symbol, "size": 6}
            figure.add_scatter(y=part["learned"], mode="markers", marker=marker, **common)
            line = {"color": look.colour, "width": 1}
            figure.add_scatter(y=part["predicted"], mode="lines", line=line, **common)
    figure.update_xaxes(title=f"{FREQUENCY} of the eigenvector", row=where["row"])
    figure.update_yaxes(showgrid=True).update_yaxes(title="Its weight in FFᵀ", col=1)
    subtitle = "Marks: found by gradient descent. Lines: predicted by the eigendecomposition."
    return framed(figure, title, subtitle, height=680)


def _alpha_style(number: int) -> Style:
    return Style(_ALPHA_COLOURS[number % len(_ALPHA_COLOURS)], SYMBOLS[number % len(SYMBOLS)])


def _with_slider(figure: go.Figure, drawn: DrawnSignal, alpha: float) -> go.Figure:
    changing = [n for n, trace in enumerate(figure.data) if trace.meta not in (None, "signal")]
    alphas, steps = sorted({*ALPHAS.tolist(), alpha}), []
    for value in alphas:
        set_filter(figure, drawn, value)
        traces = [figure.data[number] for number in changing]
        state = {"y": [list(t.y) for t in traces], "marker.color": [t.marker.color for t in traces]}
        steps.append({"label": f"{value:g}", "method": "restyle", "args": [state, changing]})
    set_filter(figure, drawn, alpha)
    slider = {"steps": steps, "active": alphas.index(alpha), "currentvalue": {"prefix": "α = "}}
    return figure.update_layout(sliders=[slider | {"pad": {"b": 10}}], height=800)
