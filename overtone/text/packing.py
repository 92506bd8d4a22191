"""Several short texts share each row of a batch, so that almost nothing is padding.

A block-diagonal attention mask keeps the texts apart, and the encoder's own layers run unchanged.
"""

from typing import Literal

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_geometric.utils import softmax

from overtone.text.tokens import positions
from overtone.transfer import upload

Pooling = Literal["mean", "cls"]
# Roughly the row width at which attention takes as long as the rest of a layer.
ATTENTION_BREAK_EVEN = 150


class Packing:
    """Where each text sits in a [rows, width] grid.

    Every text gets `slots` more places, before its first token, for vectors from outside. Its
    tokens attend to them where `has_slots` [texts] is true.
    """

    def __init__(
        self,
        lengths: np.ndarray,
        device: torch.device,
        has_slots: np.ndarray | None = None,
        slots: int = 0,
    ) -> None:
        starts, rows, width = _cheapest_layout(lengths + slots)
        places = np.repeat(starts + slots, lengths) + positions(lengths)
        slot_places = starts[:, None] + np.arange(slots)
        texts = np.arange(len(lengths))
        # Unused places belong to one more, imaginary text, so that no attention row is empty.
        owners = np.full(rows * width, len(lengths))
        owners[places] = np.repeat(texts, lengths)
        groups = owners.copy()
        if has_slots is not None:
            groups[slot_places[has_slots]] = texts[has_slots, None]

        self.shape = (rows, width)
        self._lengths, self._places, self._owners, self._starts, grid = (
            upload(array, device)
            for array in (lengths, places, owners, starts, groups.reshape(self.shape))
        )
        self._first_tokens = self._starts + slots
        apart = grid[:, None, :, None] != grid[:, None, None, :]
        # 0 and −inf are exact in bf16, and a float32 mask would widen autocast's scores.
        dtype = torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
        self.attention_mask = torch.zeros_like(apart, dtype=dtype).masked_fill_(apart, -torch.inf)

    def pack(self, tokens: Tensor) -> Tensor:
        """[tokens, dim] to [rows, width, dim]."""
        grid = tokens.new_zeros(len(self._owners), tokens.shape[1])
        return grid.index_copy_(0, self._places, tokens).unflatten(0, self.shape)

    def unpack(self, hidden: Tensor) -> Tensor:
        """[rows, width, dim] to [tokens, dim]."""
        return hidden.flatten(0, 1).index_select(0, self._places)

    def run(self, layer: nn.Module, hidden: Tensor) -> Tensor:
        """One of the encoder's layers, with the texts kept apart."""
        # cuDNN's kernel is left out: it builds a plan for each new shape, and ours keep changing.
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            return layer(hidden, self.attention_mask)

    def fill_slots(self, hidden: Tensor, vectors: Tensor) -> Tensor:
        """`hidden` with `vectors` [texts, slots, dim] in the slots."""
        places = self._starts[:, None] + torch.arange(vectors.shape[1], device=hidden.device)
        vectors = vectors.flatten(0, 1).to(hidden.dtype)
        return hidden.flatten(0, 1).index_copy(0, places.flatten(), vectors).view_as(hidden)

    def pool(self, hidden: Tensor, pooling: Pooling) -> Tensor:
        """One vector per text, [texts, dim]: its first token, or the mean of its tokens."""
        flat = hidden.flatten(0, 1)
        if pooling == "cls":
            return flat.index_select(0, self._first_tokens)
        return self._sums(flat) / self._lengths[:, None]

    def pool_by_score(self, hidden: Tensor, scores: Tensor) -> Tensor:
        """Σ_t softmax_t(score_t)·h_t over each text's tokens. `scores` is [rows, width]."""
        shares = softmax(scores.flatten().float(), self._owners, num_nodes=len(self._lengths) + 1)
        return self._sums(hidden.flatten(0, 1) * shares[:, None])

    def _sums(self, flat: Tensor) -> Tensor:
        sums = flat.new_zeros(len(self._lengths) + 1, flat.shape[1])
        return sums.index_add_(0, self._owners, flat)[:-1]


def _cheapest_layout(lengths: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Flat starts, rows and width. Wider rows leave fewer gaps, but attention costs more."""
    by_length, longest = np.argsort(lengths, kind="stable"), int(lengths.max())
    widths = range(longest, 2 * longest, 1 + longest // 12)
    layouts = {width: _fill_rows(lengths, by_length, width) for width in widths}
    width = min(widths, key=lambda w: layouts[w][1] * w * (1 + w / ATTENTION_BREAK_EVEN))
    starts, rows = layouts[width]
    return starts, rows, width


@numba.njit(cache=True)
def _fill_rows(lengths: np.ndarray, by_length: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    """Fill row after row with the longest text that still fits. Returns flat starts and rows."""
    waiting = np.bincount(lengths)
    ends = np.cumsum(waiting)
    starts = np.empty(len(lengths), np.int64)
    rows, placed = 0, 0
    while placed < len(lengths):
        used, length = 0, len(waiting) - 1
        while length > 0:
            if waiting[length] and used + length <= width:
                starts[by_length[ends[length] - waiting[length]]] = rows * width + used
                waiting[length] -= 1
                used += length
                placed += 1
            else:
                length -= 1
        rows += 1
    return starts, rows
