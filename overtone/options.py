"""The parameters that belong to one notebook, and how papermill's strings are read."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def decoded(value: Any) -> Any:
    """papermill passes `[0,1]`, `false` and `null` as strings."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError:
        return value


def names(value: Any) -> list[str]:
    """A list, or names with commas between them."""
    listed = value if isinstance(value, list | tuple) else str(value).strip("[] ").split(",")
    return [name for entry in listed if (name := str(entry).strip(" '\""))]


Names = Annotated[tuple[str, ...], BeforeValidator(names)]


class Options(BaseModel):
    """One that is also a setting of the method reaches it, unless it is left at its default."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _decode(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {key: decoded(value) for key, value in given.items()}

    def changed(self) -> dict[str, Any]:
        """Those that are not at their defaults, as a folder's name shows them."""
        return {
            key: "+".join(map(str, value)) if isinstance(value, tuple) else value
            for key, value in self.model_dump(exclude_defaults=True).items()
        }


class SpectralOptions(Options):
    alpha: Annotated[float, Field(gt=0, le=1)] | None = None


class HomophilyOptions(Options):
    methods: Names = ("ASP", "ASPPlus", "DGI", "GCN", "MLP")
    levels: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0, 0.25, 0.5, 0.75, 1), min_length=1
    )
    sweep_nodes: Annotated[int, Field(ge=50)] = 3200


class MethodOptions(Options):
    methods: Names = ()


class TrainingOptions(MethodOptions):
    processes: Annotated[int, Field(ge=1)] = 1
