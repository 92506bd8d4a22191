"""A method whose settings were chosen within each split."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from overtone.method import Method


@dataclass(frozen=True)
class PerSplit:
    """One method for each of a graph's splits. `compare` scores each on its own split alone.

    Splits overlap, so a setting chosen on all their validation nodes has seen test nodes.
    """

    methods: tuple[Method, ...]

    def replace(self, **settings: Any) -> "Method | PerSplit":
        """A copy with some settings changed in every split."""
        return per_split(method.replace(**settings) for method in self.methods)

    def floors(self) -> dict[str, "Method | PerSplit"]:
        each = [method.floors() for method in self.methods]
        return {name: per_split(floors[name] for floors in each) for name in each[0]}

    def __repr__(self) -> str:
        return "\n".join(f"split {number}: {m!r}" for number, m in enumerate(self.methods))


def per_split(methods: Iterable[Method]) -> Method | PerSplit:
    """One method per split, or the method itself if they are all the same."""
    listed = tuple(methods)
    return listed[0] if len(set(listed)) == 1 else PerSplit(listed)


def each_split(method: Any, splits: int) -> tuple[Any, ...]:
    if not isinstance(method, PerSplit):
        return (method,) * splits
    if len(method.methods) != splits:
        raise ValueError(f"These settings are for {len(method.methods)} splits, not {splits}.")
    return method.methods
