"""Named data sets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from torch_geometric.data import Data

from overtone.datasets.amazon import load_sports, load_transrec
from overtone.datasets.apidocs import load_apidocs
from overtone.datasets.dblp import load_dblp
from overtone.datasets.feature_graphs import load_actor, load_planetoid, load_webkb
from overtone.datasets.wiki import load_wiki
from overtone.errors import unknown_name
from overtone.tabular import read_graph
from overtone.workspace import find_folder, home

LOADERS: dict[str, Callable[[], Data]] = {
    "apidocs": load_apidocs,
    "dblp": load_dblp,
    "wiki": load_wiki,
    **{name: partial(load_transrec, name) for name in ("beauty", "toys")},
    "beauty-items": partial(load_transrec, "beauty", items_only=True),
    "sports": load_sports,
    **{name: partial(load_planetoid, name) for name in ("cora", "citeseer", "pubmed")},
    **{
        name: partial(load_webkb, name)
        for name in ("cornell", "cornell-2020", "texas", "wisconsin")
    },
    "actor": load_actor,
}


def load(name: str | Path) -> Data:
    """A named graph, downloaded and hash-checked if needed, or the graph in a folder."""
    if isinstance(name, str) and name in LOADERS:
        return LOADERS[name]()
    if folder := find_folder(name):
        return read_graph(folder)
    if str(name) != Path(name).stem:
        raise FileNotFoundError(f"{home() / name} is no folder. Give one with nodes.* and edges.*.")
    raise unknown_name("data set or folder", name, LOADERS)
