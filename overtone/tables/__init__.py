"""Results as tables, for reading and as CSV, Markdown and LaTeX files."""

from overtone.tables.graphs import graph_table
from overtone.tables.scores import Published, findings, overview_table, score_table
from overtone.tables.table import Table

__all__ = ["Published", "Table", "findings", "graph_table", "overview_table", "score_table"]
