"""Embeddings with their node ids, in files that other tools read."""

from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor
from torch_geometric.data import Data

from overtone.errors import unknown_name
from overtone.graph import checked_embeddings, count_nodes, node_ids
from overtone.tables.table import escape_formula
from overtone.workspace import atomic

SUFFIXES = (".parquet", ".csv", ".npz")


def write_embeddings(z: Tensor, graph: Data, path: str | Path) -> Path:
    """Parquet or CSV with columns id, z0, z1…, or a NumPy .npz with arrays `id` and `z`."""
    path = Path(path).expanduser()
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise unknown_name("file type", path.suffix, SUFFIXES)
    values, ids = checked_embeddings(z, count_nodes(graph)).numpy(), node_ids(graph)
    frame = pd.DataFrame(values).add_prefix("z")
    frame.insert(0, "id", ids)
    if suffix == ".csv":
        return write_csv(frame, path)
    with atomic(path.with_suffix(suffix)) as partial:
        if suffix == ".npz":
            np.savez(partial, id=np.array(ids), z=values)
        else:
            frame.to_parquet(partial, index=False)
    return path.with_suffix(suffix)


def write_csv(frame: pd.DataFrame, path: Path) -> Path:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    texts = frame.select_dtypes(exclude="number").map(escape_formula)
    with atomic(path) as partial:
        frame.assign(**texts).to_csv(partial, index=False)
    return path
