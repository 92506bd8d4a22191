"""ASP written plainly: dense dropout, edge lists, nine N × N matrices and scikit-learn's kNN.

It does the released code's work. The tests check our path against it, and the benchmark times it.
"""

from collections.abc import Iterator

import torch
from sklearn.neighbors import kneighbors_graph
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import dropout_edge, from_scipy_sparse_matrix

from asp_lib import ASP


def plain_knn(x: Tensor, k: int, metric: str) -> Tensor:
    rows = x.cpu().numpy()
    graph = kneighbors_graph(rows != 0 if metric == "jaccard" else rows, k, metric=metric)
    return from_scipy_sparse_matrix(graph)[0].to(x.device)


def plain_info_nce(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    def agreement(u: Tensor, v: Tensor) -> Tensor:
        return torch.exp(normalize(u) @ normalize(v).T / temperature)

    across, within_a, within_b = agreement(a, b), agreement(a, a), agreement(b, b)
    rivals = across.sum(1) + within_a.sum(1) - within_a.diag() + within_b.sum(1) - within_b.diag()
    return -torch.log(across.diag() / rivals).mean()


class PlainASP(nn.Module):
    def __init__(self, settings: ASP, x: Tensor, edges: Tensor, knn_edges: Tensor) -> None:
        super().__init__()
        self.settings, self.x, self.edges, self.knn_edges = settings, x, edges, knn_edges
        self.attribute_map = nn.Linear(x.shape[1], settings.width, device=x.device)
        self.original_map = nn.Linear(x.shape[1], settings.width, device=x.device)
        self.global_map = nn.Linear(x.shape[1], settings.width, device=x.device)

    def sgc(self, weights: nn.Linear, edges: Tensor, hops: int | None) -> Tensor:
        h = weights(dropout(self.x, self.settings.dropout, self.training))
        (sources, targets), strength = gcn_norm(edges, num_nodes=len(h))
        for _ in range(hops or 0):
            messages = h.index_select(0, sources) * strength[:, None]
            h = torch.zeros_like(h).index_add_(0, targets, messages)
        return h

    def views(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        settings = self.settings
        edges, _ = dropout_edge(self.edges, settings.edge_drop, training=self.training)
        knn, _ = dropout_edge(self.knn_edges, settings.knn_edge_drop, training=self.training)
        far = knn if settings.global_graph == "knn" else edges
        original = self.sgc(self.attribute_map, edges, settings.hops)
        return (
            original,
            original + self.sgc(self.attribute_map, knn, 1),
            self.sgc(self.original_map, edges, settings.hops),
            self.sgc(self.global_map, far, settings.global_hops),
        )

    def terms(self) -> Iterator[Tensor]:
        original, attribute, other, far = self.views()
        settings, temperature = self.settings, self.settings.temperature
        yield settings.attribute_weight * plain_info_nce(original, attribute, temperature)
        yield settings.structure_weight * plain_info_nce(other, far, temperature)
        yield settings.cross_weight * plain_info_nce(original, other, temperature)

    def loss(self) -> Tensor:
        return torch.stack([*self.terms()]).sum()
