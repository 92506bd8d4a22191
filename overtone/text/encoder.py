"""A pretrained encoder that can be run layer by layer on packed texts."""

import os
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import BeforeValidator, Field, PositiveInt
from torch import Tensor, nn
from torch_geometric.data import Data

from overtone import processes
from overtone.method import Method
from overtone.progress import progress_bar
from overtone.text.packing import Packing, Pooling
from overtone.text.pretrained import encoder_revision, load_pretrained
from overtone.text.tokens import Tokens, chunks_by_length, distinct_texts, positions
from overtone.transfer import upload


class TextMethod(Method):
    """The settings that every method on text shares."""

    encoder: Annotated[str, BeforeValidator(os.fspath), Field(min_length=1)] = (
        "sentence-transformers/all-MiniLM-L6-v2"
    )
    """A Hugging Face name or a folder."""
    layers: PositiveInt | None = None
    """Use only the encoder's first layers. None uses all."""
    max_tokens: Annotated[int, Field(ge=3)] = 32
    """Longer texts are cut here. The two special tokens count."""
    pooling: Pooling = "mean"
    """A text's state: the mean of its tokens, or its [CLS] token."""

    def provenance(self, graph: Data) -> dict[str, str]:
        return {"encoder_revision": encoder_revision(self.encoder)}


class TextEncoder(nn.Module):
    def __init__(self, settings: TextMethod, device: torch.device) -> None:
        super().__init__()
        self.revision = encoder_revision(settings.encoder)
        model, self.tokenizer = load_pretrained(settings.encoder)
        self.model = model
        self.max_tokens, self.pooling = settings.max_tokens, settings.pooling
        self.dim: int = model.config.hidden_size
        self.heads: int = model.config.num_attention_heads
        # RoBERTa numbers its positions from just after the padding id.
        self._first_position = getattr(model.embeddings, "padding_idx", -1) + 1

        self.longest: int = model.config.max_position_embeddings - self._first_position
        if settings.max_tokens > self.longest:
            raise ValueError(f"{settings.encoder} reads {self.longest} tokens. Lower max_tokens.")
        if settings.layers is not None:
            if settings.layers > len(self.layers):
                raise ValueError(f"{settings.encoder} has {len(self.layers)} layers. Lower layers.")
            del self.layers[settings.layers :]
            model.config.num_hidden_layers = settings.layers
        # On short texts the CPU's fused kernel is several times slower backward than two matmuls.
        model.set_attn_implementation("eager" if device.type == "cpu" else "sdpa")
        self.device = device
        self.to(device).eval()

    @property
    def layers(self) -> nn.ModuleList:
        is_distilbert = self.model.config.model_type == "distilbert"
        return (self.model.transformer if is_distilbert else self.model.encoder).layer

    def tokenize(self, texts: Sequence[str]) -> Tokens:
        return Tokens.from_texts(texts, self.tokenizer, self.max_tokens)

    def forward(self, tokens: Tokens, depth: int | None = None) -> tuple[Tensor, Packing]:
        """The packed token states after the first `depth` layers, and their layout."""
        packing = Packing(tokens.lengths, self.device)
        hidden = packing.pack(self.embed(tokens))
        for layer in self.layers[:depth]:
            hidden = packing.run(layer, hidden)
        return hidden, packing

    def embed(self, tokens: Tokens, segments: np.ndarray | None = None) -> Tensor:
        """The states [tokens, dim] that enter the first layer. Only BERT reads `segments`."""
        inputs = {"input_ids": tokens.ids}
        inputs["position_ids"] = positions(tokens.lengths) + self._first_position
        if segments is not None and getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = segments
        tensors = {
            name: upload(array[None].astype(np.int64), self.device)
            for name, array in inputs.items()
        }
        return self.model.embeddings(**tensors)[0]

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        """One pooled vector per text, as a CPU tensor [texts, dim]."""
        texts, places = distinct_texts(texts)
        tokens = self.tokenize(texts)
        vectors = torch.empty(len(texts), self.dim)

        def read(some: np.ndarray) -> Tensor:
            hidden, packing = self(tokens.take(some))
            return packing.pool(hidden, self.pooling).float()

        with progress_bar("encoding", len(texts), "text") as bar:
            for chunk in chunks_by_length(tokens.lengths, self.device):
                vectors[chunk] = processes.together(chunk, read).cpu()
                bar.update(len(chunk))
        return vectors[places]
