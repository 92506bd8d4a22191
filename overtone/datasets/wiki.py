"""Wiki27K: Wikidata entities with their labels and descriptions (Lv et al., ACL 2022)."""

import numpy as np
from torch_geometric.data import Data

from overtone.datasets.download import GITHUB, fetch, pinned
from overtone.graph import text_graph

BASE_URL = f"{GITHUB}/THU-KEG/PKGC/717d09bc1dd00ca0f38419bc82887fa67bc85ea6/dataset/Wiki27K"


def load_wiki() -> Data:
    """The published split is merged, since it links some test pairs in training too."""
    labels, descriptions = (dict(_rows(f"entity2{part}.txt")) for part in ("label", "definition"))
    triples = [row for part in ("train", "valid", "test") for row in _rows(f"{part}.txt")]
    number: dict[str, int] = {}
    edges = [[number.setdefault(end, len(number)) for end in row[::2]] for row in triples]
    parts = [(labels.get(entity), descriptions.get(entity)) for entity in number]
    texts = [": ".join(filter(None, each)) for each in parts]
    return text_graph(np.array(edges).T, texts, node_id=list(number))


def _rows(file: str) -> list[list[str]]:
    with fetch(pinned("wiki", file, BASE_URL)).open(encoding="utf-8") as lines:
        return [[field.strip() for field in line.split("\t")] for line in lines]
