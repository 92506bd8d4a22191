"""The usual names of columns, and the keywords that name others."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from overtone.errors import unknown_name

# The first that a table has is taken.
USUAL = {
    "id": ("id", "node_id", "node", "paper_id", "item_id", "key", "name"),
    "text": ("text", "title", "abstract", "description", "content"),
    "label": ("label", "labels", "class", "category"),
    "node_type": ("node_type", "type"),
    "source": ("source", "src", "from", "source_id", "head", "u", "node1", "citing"),
    "target": ("target", "dst", "to", "target_id", "tail", "v", "node2", "cited", "destination"),
    "split": ("split",),
    "time": ("time", "timestamp", "date"),
}


def plain(name: object) -> str:
    """`Node ID`, `node_id` and `# nodeId` are one name."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


class Layout(BaseModel):
    """How two tables are read. For a column, None takes a usual name and False takes none."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str | None = None
    text: list[str] | Literal[False] | None = None
    """Several are joined."""
    label: str | Literal[False] | None = None
    node_type: str | Literal[False] | None = None
    features: list[str] | None = None
    """None takes every numeric column that has no other role."""
    ignore: list[str] = []
    source: str | None = None
    target: str | None = None
    split: str | Literal[False] | None = None
    time: str | Literal[False] | None = None

    classes: list[str] | None = None
    """The labels in the order of their numbers. None sorts those that occur."""
    missing: list[str] | None = None
    """The labels that mean "unknown", beside an empty cell."""
    label_separator: str | None = None
    """Between several labels in one cell."""
    decimal: Literal[".", ","] | None = None
    time_format: str | None = None
    encoding: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in given.keys() - cls.model_fields.keys():
            raise unknown_name("keyword", name, cls.model_fields)
        return given

    @field_validator("text", "features", "ignore", "missing", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    def names(self, role: str) -> list[str]:
        """Those that a column in this role may have."""
        given = getattr(self, role)
        if given is None:
            return [name for name in USUAL[role] if plain(name) not in map(plain, self.ignore)]
        return given if isinstance(given, list) else [given] if given else []
