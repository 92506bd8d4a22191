"""A method is an immutable, validated set of settings with `fit`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator
from torch import Tensor
from torch_geometric.data import Data

from overtone.code_hash import remember_code
from overtone.device import Precision
from overtone.errors import unknown_name

# The values to try for each setting.
Space = dict[str, list[Any]]


@dataclass(frozen=True)
class Training:
    """How a fit went. A model that offers one as `.training` has it reported by `compare`."""

    steps: int = 0
    still_improving: bool = False  # The cap ended it, and not a lack of progress.
    validation: float | None = None  # The score of the weights that were kept.
    history: list[dict[str, float]] = field(default_factory=list)  # One row per validation.
    interrupted: bool = False


@dataclass(frozen=True)
class Moment:
    """A fit in progress, as `fit(graph, watch=...)` reports it at every step."""

    step: int  # Updates so far.
    cap: int
    epoch: float
    losses: dict[str, float]  # Unweighted.
    # The embeddings [all nodes, dim] at the present weights. Only the given rows need be filled.
    embed: Callable[[np.ndarray], Tensor]


Watch = Callable[[Moment], None]


class Interrupted(KeyboardInterrupt):
    """An interrupted fit. It still stops a script or a sweep, and holds the best model so far."""

    def __init__(self, model: Any) -> None:
        super().__init__(
            f"Interrupted after {model.training.steps} steps. The best model so far is this "
            "exception's `.model`, which in a notebook is `sys.last_value.model`."
        )
        self.model = model


class Method(BaseModel):
    """The base of every built-in method. Subclasses declare settings as fields and add `fit`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_default=True)

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    # True where the seed changes nothing, so that one run serves every seed.
    deterministic: ClassVar[bool] = False
    # True where `fit` reads training labels, and `embed` gives one score per class.
    supervised: ClassVar[bool] = False
    # What `tune` tries, unless it is told otherwise.
    space: ClassVar[Space] = {}

    precision: Precision = "auto"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        remember_code(cls)

    @model_validator(mode="before")
    @classmethod
    def _known_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        for name in settings:
            if name not in cls.model_fields:
                raise unknown_name(f"{cls.__name__} setting", name, cls.model_fields)
        return settings

    @classmethod
    def preset(cls, name: str, **settings: Any) -> Self:
        """The method at a preset's settings, with any of them overridden."""
        return cls(**(cls.preset_settings(name) | settings))

    @classmethod
    def preset_settings(cls, name: str) -> dict[str, Any]:
        if name not in cls.presets:
            raise unknown_name("preset", name, cls.presets)
        return cls.presets[name]

    def replace(self, **settings: Any) -> Self:
        """A copy with some settings changed."""
        return type(self)(**(self.model_dump() | settings))

    def floors(self) -> dict[str, "Method"]:
        """Methods without training that this one has to beat, by name."""
        return {}

    def space_for(self, graph: Data) -> Space:
        """`space`, less any values that cannot work on `graph`."""
        return self.space

    def provenance(self, graph: Data) -> dict[str, str]:
        """What else than settings and code decides a result on `graph`, such as an encoder."""
        return {}

    def __repr__(self) -> str:
        changed = self.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"

    __str__ = __repr__
