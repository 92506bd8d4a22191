"""The equations of HASH-CODE, one function each.

Rows i of two views belong to the same node. `unrelated` [M, M] marks the pairs that may serve
as negatives: different nodes with no known edge. Eqs. 3 to 7 take the `contrast` to apply,
which is Eq. 2 unless an ablation swaps it.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hashcode_lib.progcl import hardness, mix_negatives, reweight
from overtone.infonce import weighted_info_nce

# (positive cosines [M], negative cosines [M, K], their weights [M, K]) -> loss
Contrast = Callable[[Tensor, Tensor, Tensor], Tensor]


def hfc_loss(
    positive: Tensor, negative: Tensor, weights: Tensor, *, alpha: float, radius: float = 1.0
) -> Tensor:
    """Eq. 2: −2α·E[f(v)ᵀf(v⁺)] + E[(f(v)ᵀf(v⁻))²]. At α = 1 it is the spectral loss, Eq. 1.

    positive [M] and negative [M, K] are dot products of f/radius. The second expectation is each
    anchor's mean under `weights` [M, K], and 0 for an anchor without negatives.
    """
    repulsion = (weights * negative**2).sum(dim=1) / weights.sum(dim=1).float().clamp(min=1e-12)
    return -2 * alpha * radius**2 * positive.mean() + radius**4 * repulsion.mean()


def node_temperature(tokens: Tensor, owner: Tensor, nodes: Tensor, epsilon: float = 10) -> Tensor:
    """τ_v = Σ_i ‖h_{x_i} − h_v‖ / (|H_v|·log(|H_v| + ε)), on unit vectors.

    tokens [T, dim], the row of `nodes` [M, dim] that owns each [T]. Returns [M].
    """
    distance = (normalize(tokens) - normalize(nodes)[owner]).norm(dim=1)
    total = distance.new_zeros(len(nodes)).index_add_(0, owner, distance)
    size = torch.zeros_like(total).index_add_(0, owner, torch.ones_like(distance))
    return total / (size * (size + epsilon).log())


def select_negatives(
    spans: Tensor, nodes: Tensor, temperature: Tensor, unrelated: Tensor, share: float
) -> Tensor:
    """N_select: for each query, the `share` of its candidates that least belong to its node.

    Span j belongs to node v by softmax_v s(h_j, h_v), with s(h_j, h_v) = h_j·h_v/τ_v, as in
    HCSC. Returns a boolean [M, M].
    """
    belongs = (_cosines(nodes, spans) / temperature[:, None].clamp(min=1e-4)).log_softmax(dim=0)
    order = belongs.masked_fill(~unrelated, torch.inf).argsort(dim=1, stable=True)
    return order.argsort(dim=1) < (share * unrelated.sum(dim=1, keepdim=True))


def token_loss(spans: Tensor, masked: Tensor, selected: Tensor, contrast: Contrast) -> Tensor:
    """Eq. 3, TC: an n-gram against its masked text. Negatives are the `selected` n-grams."""
    return contrast(_cosines(spans, masked).diagonal(), _cosines(spans, spans), selected)


def node_loss(
    texts: Tensor, neighbourhoods: Tensor, unrelated: Tensor, contrast: Contrast, mixed: int
) -> Tensor:
    """Eq. 4, NC: a text against its node's neighbours, with ProGCL's weighted, mixed negatives."""
    cosine = _cosines(texts, neighbourhoods)
    hard = hardness(cosine, unrelated)
    mixtures, exists = mix_negatives(cosine, hard, mixed)
    negatives = torch.cat([cosine, mixtures], dim=1)
    return contrast(cosine.diagonal(), negatives, torch.cat([reweight(hard), exists], dim=1))


def subgraph_loss(
    subgraphs: Tensor, partners: Tensor, unrelated: Tensor, contrast: Contrast
) -> Tensor:
    """Eq. 5, SC: a node's subgraph s against ŝ, that of its most important neighbour."""
    return _against_the_batch(subgraphs, partners, unrelated, contrast)


def token_node_loss(texts: Tensor, nodes: Tensor, unrelated: Tensor, contrast: Contrast) -> Tensor:
    """Eq. 6, TNC: a text x_v read alone against h_v, the same node read in its context."""
    return _against_the_batch(texts, nodes, unrelated, contrast)


def node_subgraph_loss(
    nodes: Tensor, subgraphs: Tensor, unrelated: Tensor, contrast: Contrast
) -> Tensor:
    """Eq. 7, NSC: a node h_v against its context subgraph s_v."""
    return _against_the_batch(nodes, subgraphs, unrelated, contrast)


def total_loss(losses: Mapping[str, Tensor], weights: Mapping[str, float]) -> Tensor:
    """Eq. 8: Σ λ·L over the five losses, and over the link loss that is trained beside them."""
    return torch.stack([weights[name] * loss for name, loss in losses.items()]).sum()


def link_loss(ends: Tensor, unrelated: Tensor, temperature: float) -> Tensor:
    """In-batch link prediction: each end of an edge picks the other among all unrelated ends.

    `ends` [2B, dim] holds B queries, then their B keys.
    """
    partners = ends.roll(len(ends) // 2, dims=0)
    positive = (normalize(ends) * normalize(partners)).sum(dim=1)
    return weighted_info_nce(positive, _cosines(ends, ends), unrelated, temperature=temperature)


def _against_the_batch(
    anchors: Tensor, others: Tensor, unrelated: Tensor, contrast: Contrast
) -> Tensor:
    """Every other row is a negative: the expectation over the paper's random shuffle P."""
    cosine = _cosines(anchors, others)
    return contrast(cosine.diagonal(), cosine, unrelated)


def _cosines(left: Tensor, right: Tensor) -> Tensor:
    return normalize(left) @ normalize(right).T
