"""The one look of every figure, and each method's colour."""

import html
import zlib
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

# Okabe and Ito's colour-blind-safe palette less its yellow, then three of Paul Tol's.
COLOURS = (
    *("#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"),
    *("#332288", "#882255", "#999933"),
)
INK, GREY, PALE = "#222222", "#777777", "#D5D5D5"
SYMBOLS = ("diamond", "circle", "triangle-up", "cross", "star", "triangle-down")
SEQUENTIAL, DIVERGING = "Viridis", "RdBu_r"

# A paper's methods never meet the other's, so each list starts again. Where colours repeat,
# symbols differ. GAT is in both, at the same place.
_LINE_UPS = (
    "HASH-CODE GraphFormers HashCodePlus GAT Heterformer AdsGNN TextGNN MeanSAGE BERT+GAT "
    "BERT+MaxSAGE BERT+MeanSAGE Twin-BERT BERT",
    "ASP DGI ASPPlus GAT GCN MLP GRACE GraphACL PolyGCL BGRL RoSA SGC APPNP Geom-GCN GRACE-MLP "
    "RoSA-MLP",
)
_ALIASES = {"ASP-cos": "ASP", "ASP-J": "ASP"}


def _key(name: str) -> str:
    """A class and its row in a table share a key, whatever settings follow."""
    plain = _ALIASES.get(name, name).partition("(")[0].partition(",")[0]
    return "".join(filter(str.isalnum, plain)).lower()


_PLACES = {_key(name): n for names in _LINE_UPS for n, name in enumerate(names.split())}


class Style(NamedTuple):
    colour: str
    symbol: str
    dash: str = "solid"


def style(method: str) -> Style:
    """The same in every figure. Floors are grey, and ablations and users' own methods black."""
    if method.startswith(("Untrained", "Raw features", "Frozen text")):
        if method.startswith("Untrained"):
            return Style(GREY, "x", "dot")
        is_propagated = method.endswith("propagated")
        return (
            Style(GREY, "square", "dashdot")
            if is_propagated
            else Style(GREY, "square-open", "dash")
        )
    if (place := _PLACES.get(_key(method))) is None:
        return Style(INK, SYMBOLS[zlib.crc32(method.encode()) % len(SYMBOLS)])
    return Style(
        COLOURS[place % len(COLOURS)], SYMBOLS[(place + place // len(COLOURS)) % len(SYMBOLS)]
    )


def panels(*titles: str, columns: int | None = None, **options: Any) -> go.Figure:
    """Subplots, one for each title, in rows of `columns`."""
    columns = columns or len(titles)
    rows, texts = -(-len(titles) // columns), [literal(title) for title in titles]
    return make_subplots(rows, columns, subplot_titles=texts, **options).update_annotations(
        font_size=14
    )


def curve(name: str, x: Any, rows: pd.DataFrame, look: Style | None = None) -> go.Scatter:
    """The `score` of `rows`, with bars from `low` to `high`."""
    look = look or style(name)
    return go.Scatter(
        x=list(x),
        y=list(rows["score"]),
        error_y=bars(rows["score"], rows["low"], rows["high"]),
        mode="lines+markers",
        name=literal(name),
        line={"color": look.colour, "dash": look.dash, "width": 2},
        marker={"symbol": look.symbol, "size": 8},
    )


def bars(middle: pd.Series, low: pd.Series, high: pd.Series) -> dict[str, object]:
    return {
        "array": list(high - middle),
        "arrayminus": list(middle - low),
        "thickness": 1,
        "width": 3,
    }


def framed(figure: go.Figure, title: str, subtitle: str = "", *, height: int = 440) -> go.Figure:
    """The theme, with one legend entry for each name, however many panels show it."""
    listed = set()
    for trace in figure.data:
        if trace.name and trace.showlegend is not False:
            trace.update(legendgroup=trace.name, showlegend=trace.name not in listed)
            listed.add(trace.name)
    axis_title = {"title": {"font_size": 13, "standoff": 8}}
    figure.update_xaxes(axis_title).update_yaxes(axis_title)
    heading = {"text": literal(title), "subtitle": {"text": literal(subtitle), "font_color": GREY}}
    return figure.update_layout(
        template="simple_white",
        colorway=COLOURS,
        font={"color": INK, "size": 13},
        title=heading | {"x": 0.01, "y": 1 - 28 / height, "yanchor": "bottom"},
        height=height,
        margin={"t": 100, "l": 60, "r": 20, "b": 50},
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
    )


def literal(text: object) -> str:
    """Plotly reads tags as markup, and text between dollars as TeX."""
    return html.escape(str(text), quote=False).replace("$", "&#36;")
