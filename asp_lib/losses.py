"""The node-level contrastive losses of ASP and GRACE."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from overtone.infonce import Pair, RivalSums, info_nce
from overtone.infonce.unit import unit_rows


def contrast_views(
    views: Mapping[str, Tensor], pairs: Sequence[Pair], rivals: RivalSums, *, both_intra: bool
) -> list[Tensor]:
    """For each pair (a, b) of views [N, d], with E(u, v) = e^(cos(u, v)/τ), the mean over i of

        −log E(a_i, b_i) / ( Σ_j E(a_i, b_j) + Σ_{j≠i} E(a_i, a_j) + Σ_{j≠i} E(b_i, b_j) ).

    That is ASP's Eqs. 9, 11 and 12. Without `both_intra` the last sum is left out, as in GRACE.
    """
    unit = {name: unit_rows(view) for name, view in views.items()}
    positives = torch.stack([(unit[a] * unit[b]).sum(dim=1) for a, b in pairs])
    denominators = [[(a, b), (a, a), (b, b)][: 3 if both_intra else 2] for a, b in pairs]
    sums = rivals(unit, [pair for parts in denominators for pair in parts], positives)
    totals = torch.stack([torch.stack([sums[pair] for pair in parts]) for parts in denominators])
    log_rivals = totals.sum(dim=1).clamp(min=1e-30).log()  # A lone node has no rivals.
    return list(info_nce(positives / rivals.temperature, log_rivals).mean(dim=1))


def covariance_loss(agreement: Tensor, covariance: Tensor) -> Tensor:
    """The spectral contrastive loss over all N² pairs of rows of h [N, d], in O(N·d²):

        −2·E[hᵢᵀhᵢ⁺] + E[(hᵢᵀhⱼ)²]  =  −2·E[hᵢᵀhᵢ⁺] + ‖C‖²,  with C = HᵀH/N.

    `agreement` is E[hᵢᵀhᵢ⁺]. Off a sphere, the α of HASH-CODE's Eq. 2 would only scale h.
    """
    return -2 * agreement + covariance.square().sum()
