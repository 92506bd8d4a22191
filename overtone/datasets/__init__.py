"""Named data sets."""

from collections.abc import Callable
from functools import partial

from torch_geometric.data import Data

from overtone.datasets.amazon import load_sports, load_transrec
from overtone.datasets.apidocs import load_apidocs
from overtone.datasets.dblp import load_dblp
from overtone.datasets.feature_graphs import load_actor, load_planetoid, load_webkb
from overtone.datasets.wiki import load_wiki
from overtone.errors import unknown_name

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


def load(name: str) -> Data:
    """A named graph. Its files are downloaded and hash-checked if needed."""
    if name not in LOADERS:
        raise unknown_name("data set", name, LOADERS)
    return LOADERS[name]()
