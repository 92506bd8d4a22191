"""One table as a file holds it: its header found, its cells as typed, its rows numbered."""

import csv
import fileinput
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overtone.tabular.columns import USUAL, Layout, plain

DELIMITED, JSON_LINES = (".csv", ".tsv", ".txt", ".tab"), (".jsonl", ".ndjson")
SUFFIXES = (*DELIMITED, *JSON_LINES, ".parquet", ".xlsx")
DELIMITERS, HEADER_WITHIN, CELLS_AT_ONCE = ",;\t| ", 30, 500_000


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    frame: pd.DataFrame  # Indexed by row number, as a spreadsheet shows it.
    delimiter: str = ""
    may_have_totals: bool = False

    def error(self, row: object, message: str) -> ValueError:
        return ValueError(f"{self.name}, row {row}: {message}")

    def column(self, names: Iterable[str]) -> str | None:
        """The first of `names` that the table has."""
        own = {plain(name): name for name in self.frame}
        found = (name if name in self.frame else own.get(plain(name)) for name in names)
        return next((name for name in found if name is not None), None)

    def required(self, name: str) -> str:
        if (found := self.column([name])) is None:
            raise ValueError(f"{self.name} has no column {name!r}. It has: {_some(self.frame)}.")
        return found

    def strings(self, column: str) -> pd.Series:
        """A column as text without padding, and "" where it is empty."""
        cells = self.frame[column]
        if not isinstance(cells.dtype, pd.StringDtype):
            cells = cells.astype(object).map(as_text).astype("string[pyarrow]")
        return cells.fillna("").str.strip()


