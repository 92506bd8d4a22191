"""DBLP citations with paper titles and four research areas (Pan et al., TriDNR, IJCAI 2016)."""

import html

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from overtone.datasets.download import Source, fetch

BASE_URL = (
    "https://raw.githubusercontent.com/shiruipan/TriDNR/"
    "d8173798c1446a9a8259248d55e791d70b64787e/data/dblp"
)
SHA256 = {
    "docs.txt": "b3bd5f07581d852d6a459474dad0caad4c78aafbfa1da523eb7c7f3dba626281",
    "adjedges.txt": "438e4c6e323ad64cc8e4888d12a7235152157c8e9d5eb572251dad91f1f494e4",
    "labels.txt": "442564c7cc0eff24ff0a4763faf9f7f3d048027acd511da1e0276f276575b358",
}


def load_dblp() -> Data:
    """The papers that cite or are cited by another paper of the collection."""
    titles, cited, areas = (_rows(file) for file in SHA256)
    links = [
        (paper, other)
        for paper, others in cited.items()
        for other in others.split()
        if other in titles and other != paper
    ]
    linked = {paper for link in links for paper in link}
    papers = [paper for paper in titles if paper in linked]
    number = {paper: node for node, paper in enumerate(papers)}
    edges = torch.tensor([[number[paper], number[other]] for paper, other in links])
    return Data(
        edge_index=to_undirected(edges.T, num_nodes=len(papers)),
        num_nodes=len(papers),
        text=[html.unescape(titles[paper]) for paper in papers],
        y=torch.tensor([int(areas[paper]) for paper in papers]),
        node_id=papers,
    )


def _rows(file: str) -> dict[str, str]:
    """Each line's leading id and the rest of that line."""
    path = fetch(Source("dblp", file, f"{BASE_URL}/{file}", SHA256[file]))
    with path.open(encoding="utf-8") as lines:
        rows = [line.strip().partition(" ") for line in lines]
    return {paper: rest.strip() for paper, _, rest in rows}
