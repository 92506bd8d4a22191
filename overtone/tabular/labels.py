"""A column of labels, as class numbers and class names."""

import pandas as pd
import torch
from torch import Tensor

from overtone.tabular.columns import Layout
from overtone.tabular.sheet import Sheet
from overtone.tabular.values import NO_VALUE, holds_lists


def read_labels(sheet: Sheet, column: str, layout: Layout) -> tuple[Tensor, list[str]]:
    """y has −1 where the label is unknown, or is multi-hot where any node has several."""
    cells = sheet.frame[column]
    if layout.label_separator and not holds_lists(cells):
        cells = sheet.strings(column).str.split(layout.label_separator, regex=False)
    labels = Sheet("", cells.explode().to_frame()).strings(column)
    labels = labels[~labels.isin(["", *(layout.missing or [])])]
    if layout.classes is None:
        labels, classes = _classes(sheet, labels, is_decided=layout.missing is not None)
    else:
        classes = layout.classes
        if len(others := labels[~labels.isin(classes)]):
            raise sheet.error(
                others.index[0], f"the label {others.iloc[0]!r} is not among `classes`."
            )
    nodes = torch.tensor(sheet.frame.index.get_indexer(labels.index))
    numbers = torch.tensor(pd.Index(classes).get_indexer(labels))
    if labels.index.has_duplicates:
        y = torch.zeros(len(cells), len(classes), dtype=torch.long)
        return y.index_put_((nodes, numbers), torch.tensor(1)), classes
    return torch.full([len(cells)], -1).index_put_((nodes,), numbers), classes


def _classes(sheet: Sheet, labels: pd.Series, *, is_decided: bool) -> tuple[pd.Series, list[str]]:
    labels = labels.str.normalize("NFC")  # Some systems write é as two characters.
    is_marker = labels.str.lower().isin(NO_VALUE) & (not is_decided)
    if labels[~is_marker].str.fullmatch(r"-?\d+(?:[.,]0+)?").all():
        whole = labels[~is_marker].str.replace(r"[.,]0+$", "", regex=True)
        # −1 means "unknown" beside classes from 0, and is a class in −1/+1.
        if not is_decided and set(whole) != {"-1", "1"}:
            whole = whole[whole != "-1"]
        return whole, sorted(set(whole), key=lambda name: (int(name), name))
    if is_marker.any():
        row, marker = next(labels[is_marker].items())
        raise sheet.error(
            row,
            f"the label {marker!r} may be a class or mean that there is none. Pass "
            f"missing=[{marker!r}], or missing=[] to keep it as a class.",
        )
    distinct = labels.drop_duplicates()
    bare = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".").str.replace(" ", "")
    if (is_twin := bare.duplicated()).any():
        row, twin = next(distinct[is_twin].items())
        raise sheet.error(
            row,
            f"the label {twin!r} also occurs in another letter case or spelling. Spell them "
            "alike, or list all in classes=[...].",
        )
    return labels, sorted(distinct)
