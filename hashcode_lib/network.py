"""What every model on text shares: one encoder, split into a trunk and the layers above it.

The trunk reads each text alone, so its states can be computed once. A model adds what it does
with a node's neighbours.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from overtone.text.encoder import TextEncoder
from overtone.text.packing import Packing
from overtone.text.tokens import Tokens

if TYPE_CHECKING:
    from hashcode_lib.corpus import Corpus
    from hashcode_lib.states import States


class Network(nn.Module):
    """`trained_layers` freezes the embeddings and all but the top layers. None trains all."""

    def __init__(self, encoder: TextEncoder, trained_layers: int | None) -> None:
        super().__init__()
        total = len(encoder.layers)
        frozen = 0 if trained_layers is None else max(0, total - trained_layers)
        self.encoder = encoder
        self.trunk_depth = max(1, frozen)
        self.trunk_is_frozen = frozen > 0
        self.upper_depth = total - self.trunk_depth
        # The layers above the trunk that a neighbour passes through.
        self.context_depth = self.upper_depth
        self.dim = encoder.dim  # Of a node's final state.
        encoder.model.embeddings.requires_grad_(trained_layers is None)
        encoder.layers[:frozen].requires_grad_(False)

    @property
    def context_is_frozen(self) -> bool:
        """Whether neighbours' states come straight from a frozen trunk, and never go stale."""
        return self.trunk_is_frozen and not self.context_depth

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Without dropout or gradients, for states that are kept."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            # Autocast would hand the gradient-free bf16 weights cast above to the training step.
            torch.clear_autocast_cache()
            self.train(was_training)

    def read_nodes(
        self, corpus: "Corpus", nodes: np.ndarray, context: np.ndarray, table: "States"
    ) -> Tensor:
        """The final states [nodes, dim] of `nodes`, whose neighbours are `context` [nodes, n].

        −1 pads `context`. `table` gives a neighbour's states from its text.
        """
        raise NotImplementedError

    def readers(self, corpus: "Corpus") -> np.ndarray | None:
        """The nodes that look at their neighbours, as a mask. None means all."""
        return None

    def shape(self) -> dict[str, Any]:
        """What the network took from its training graph, other than weights, as JSON values."""
        return {}

    def trunk(self, tokens: Tokens) -> Tensor:
        """Token states [tokens, dim] after the trunk."""
        hidden, packing = self.encoder(tokens, self.trunk_depth)
        return packing.unpack(hidden)

    def read_alone(self, trunk: Tensor, lengths: np.ndarray, depth: int) -> Tensor:
        """Each text's state at the trunk and after `depth` more layers: [texts, depth + 1, dim]."""
        packing = Packing(lengths, trunk.device)
        hidden = packing.pack(trunk)
        states = [self.pool(packing, hidden)]
        for layer in self.encoder.layers[self.trunk_depth :][:depth]:
            hidden = packing.run(layer, hidden)
            states.append(self.pool(packing, hidden))
        return torch.stack(states, dim=1)

    def pool(self, packing: Packing, hidden: Tensor) -> Tensor:
        return packing.pool(hidden, self.encoder.pooling)


def gather_rows(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], where −1 reads row 0 for the caller to mask.

    Plain indexing sums its gradient in a different order on each CPU run.
    """
    return table.index_select(0, rows.clamp(min=0).flatten()).view(*rows.shape, table.shape[1])


def masked_mean(vectors: Tensor, present: Tensor) -> Tensor:
    """The mean of the `present` [B, n] among `vectors` [B, n, dim], and 0 where there are none."""
    shares = present / present.sum(dim=1, keepdim=True).clamp(min=1)
    return (shares[:, None].to(vectors.dtype) @ vectors)[:, 0]
