"""Embeddings with their node ids, in files that other tools read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter
from torch import Tensor
from torch_geometric.data import Data

from overtone.errors import unknown_name
from overtone.graph import checked_embeddings, count_nodes, node_ids
from overtone.processes import by_first
from overtone.tables.table import escape_formula
from overtone.workspace import atomic

SUFFIXES = (".parquet", ".csv", ".npz")
ROWS_AT_ONCE = 65_536


def write_embeddings(z: Tensor, graph: Data, path: str | Path) -> Path:
    """Parquet or CSV with columns id, z0, z1…, or a NumPy .npz with arrays `id` and `z`."""
    path = Path(path).expanduser()
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise unknown_name("file type", path.suffix, SUFFIXES)
    z, ids = checked_embeddings(z, count_nodes(graph)), node_ids(graph)
    return by_first(lambda: _write(z.numpy(), ids, path.with_suffix(suffix)))


def write_csv(frame: pd.DataFrame, path: Path) -> Path:
    with atomic(path) as partial:
        _as_text(frame).to_csv(partial, index=False)
    return path


def _write(values: np.ndarray, ids: list[str] | list[int], path: Path) -> Path:
    """Some rows at a time, so that embeddings mapped from a file need not fit in memory."""

    def frame(start: int) -> pd.DataFrame:
        rows = pd.DataFrame(values[start : start + ROWS_AT_ONCE]).add_prefix("z")
        rows.insert(0, "id", ids[start : start + ROWS_AT_ONCE])
        return rows

    starts = range(0, max(1, len(ids)), ROWS_AT_ONCE)
    with atomic(path) as partial:
        if path.suffix == ".npz":
            np.savez(partial, id=np.array(ids), z=values)
        elif path.suffix == ".csv":
            for start in starts:
                _as_text(frame(start)).to_csv(partial, index=False, mode="a", header=not start)
        else:
            schema = pa.Schema.from_pandas(frame(0), preserve_index=False)
            # Floats rarely repeat, and looking for a dictionary of them takes most of the time.
            with ParquetWriter(partial, schema, use_dictionary=False) as file:
                for start in starts:
                    file.write_table(pa.Table.from_pandas(frame(start), schema))
    return path


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return frame.assign(**frame.select_dtypes(exclude="number").map(escape_formula))
