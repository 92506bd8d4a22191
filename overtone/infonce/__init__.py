"""InfoNCE, for every method that needs it: in a batch, or over all the nodes of a graph."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import softplus

from overtone.infonce.exact import exact_sums
from overtone.infonce.linear import corrected_sums, linear_error, linear_sums
from overtone.progress import say
from overtone.transfer import upload

Form = Literal["auto", "exact", "linear"]
# The sums hold e^(1/τ), which must fit a float32.
Temperature = Annotated[float, Field(ge=0.02)]
# The names of two views: that of the anchors, and that of their rivals.
Pair = tuple[str, str]

TOLERANCE = 0.05
CHECK_EVERY, CHECKED_ROWS = 10, 64
# Below this, the linear form's error can outgrow the tolerance between two checks.
LOWEST_LINEAR_TEMPERATURE = 0.3
# The correction's noise grows with the error that it corrects.
CORRECTABLE, CORRECTING_ROWS, CORRECTED_FROM_NODES = 0.5, 256, 5000


class Stage(IntEnum):
    """The forms in the order that a run may pass through them. It never goes back."""

    LINEAR = 0
    CORRECTED = 1
    EXACT = 2


def info_nce(positive: Tensor, log_rivals: Tensor) -> Tensor:
    """−log( e^p / (e^p + R) ) for each positive logit p and log R."""
    return softplus(log_rivals - positive)


def weighted_info_nce(
    positive: Tensor, negative: Tensor, weights: Tensor, *, temperature: float
) -> Tensor:
    """mean_i −log( e^(p_i/τ) / (e^(p_i/τ) + Σ_k w_ik·e^(n_ik/τ)) ).

    positive [M] and negative [M, K] are similarities. A weight of 0 removes that negative.
    """
    # Finite, so that a row without negatives has a gradient of 0 and not NaN.
    log_weights = weights.to(negative.dtype).log().clamp(min=-1e9)
    log_rivals = (negative / temperature + log_weights).logsumexp(dim=1)
    return info_nce(positive / temperature, log_rivals).mean()


class RivalSums:
    """InfoNCE's denominators over a whole graph: R_ab(i) = Σ_{j≠i} e^(a_i·b_j/τ).

    "exact" takes O(N²·d) time and "linear" O(N·d²), both in O(N·d) memory. "auto" starts linear
    where that is faster, and keeps checking it against exact rows. If it strays, a large graph
    corrects it with such rows at every step, and a small one turns exact. Use one instance per run.
    """

    def __init__(self, temperature: float, form: Form = "auto") -> None:
        self.temperature, self.form = temperature, form
        self.stage = Stage.EXACT if form == "exact" else Stage.LINEAR
        self.error = 0.0  # That of the linear form, at the last check.
        self._calls = 0
        # Its own, so that the checks leave the training's random draws as they are.
        self._generator = torch.Generator().manual_seed(0)

    def __call__(
        self, views: Mapping[str, Tensor], pairs: Iterable[Pair], positives: Tensor
    ) -> dict[Pair, Tensor]:
        """R_ab [N] for each pair (a, b) of `views`, whose rows are unit vectors [N, d].

        `positives` are the cosines of the positive pairs. They set the scale of the check.
        """
        pairs = list(dict.fromkeys(pairs))
        some = next(iter(views.values()))
        kind = some.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else some.dtype
        with torch.autocast(kind, enabled=False):
            if self.form == "auto" and self.stage != Stage.EXACT:
                self.stage = max(self.stage, self._needed(views, pairs, positives))
            if self.stage == Stage.EXACT or len(some) == 1:
                return exact_sums(views, pairs, self.temperature, dtype)
            if self.stage == Stage.LINEAR:
                return linear_sums(views, pairs, self.temperature, dtype)
            rows = self._rows(some, CORRECTING_ROWS)
            return corrected_sums(views, pairs, self.temperature, dtype, rows)

    def state(self) -> dict[str, Any]:
        return {
            "stage": self.stage,
            "error": self.error,
            "calls": self._calls,
            "random": self._generator.get_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.stage, self.error, self._calls = Stage(state["stage"]), state["error"], state["calls"]
        self._generator.set_state(state["random"])

    def _needed(self, views: Mapping[str, Tensor], pairs: list[Pair], positives: Tensor) -> Stage:
        some = next(iter(views.values()))
        nodes, width = some.shape
        if nodes <= max(2 * width, 512) or self.temperature < LOWEST_LINEAR_TEMPERATURE:
            return Stage.EXACT
        self._calls += 1
        # Embeddings change fastest at the start.
        if self._calls in (1, 2, 4, 7) or self._calls % CHECK_EVERY == 0:
            rows = self._rows(some, CHECKED_ROWS)
            self.error = linear_error(views, pairs, self.temperature, rows, positives)
        if self.error <= TOLERANCE:
            return Stage.LINEAR
        can_correct = nodes >= CORRECTED_FROM_NODES and self.error <= CORRECTABLE
        needed = Stage.CORRECTED if can_correct else Stage.EXACT
        if needed > self.stage:
            say(
                f"At step {self._calls} the linear-time InfoNCE is {self.error:.0%} off, so the "
                f"{needed.name.lower()} form takes over."
            )
        return needed

    def _rows(self, view: Tensor, count: int) -> Tensor:
        return upload(torch.randperm(len(view), generator=self._generator)[:count], view.device)
