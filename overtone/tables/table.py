"""A table for reading, and as CSV, Markdown and LaTeX files."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tabulate import LATEX_ESCAPE_RULES, tabulate

from overtone.workspace import write_text

# pdfLaTeX has no text form of these.
SYMBOLS = {"α": r"$\alpha$", "λ": r"$\lambda$"}
AT_MOST_A_LINE = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
WRAPPED_ABOVE = 60  # Characters in a LaTeX cell.


@dataclass(frozen=True)
class Table:
    """`data` has the full numbers, `cells` the same rounded for reading."""

    data: pd.DataFrame
    cells: pd.DataFrame
    notes: list[str]

    def markdown(self) -> str:
        notes = "\n".join(f"- {_escape_markdown(note)}" for note in self.notes)
        return f"{_layout(self.cells.map(_escape_markdown), 'pipe')}\n\n{notes}\n"

    def latex(self) -> str:
        # An empty group keeps a row's leading [ or * from being read as an option of \\.
        table = re.sub(r"(?m)^ (?=[\[*])", " {}", _layout(self.cells, "latex_booktabs"))
        longest = self.cells.map(len).max()
        columns = "".join(r"p{0.4\linewidth}" if size > WRAPPED_ABOVE else "l" for size in longest)
        table = re.sub(r"\{l+\}", lambda _: f"{{{columns}}}", table, count=1)
        escapes = LATEX_ESCAPE_RULES | {"|": r"\textbar{}"}
        notes = " ".join(self.notes).translate(str.maketrans(escapes))
        table = table.replace("|", escapes["|"])
        table, notes = (text.translate(str.maketrans(SYMBOLS)) for text in (table, notes))
        return (
            "% Needs the booktabs and graphicx packages.\n"
            f"\\noindent\\resizebox{{{AT_MOST_A_LINE}}}{{!}}{{%\n{table}}}\n\n"
            f"\\smallskip\\noindent{{\\footnotesize {notes}\\par}}\n"
        )

    def csv(self) -> str:
        return self.data.map(escape_formula).to_csv(index=False, float_format="%.6g")

    def save(self, stem: Path) -> list[Path]:
        """Write `stem`.csv, .md and .tex."""
        texts = {"csv": self.csv(), "md": self.markdown(), "tex": self.latex()}
        return [write_text(Path(f"{stem}.{suffix}"), text) for suffix, text in texts.items()]

    def __str__(self) -> str:
        return "\n".join([_layout(self.cells, "simple"), "", *self.notes])

    _repr_markdown_ = markdown
    __repr__ = __str__


def _layout(cells: pd.DataFrame, style: str) -> str:
    return tabulate(cells, "keys", style, showindex=False, disable_numparse=True)


def _escape_markdown(text: str) -> str:
    one_line = " ".join(text.split())
    return re.sub(r"[\\`*_|<>&$~]|\](?=[(\[])", r"\\\g<0>", one_line)


def escape_formula(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
