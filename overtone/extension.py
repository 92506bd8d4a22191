"""Our extension of a paper's method, in that paper's place in any notebook."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from overtone.method import Method


@dataclass(frozen=True)
class Plus:
    """What a paper's module says of its extension."""

    method: type[Method]
    ablations: Mapping[str, Mapping[str, Any]]  # The settings that each variant changes.
    sweeps: dict[str, list[float]]
    developed_on: str

    @property
    def name(self) -> str:
        return self.method.__name__

    @property
    def note(self) -> str:
        return (
            f"{self.name} is Overtone's extension, and is not in the paper. It has one setting for "
            f"all graphs, developed without test data on {self.developed_on}."
        )


class Extended:
    """A `Paper` whose method is its `PLUS`. The tasks, graphs and baselines stay the paper's."""

    def __init__(self, paper: Any) -> None:
        self._paper, plus = paper, paper.PLUS
        self.NAME, self.KEY = plus.name, plus.name.lower()
        self.METHOD, self.SWEEPS = plus.method, plus.sweeps

    def __getattr__(self, name: str) -> Any:
        return getattr(self._paper, name)

    def start(self, dataset: str, preset: str, settings: dict[str, Any]) -> Method:
        return self.METHOD.preset(preset, **settings)

    def ablation(self, full: Method) -> dict[str, Method]:
        variants = {name: full.replace(**changed) for name, changed in self.PLUS.ablations.items()}
        return {self.NAME: full} | variants

    def swept(self, full: Method) -> dict[str, Method]:
        return {self.NAME: full}
