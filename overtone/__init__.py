"""What the paper libraries share: graphs, data sets, evaluation and the store of runs.

Drawing lives in `overtone.plots`, which this module does not import.
"""

from overtone.comparison import compare
from overtone.datasets import load
from overtone.evaluation.links import split_links
from overtone.evaluation.statistics import summarise
from overtone.floors import FrozenText, RawFeatures
from overtone.method import Method
from overtone.readers import read_amazon, read_aminer, read_graphformers, read_wikidata5m
from overtone.tuning import tune

__all__ = [
    "FrozenText",
    "Method",
    "RawFeatures",
    "compare",
    "load",
    "read_amazon",
    "read_aminer",
    "read_graphformers",
    "read_wikidata5m",
    "split_links",
    "summarise",
    "tune",
]
