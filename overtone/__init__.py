"""What the paper libraries share: graphs, data sets, evaluation and the store of runs.

Drawing lives in `overtone.plots`, which this module does not import.
"""

from overtone.comparison import compare
from overtone.datasets import load
from overtone.evaluation.links import split_links
from overtone.evaluation.statistics import summarise
from overtone.floors import FrozenText
from overtone.method import Method

__all__ = ["FrozenText", "Method", "compare", "load", "split_links", "summarise"]
