"""DBLP citations with paper titles and four research areas (Pan et al., TriDNR, IJCAI 2016)."""

import html

import numpy as np
import torch
from torch_geometric.data import Data

from overtone.datasets.download import GITHUB, fetch, pinned
from overtone.graph import text_graph

BASE_URL = f"{GITHUB}/shiruipan/TriDNR/d8173798c1446a9a8259248d55e791d70b64787e/data/dblp"
# The files only number the areas. Each number's name is inferred from its titles.
AREAS = ("databases", "artificial intelligence", "computer vision", "data mining")


def load_dblp() -> Data:
    """The papers that cite or are cited by another paper of the collection."""
    titles, cited, areas = map(_rows, ["docs.txt", "adjedges.txt", "labels.txt"])
    links = [
        (paper, other)
        for paper, others in cited.items()
        for other in others.split()
        if other in titles and other != paper
    ]
    linked = {paper for link in links for paper in link}
    papers = [paper for paper in titles if paper in linked]
    number = {paper: node for node, paper in enumerate(papers)}
    edges = np.array([[number[paper], number[other]] for paper, other in links])
    texts = [html.unescape(titles[paper]) for paper in papers]
    y = torch.tensor([int(areas[paper]) for paper in papers])
    return text_graph(edges.T, texts, y=y, node_id=papers, class_names=list(AREAS))


def _rows(file: str) -> dict[str, str]:
    """Each line's leading id and the rest of that line."""
    path = fetch(pinned("dblp", file, BASE_URL))
    with path.open(encoding="utf-8") as lines:
        rows = [line.strip().partition(" ") for line in lines]
    return {paper: rest.strip() for paper, _, rest in rows}
