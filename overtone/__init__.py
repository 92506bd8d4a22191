"""What the paper libraries share: graphs, data sets, evaluation and the store of runs.

Drawing lives in `overtone.plots` and `overtone.widgets`, which this module does not import.
"""

from overtone.comparison import compare
from overtone.datasets import load
from overtone.evaluation.links import split_links
from overtone.evaluation.statistics import summarise
from overtone.export import write_embeddings
from overtone.floors import FrozenText, RawFeatures
from overtone.method import Interrupted, Method
from overtone.projection import project
from overtone.readers import read_amazon, read_aminer, read_graphformers, read_wikidata5m
from overtone.search import add_nodes, nearest
from overtone.tabular import read_graph, write_graph
from overtone.tuning import tune

__all__ = [
    "FrozenText",
    "Interrupted",
    "Method",
    "RawFeatures",
    "add_nodes",
    "compare",
    "load",
    "nearest",
    "project",
    "read_amazon",
    "read_aminer",
    "read_graph",
    "read_graphformers",
    "read_wikidata5m",
    "split_links",
    "summarise",
    "tune",
    "write_embeddings",
    "write_graph",
]
