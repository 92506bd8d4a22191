"""Plotly figures in one theme. Nothing that computes imports this package."""

import os

import plotly.io as pio

from overtone.plots.embeddings import scatter
from overtone.plots.files import save, save_all, save_images
from overtone.plots.homophily import accuracy_curves, compatibility, homophily_measures
from overtone.plots.results import costs, scores, sweeps
from overtone.plots.spectra import bands, eigenvalues, filtering, lemma, smoothing
from overtone.plots.training import collapse, progress

__all__ = [
    "accuracy_curves",
    "bands",
    "collapse",
    "compatibility",
    "costs",
    "eigenvalues",
    "filtering",
    "homophily_measures",
    "lemma",
    "progress",
    "save",
    "save_all",
    "save_images",
    "scatter",
    "scores",
    "smoothing",
    "sweeps",
]

# With plotly's own choice for Jupyter, a notebook exported to HTML would have no figures.
if pio.renderers.default == "plotly_mimetype" and "PLOTLY_RENDERER" not in os.environ:
    pio.renderers.default = "plotly_mimetype+notebook"