def as_text(cell: Any) -> str:
    """Spreadsheets and pandas hold the whole number 7 as 7.0."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def file_type(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2)$", "", path.name.lower())).suffix


def read_sheet(source: Any, kind: str, roles: Sequence[str], layout: Layout) -> Sheet:
    """The table of `kind` in a file or a DataFrame. It must have a column for each of `roles`."""
    if isinstance(source, pd.DataFrame):
        return _checked(Sheet(f"The {kind}", _numbered(source)), roles, layout)
    path = Path(source).expanduser()
    if (suffix := file_type(path)) not in SUFFIXES:
        raise ValueError(f"{path} is none of these, plain or gzipped: {', '.join(SUFFIXES)}.")
    with fileinput.hook_compressed(path, "rb") as file:
        try:
            sheet = _parse(str(path), suffix, file.read(), roles, layout)
        except (EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is cut short or damaged: {error}.") from None
    return _checked(sheet, roles, layout)


def _parse(name: str, suffix: str, data: bytes, roles: Sequence[str], layout: Layout) -> Sheet:
    if suffix == ".parquet":
        try:
            frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
        except ValueError as error:
            raise OSError(error) from None
        return Sheet(name, _numbered(frame))
    if suffix == ".xlsx":
        return _workbook(name, data, roles, layout)
    try:
        text = data.decode(layout.encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{name}, line {data[: error.start].count(10) + 1}: this is not UTF-8 text. Save it "
            "as UTF-8, or name its encoding, such as encoding='cp1252'."
        ) from None
    return (
        _json_lines(name, text) if suffix in JSON_LINES else _delimited(name, text, roles, layout)
    )


def _delimited(name: str, text: str, roles: Sequence[str], layout: Layout) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))

    def rows(content: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
        lines = io.StringIO(content, newline=None)
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    openings = {d: [*islice(rows(text[: 2**21], d, False), HEADER_WITHIN)] for d in DELIMITERS}
    delimiter, header = _find_header(name, openings, roles, layout)[0]
    # The strict reader notices a quote that never closes, but allows no padding after one.
    padded = re.compile(rf'("(?:[^"]|"")*+")[ ]*(?=[{delimiter}\r\n]|\Z)')
    text = padded.sub(r"\1", text) if re.search(rf'" +[{delimiter}\r\n]', text) else text
    return Sheet(name, _below_header(name, rows(text, delimiter, True), header), delimiter, True)


def _workbook(name: str, data: bytes, roles: Sequence[str], layout: Layout) -> Sheet:
    options = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
    sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, **options)
    rows = {title: frame.map(as_text).to_numpy().tolist() for title, frame in sheets.items()}
    (title, header), *others = _find_header(name, rows, roles, layout)
    if others:
        raise ValueError(
            f"{name}: the sheets {title!r} and {others[0][0]!r} both fit. Keep one, or pass "
            "pandas.read_excel(path, sheet_name=..., dtype=str)."
        )
    name = f"{name} [{title}]"
    return Sheet(name, _below_header(name, iter(rows[title]), header), may_have_totals=True)


def _json_lines(name: str, text: str) -> Sheet:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip():
            try:  # Numbers stay as typed, since they may be ids.
                records[number] = {**json.loads(line, parse_int=str, parse_float=str)}
            except (ValueError, TypeError):
                raise ValueError(f"{name}, row {number}: this is not one JSON object.") from None
    return Sheet(name, pd.DataFrame([*records.values()], index=[*records], dtype=object))


def _find_header(
    name: str, readings: dict[str, list[list[str]]], roles: Sequence[str], layout: Layout
) -> list[tuple[str, int]]:
    """The readings, each with its row, that have all the `roles` and the most known names."""
    wanted = [{*map(plain, layout.names(role))} for role in roles]
    known = {plain(name) for role in USUAL for name in layout.names(role)}
    found: dict[str, tuple[tuple[int, ...], int]] = {}
    for reading, rows in readings.items():
        for number, row in enumerate(rows[:HEADER_WITHIN]):
            cells = {*map(plain, row)}
            # A title may have the word "node" in it, so words apart count for less than cells.
            score = (
                reading != " " or len(cells & known) > 1,
                len(cells & known),
                len(cells - {""}),
            )
            if all(cells & names for names in wanted) and score > found.get(reading, ((),))[0]:
                found[reading] = (score, number)
    if not found:
        first = next((row for rows in readings.values() for row in rows if any(row)), None)
        raise _no_header(name, first, roles, layout)
    best = max(score for score, _ in found.values())
    return [(reading, number) for reading, (score, number) in found.items() if score == best]


def _below_header(name: str, rows: Iterator[list[str]], header_row: int) -> pd.DataFrame:
    # Tuples of strings, which the garbage collector soon stops walking through.
    chunk: dict[int, tuple[str, ...]] = {}
    parts, number = [], header_row

    def flush() -> None:
        parts.append(pd.DataFrame([*chunk.values()], [*chunk], header, dtype="string[pyarrow]"))
        chunk.clear()

    try:
        header = [cell.strip() for cell in next(islice(rows, header_row, None))]
        number, width = header_row + 1, len(header)
        named = max(place for place, cell in enumerate(header, start=1) if cell)
        for number, row in enumerate(rows, start=header_row + 2):
            # Files that were joined repeat their header.
            if not "".join(row).strip() or row == header:
                continue
            if len(row) < named or "".join(row[named:]).strip():
                raise ValueError(
                    f"{name}, row {number}: it has {len(row)} cells and the header {named}. "
                    f"Complete or remove it, or put quotes around a cell: {_some(row)}."
                )
            chunk[number] = (*row, *[""] * (width - len(row)))[:width]
            if len(chunk) * width >= CELLS_AT_ONCE:
                flush()
    except csv.Error as error:
        raise ValueError(
            f"{name}, row {number + 1}: a quote is not closed ({error}). "
            'Inside quotes, write " as "".'
        ) from None
    flush()
    return pd.concat(parts)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    has_names = any(name is not None and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not has_names)
    return frame.set_axis(np.arange(1, len(frame) + 1))


def _checked(sheet: Sheet, roles: Sequence[str], layout: Layout) -> Sheet:
    """Without the columns that have no name, which hold the row numbers of an export."""
    names = sheet.frame.columns.map(lambda name: str(name).strip())
    is_named = ~np.array([bool(re.fullmatch(r"|Unnamed: \d+", name)) for name in names], bool)
    frame = sheet.frame.set_axis(names, axis=1).loc[:, is_named]
    special = {plain(name) for role in USUAL for name in layout.names(role)}
    keys = frame.columns.map(lambda name: plain(name) if plain(name) in special else name)
    if keys.has_duplicates:
        raise ValueError(
            f"{sheet.name} has two columns {keys[keys.duplicated()][0]!r}. Rename one."
        )
    sheet = replace(sheet, frame=frame)
    if any(sheet.column(layout.names(role)) is None for role in roles):
        raise _no_header(sheet.name, list(frame), roles, layout)
    return sheet


def _no_header(
    name: str, row: list[str] | None, roles: Sequence[str], layout: Layout
) -> ValueError:
    if not row:
        return ValueError(f"{name} is empty.")
    needed = " and ".join(repr(layout.names(role)[0]) for role in roles)
    return ValueError(
        f"{name} has no header with {needed}. It starts: {_some(row)}. Add a header, or name "
        f"your columns with {' and '.join(f'{role}=' for role in roles)}."
    )


def _some(cells: Iterable[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in islice(cells, 12))
