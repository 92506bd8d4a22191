"""InfoNCE, shared by the paper libraries."""

import torch
from torch import Tensor


def info_nce(positive: Tensor, negative: Tensor, weights: Tensor, *, temperature: float) -> Tensor:
    """mean_i −log( e^(p_i/τ) / (e^(p_i/τ) + Σ_k w_ik·e^(n_ik/τ)) ).

    positive [M] and negative [M, K] are similarities. A weight of 0 removes that negative.
    """
    rivals = negative / temperature + weights.to(negative.dtype).log()
    logits = torch.cat([positive[:, None] / temperature, rivals], dim=1)
    return -logits.log_softmax(dim=1)[:, 0].mean()
