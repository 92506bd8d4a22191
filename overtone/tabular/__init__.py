"""A user's own graph, from and to a table of nodes and a table of edges."""

from overtone.tabular.read import read_graph
from overtone.tabular.write import write_graph

__all__ = ["read_graph", "write_graph"]
