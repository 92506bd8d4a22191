"""Cells read as numbers, times and splits. What could be read two ways is an error."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype, is_list_like, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

from overtone.tabular.columns import Layout
from overtone.tabular.sheet import Sheet

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "\\n")
PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1}
PARTS |= {"test": 2, "testing": 2}
_TRUTHS = {"true": "1", "false": "0"}
_GAPS = " \u00a0\u202f'’"
# Also what only nearly is one, so that "12%" is an error and not a column left out.
_LIKE_A_NUMBER = (
    rf"[-+−($€£¥{_GAPS}]*[.,]?\d[\d.,{_GAPS}]*(?:e[-+]?\d+)?[-)%$€£¥{_GAPS}]*|[-+]?inf|true|false"
)


def holds_lists(cells: pd.Series) -> bool:
    return cells.dtype == object and any(map(is_list_like, cells))


def is_numeric(sheet: Sheet, column: str) -> bool:
    """Whether most of the cells that have a value hold numbers, or lists of them."""
    cells = sheet.frame[column]
    if is_numeric_dtype(cells):
        return bool(cells.notna().any())
    if (plain := _plain(cells)) is not None and len(plain) and np.isfinite(plain).all():
        return True
    if holds_lists(cells):
        sheet = Sheet("", cells.head(100).explode().to_frame())
    texts = sheet.strings(column).str.lower()
    texts = texts[~texts.isin(NO_VALUE)]
    return 2 * texts.str.fullmatch(_LIKE_A_NUMBER).sum() > len(texts)


def numbers(sheet: Sheet, columns: list[str], layout: Layout, way_out: str) -> np.ndarray:
    """[rows, values] in double precision. A column of lists gives several values."""
    frame = sheet.frame
    typed = {c for c in columns if is_numeric_dtype(frame[c]) or holds_lists(frame[c])}
    plain = {c: _plain(frame[c]) for c in columns if c not in typed}
    # Only where no cell could have another decimal mark. The rest takes ten times as long.
    is_plain = layout.decimal != "," and sheet.delimiter != ";"
    is_plain &= all(values is not None for values in plain.values())
    texts = {} if is_plain else {c: sheet.strings(c).str.lower() for c in plain}
    decimal = layout.decimal or _decimal_mark(sheet, texts)
    found = []
    for column in columns:
        values = _parsed(texts[column], decimal) if column in texts else plain.get(column)
        values = _typed(sheet, column) if values is None else values
        if not (is_good := (np.abs(values) < np.finfo(np.float32).max).all(axis=1)).all():
            row = frame.index[is_good.argmin()]
            cell = sheet.strings(column)[row][:40]
            problem = f"is {cell!r}, which is no finite number" if cell else "is empty"
            raise sheet.error(
                row, f"{column!r} {problem}. Correct it, or {way_out.format(column)}."
            )
        found.append(values)
    return np.hstack(found)


def times(sheet: Sheet, column: str, layout: Layout) -> np.ndarray:
    """Each row's place in time, from numbers or dates."""
    cells, way_out = sheet.frame[column], "pass time=False to do without it"
    texts = sheet.strings(column)
    if not is_datetime64_any_dtype(cells):
        is_dotted = texts.str.fullmatch(r"\d\d?\.\d\d?\.\d+").any()
        if not layout.time_format and not is_dotted and is_numeric(sheet, column):
            return numbers(sheet, [column], layout, way_out)[:, 0]
        cells = _dates(texts, layout.time_format)
    if cells.isna().any():
        row = cells.isna().idxmax()
        raise sheet.error(
            row,
            f"{column!r} is {texts[row]!r}. Write dates as 2024-12-31, give their form as "
            f"time_format='%d/%m/%Y', or {way_out}.",
        )
    return (cells - cells.min()).dt.total_seconds().to_numpy(float)


