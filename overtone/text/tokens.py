"""Token ids of many texts, stored end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch

from overtone import processes

# Tokens per forward pass without gradients: what stays in a CPU's cache, what fills a GPU.
CHUNK_TOKENS = {"cpu": 2048, "cuda": 65_536}
TOKENIZER_BATCH = 8192
# The tokenizer reads all of a text before it cuts it. No real text has a token this rarely.
CHARACTERS_PER_TOKEN = 200


@dataclass(frozen=True)
class Tokens:
    ids: np.ndarray  # [tokens]
    lengths: np.ndarray  # [texts], the opening and closing special tokens included

    @classmethod
    def from_texts(cls, texts: Sequence[str], tokenizer: Any, max_tokens: int) -> "Tokens":
        # The Rust tokenizer itself: its wrapper more than doubles the time, which a GPU waits for.
        backend = tokenizer.backend_tokenizer
        backend.no_padding()
        backend.enable_truncation(max_tokens)
        backend.encode_special_tokens = True  # "[MASK]" in a title is text.
        ids, lengths, longest = [], [], CHARACTERS_PER_TOKEN * max_tokens
        for start in range(0, len(texts), TOKENIZER_BATCH):
            batch = [text[:longest] for text in texts[start : start + TOKENIZER_BATCH]]
            rows = [encoding.ids for encoding in backend.encode_batch_fast(batch)]
            ids.append(np.fromiter(chain.from_iterable(rows), np.int32))
            lengths.append(np.fromiter(map(len, rows), np.int64))
        return cls(np.concatenate(ids), np.concatenate(lengths))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def locate(self, texts: np.ndarray) -> np.ndarray:
        """Where the tokens of these texts are, one text after the other."""
        return runs(self.starts[texts], self.lengths[texts])

    def take(self, texts: np.ndarray) -> "Tokens":
        return Tokens(self.ids[self.locate(texts)], self.lengths[texts])


def distinct_texts(texts: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Each text once, and every text's place in that list.

    Users and many products repeat a text. Reading it once also makes its copies tie exactly.
    """
    number: dict[str, int] = {}
    places = np.array([number.setdefault(text, len(number)) for text in texts])
    return list(number), places


def chunks_by_length(lengths: np.ndarray, device: torch.device) -> list[np.ndarray]:
    """Indices into `lengths`, in groups of like length that each fill every process's pass."""
    if not len(lengths):
        return []
    order = np.argsort(lengths, kind="stable")
    chunk = (np.cumsum(lengths[order]) - 1) // (CHUNK_TOKENS[device.type] * processes.count())
    return np.split(order, np.flatnonzero(np.diff(chunk)) + 1)


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Starts [7, 1] and lengths [2, 3] give [7, 8, 1, 2, 3]."""
    return np.repeat(starts, lengths) + positions(lengths)


def positions(lengths: np.ndarray) -> np.ndarray:
    """Each token's place in its own text: lengths [2, 3] give [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
