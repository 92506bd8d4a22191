"""Named data sets."""

from torch_geometric.data import Data

from overtone.datasets.apidocs import load_apidocs
from overtone.datasets.dblp import load_dblp
from overtone.errors import unknown_name

LOADERS = {"apidocs": load_apidocs, "dblp": load_dblp}


def load(name: str) -> Data:
    """A named graph. Its files are downloaded and hash-checked if needed."""
    if name not in LOADERS:
        raise unknown_name("data set", name, LOADERS)
    return LOADERS[name]()
