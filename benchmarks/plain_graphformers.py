"""GraphFormers computed the way its released code does, on the weights of a `Backbone`.

Every text is padded to `max_tokens`, every centre to the full number of neighbours, and every
neighbour goes through every layer each time that it appears.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from hashcode_lib.backbone import Backbone
from hashcode_lib.network import Network


class PlainGraphFormers(nn.Module):
    def __init__(self, backbone: Network, texts: list[str], neighbours: int) -> None:
        super().__init__()
        self.backbone, self.neighbours = cast(Backbone, backbone), neighbours
        encoder = backbone.encoder
        self.tokens = encoder.tokenizer(
            texts,
            padding="max_length",
            truncation=True,
            max_length=encoder.max_tokens,
            return_tensors="pt",
        ).to(encoder.device)

    def forward(self, centres: np.ndarray, context: np.ndarray) -> Tensor:
        """The final states of `centres` [B], whose neighbours are `context` [B, ≤ n], −1 padded."""
        encoder = self.backbone.encoder
        padding = [(0, 0), (0, self.neighbours - context.shape[1])]
        groups = np.column_stack([centres, np.pad(context, padding, constant_values=-1)])
        nodes = torch.as_tensor(groups, device=encoder.device)
        present, size = nodes >= 0, nodes.shape[1]
        ids = self.tokens["input_ids"][nodes.flatten()]
        words = self.tokens["attention_mask"][nodes.flatten()].bool()

        hidden = encoder.model.embeddings(input_ids=ids)
        hidden = torch.cat([torch.zeros_like(hidden[:, :1]), hidden], dim=1)
        visible = torch.cat([torch.zeros_like(words[:, :1]), words], dim=1)
        for depth, layer in enumerate(encoder.layers):
            if depth >= self.backbone.trunk_depth:
                states = self._pool(hidden, words).unflatten(0, (-1, size))
                hidden = hidden.clone()
                hidden[::size, 0] = self._aggregate(states, present).to(hidden.dtype)
                visible[::size, 0] = present[:, 1:].any(dim=1)
            # bf16 holds both values exactly, so the mask takes the precision of the scores.
            dtype = torch.bfloat16 if torch.is_autocast_enabled(ids.device.type) else torch.float32
            hidden = layer(hidden, torch.where(visible, 0, -torch.inf).to(dtype)[:, None, None])
        return self._pool(hidden, words)[::size]

    def _pool(self, hidden: Tensor, words: Tensor) -> Tensor:
        if self.backbone.encoder.pooling == "cls":
            return hidden[:, 1]
        return (hidden[:, 1:] * words[..., None]).sum(dim=1) / words.sum(dim=1, keepdim=True)

    def _aggregate(self, states: Tensor, present: Tensor) -> Tensor:
        weights = self.backbone.graph_attention
        query, key, value = (
            project(inputs).unflatten(2, (weights.heads, -1)).transpose(1, 2)
            for project, inputs in [
                (weights.query, states[:, :1]),
                (weights.key, states),
                (weights.value, states),
            ]
        )
        is_centre = torch.arange(states.shape[1], device=states.device) == 0
        scores = query @ key.mT / key.shape[-1] ** 0.5
        scores = scores + weights.centre_bias[:, None, None] * is_centre
        attention = scores.masked_fill(~present[:, None, None], -torch.inf).softmax(dim=-1)
        return (attention @ value).flatten(1)