def parts(sheet: Sheet, column: str, *, may_be_empty: bool) -> np.ndarray:
    """0 for training, 1 for validation, 2 for test and −1 for an empty cell."""
    texts = sheet.strings(column)
    found = texts.str.lower().map(PARTS | (dict.fromkeys(NO_VALUE, -1) if may_be_empty else {}))
    if found.isna().any():
        row = found.isna().idxmax()
        raise sheet.error(
            row,
            f"{column!r} is {texts[row]!r}. Write train, validation or test, or pass split=False.",
        )
    return found.to_numpy(int)


def _dates(texts: pd.Series, form: str | None) -> pd.Series:
    """Without a `form`: ISO dates, or others that only one order of day and month can explain."""

    def read(form: str) -> pd.Series:
        return pd.to_datetime(texts, format=form, errors="coerce", utc=True)

    plain = read(form or "ISO8601")
    if form or plain.notna().any() or texts.empty:
        return plain
    with warnings.catch_warnings(action="ignore"):  # That it had to take the other order.
        forms = {guess_datetime_format(texts.iloc[0], dayfirst=first) for first in (True, False)}
    whole = [dates for form in forms if form and (dates := read(form)).notna().all()]
    return whole[0] if whole and whole[0].equals(whole[-1]) else plain


def _plain(cells: pd.Series) -> np.ndarray | None:
    """[rows, 1], if the column is text and all of it is written as programs write numbers."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    try:
        return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)[:, None]
    except pa.ArrowInvalid:
        return None


def _typed(sheet: Sheet, column: str) -> np.ndarray:
    cells = sheet.frame[column]
    if is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)[:, None]
    lengths = cells.map(lambda cell: len(cell) if is_list_like(cell) else 0)
    if (is_odd := lengths != lengths.mode()[0]).any():
        row = is_odd.idxmax()
        raise sheet.error(
            row, f"{column!r} has {lengths[row]} values, and most have {lengths.mode()[0]}."
        )
    flat = pd.to_numeric(np.concatenate([*map(np.asarray, cells)]), errors="coerce")
    return np.asarray(flat, float).reshape(len(cells), -1)


def _parsed(texts: pd.Series, decimal: str) -> np.ndarray:
    texts = texts.replace(_TRUTHS).str.replace("−", "-")
    is_valid = texts.str.fullmatch(_number(decimal))
    texts = texts.str.replace(_group_marks(decimal), "", regex=True).str.replace(",", ".")
    return (
        texts.where(is_valid, "nan")
        .astype("float64[pyarrow]")
        .to_numpy(float, na_value=np.nan)[:, None]
    )


def _group_marks(decimal: str) -> str:
    return f"[{_GAPS}{',' if decimal == '.' else '.'}]"


def _number(decimal: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{_group_marks(decimal)}\d{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"


def _decimal_mark(sheet: Sheet, texts: dict[str, pd.Series]) -> str:
    """The mark that the cells give away. "1,234" alone could be read either way."""
    if not texts:
        return "."
    cells = pd.concat(texts)
    cells = cells[cells.str.contains("[.,]")]
    fits = {mark: cells.str.fullmatch(_number(mark)) for mark in ".,"}
    only = {mark: cells[fits[mark] & ~fits[other]] for mark, other in (".,", ",.")}
    unsure = cells[fits["."] & fits[","]]
    if len(only["."]) and len(only[","]):
        doubted, rival = sorted(only.values(), key=len)
        reason = f"while another cell is {rival.iloc[0]!r}. Use one decimal mark"
    elif len(only["."]) or len(only[","]):
        # A workbook's own numbers have a point, whatever its text cells have.
        is_clear = (
            sheet.delimiter or len(only["."]) or not unsure.str.contains(".", regex=False).any()
        )
        if is_clear:
            return "." if len(only["."]) else ","
        doubted, reason = only[","], "beside cells with a decimal point. Use one decimal mark"
    else:
        doubted = unsure if sheet.delimiter == ";" else unsure[unsure.str.contains(",")]
        reason = "which could be a decimal or thousands. Pass decimal=',' or decimal='.'"
    if not len(doubted):
        return "."
    column, row = doubted.index[0]
    raise sheet.error(row, f"{column!r} is {doubted.iloc[0]!r}, {reason}.")
