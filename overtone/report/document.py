"""Tables and figures in order, written as README.md and as one offline HTML page."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from markdown_it import MarkdownIt
from plotly.offline import get_plotlyjs

from overtone import plots
from overtone.plots.files import NO_BROWSER
from overtone.tables import Table
from overtone.workspace import write_text

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 72rem; margin: 2rem auto;
       padding: 0 1rem }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: 14px }
th, td { padding: 0.2rem 0.6rem; border-bottom: 1px solid #ddd; text-align: left }
table + ul { font-size: 13px; color: #555 }
summary { cursor: pointer; color: #0072b2 }
"""


@dataclass(frozen=True)
class Text:
    source: str

    def _repr_markdown_(self) -> str:
        return self.source


@dataclass(frozen=True)
class Exhibit:
    name: str  # Of its files.
    content: Table | go.Figure


@dataclass(frozen=True)
class Details:
    """Tables that README.md links to, and that the page folds away."""

    label: str
    tables: dict[str, Exhibit]


class Document:
    """Each call adds a part. `new` gives a notebook the parts that it has not shown yet."""

    def __init__(self, title: str) -> None:
        self.title, self._shown = title, 0
        self.parts: list[Text | Exhibit | Details] = [Text(f"# {title}")]

    def text(self, markdown: str) -> None:
        self.parts.append(Text(markdown))

    def table(self, name: str, heading: str, table: Table | None, *, level: int = 3) -> None:
        """None is a table whose studies have not been run."""
        self.text(f"{'#' * level} {heading}")
        self.parts.append(Text("Not run yet.") if table is None else Exhibit(name, table))

    def figures(self, name: str, heading: str, figures: Mapping[str, go.Figure]) -> None:
        """One figure for each study."""
        self.text(f"### {heading}" + ("" if figures else "\n\nNot run yet."))
        for subject, figure in figures.items():
            figure.update_layout(title_text=subject)
            self.parts.append(Exhibit(f"{name}-{subject}", figure))

    def details(self, name: str, label: str, tables: Mapping[str, Table | None]) -> None:
        found = {k: Exhibit(f"{name}-{k}", t) for k, t in tables.items() if t is not None}
        if found:
            self.parts.append(Details(label, found))

    def new(self) -> list[Any]:
        parts, self._shown = self.parts[self._shown :], len(self.parts)
        shown = (part for part in parts if not isinstance(part, Details))
        return [part.content if isinstance(part, Exhibit) else part for part in shown]

    def save(self, folder: Path) -> list[Path]:
        """Write README.md and report.html, and the files of tables/ and figures/."""
        exhibits = [part for part in self.parts if isinstance(part, Exhibit)]
        exhibits += [e for p in self.parts if isinstance(p, Details) for e in p.tables.values()]
        for exhibit in exhibits:
            if isinstance(exhibit.content, Table):
                exhibit.content.save(folder / "tables" / exhibit.name)
        page = write_text(folder / "report.html", self._page())
        figures = {e.name: e.content for e in exhibits if not isinstance(e.content, Table)}
        plots.save_images(figures, folder / "figures")
        markdown = "\n\n".join(_markdown(part, folder).strip() for part in self.parts)
        return [write_text(folder / "README.md", markdown + "\n"), page]

    def _page(self) -> str:
        return (
            f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
            f'<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">\n'
            f"<title>{html.escape(self.title)}</title>\n<style>{STYLE}</style>\n"
            f"<script>{get_plotlyjs()}</script></head>\n"
            f"<body>\n{''.join(map(_html, self.parts))}</body></html>\n"
        )


def _markdown(part: Text | Exhibit | Details, folder: Path) -> str:
    if isinstance(part, Text):
        return part.source
    if isinstance(part, Details):
        links = (f"[{subject}](tables/{e.name}.md)" for subject, e in part.tables.items())
        return f"{part.label}: {', '.join(links)}."
    if isinstance(part.content, Table):
        files = f"[CSV](tables/{part.name}.csv), [LaTeX](tables/{part.name}.tex)"
        return f"{part.content.markdown()}\nAs {files}."
    title, stem = part.content.layout.title, f"figures/{part.name}"
    caption = f"**{title.text}.** {title.subtitle.text or ''}".strip()
    if not (folder / f"{stem}.png").is_file():
        return f"{caption} {NO_BROWSER}"
    return f"![{part.name}]({stem}.png)\n\n{caption} [PDF]({stem}.pdf)"


def _html(part: Text | Exhibit | Details) -> str:
    if isinstance(part, Details):
        return "".join(
            f"<details><summary>{html.escape(f'{part.label}: {subject}')}</summary>"
            f"{_html(exhibit)}</details>\n"
            for subject, exhibit in part.tables.items()
        )
    content = part if isinstance(part, Text) else part.content
    if isinstance(content, Text | Table):
        return MarkdownIt("js-default").render(content._repr_markdown_())
    return content.to_html(full_html=False, include_plotlyjs=False)
