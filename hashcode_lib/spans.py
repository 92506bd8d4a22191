"""Span masking for the token-level loss (section 4.2.1)."""

import numpy as np

from overtone.text.tokens import Tokens, positions


def mask_spans(
    tokens: Tokens, longest: int, mask_id: int, rng: np.random.Generator
) -> tuple[Tokens, np.ndarray]:
    """Mask one random n-gram x_{i:j} in each text. Returns x̂ and which tokens were masked.

    A span has 1 to `longest` tokens, at most half of the text rounded up, and no special token.
    An empty text gets none.
    """
    words = tokens.lengths - 2
    size = np.minimum(rng.integers(1, longest + 1, len(words)), (words + 1) // 2)
    first = 1 + rng.integers(words - size + 1)
    offset = positions(tokens.lengths) - np.repeat(first, tokens.lengths)
    in_span = (offset >= 0) & (offset < np.repeat(size, tokens.lengths))
    return Tokens(np.where(in_span, mask_id, tokens.ids), tokens.lengths), in_span
