"""What the tasks share: a method's runs at one seed, and the checks around them."""

import hashlib
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from overtone.per_split import each_split
from overtone.runs import Given
from overtone.store import Run


@dataclass(frozen=True, eq=False)
class Attempt:
    """A method's runs at one seed. No test data has touched it."""

    runs: list[Run]
    output: Tensor  # What the task scores: embeddings, the scores of pairs, or predictions.


def label_free(method: Any) -> Any:
    (method,) = each_split(method, 1)
    if getattr(method, "supervised", False):
        raise ValueError(f"{type(method).__name__} learns from labels. Use task='node'.")
    return method


def identity(given: Given, y: Tensor, masks: Tensor) -> str:
    content = given.fingerprint.encode() + y.numpy().tobytes() + masks.numpy().tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


def finite_output(run: Run) -> Tensor:
    if not run.output.isfinite().all():
        raise FloatingPointError(
            "The embeddings hold NaN or infinite values, so they cannot classify."
        )
    return run.output
