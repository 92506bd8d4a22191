"""A table of nodes, whose text stays text."""

import html
import re

import pandas as pd
from IPython.display import HTML

LONGEST_CELL = 120
_STYLE = """<style>
.overtone-nodes {max-height: 420px; overflow: auto; line-height: 1.35}
.overtone-nodes table {border-collapse: collapse; width: 100%; table-layout: auto !important}
.overtone-nodes :is(th, td) {text-align: left !important; vertical-align: top !important;
  padding: 4px 10px; border-bottom: 1px solid #8884}
.overtone-nodes ul {margin: 0; padding-left: 1em}
</style>"""


def node_table(frame: pd.DataFrame) -> HTML:
    """The rows of `Atlas.describe`."""

    def cell(value: object) -> str:
        if isinstance(value, list):
            return f"<ul>{''.join(f'<li>{cell(item)}</li>' for item in value)}</ul>"
        text = "" if pd.isna(value) else f"{value:.2f}" if isinstance(value, float) else str(value)
        text = text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
        # JupyterLab typesets TeX in a widget, unless its delimiters are in elements of their own.
        return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))

    head = "".join(f"<th>{cell(name)}</th>" for name in frame.columns)
    rows = ("".join(f"<td>{cell(v)}</td>" for v in row) for row in frame.itertuples(index=False))
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return HTML(f'{_STYLE}<div class="overtone-nodes"><table><tr>{head}</tr>{body}</table></div>')
