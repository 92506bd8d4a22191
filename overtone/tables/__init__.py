"""Results as tables, for reading and as CSV, Markdown and LaTeX files."""

from overtone.tables.costs import cost_table
from overtone.tables.graphs import described_graphs, graph_table
from overtone.tables.improvement import improvement_table
from overtone.tables.scores import (
    Published,
    findings,
    overview_table,
    score_table,
)
from overtone.tables.sweep import sweep_findings, sweep_table
from overtone.tables.table import Table

__all__ = [
    "Published",
    "Table",
    "cost_table",
    "described_graphs",
    "findings",
    "graph_table",
    "improvement_table",
    "overview_table",
    "score_table",
    "sweep_findings",
    "sweep_table",
]
