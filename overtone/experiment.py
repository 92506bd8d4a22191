"""One paper on one graph, as a notebook's parameters describe it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pandas as pd
from torch_geometric.data import Data

from overtone.comparison import compare
from overtone.errors import unknown_name
from overtone.method import Method
from overtone.tables import Published, Table, score_table

T = TypeVar("T")


class Paper(Protocol):
    """What the `paper` module of each paper library holds."""

    NAME: str
    KEY: str  # The value of a notebook's `method` parameter.
    METHOD: type[Method]
    TASK: str
    READS_FEATURES: bool
    GRAPHS: dict[str, dict[str, float]]  # Published statistics, by data set.
    SWEEPS: dict[str, list[float]]  # The values that `sensitivity` tries, by setting.

    def start(self, dataset: str, preset: str, settings: dict[str, Any]) -> Any: ...
    def ablation(self, full: Any) -> Mapping[str, Any]: ...
    def comparison(self, run: "Experiment") -> pd.DataFrame: ...
    def published(self, dataset: str) -> Published: ...
    def notes(self, run: "Experiment") -> list[str]: ...


@dataclass(frozen=True, eq=False)
class Experiment:
    paper: Paper
    dataset: str
    graph: Data
    preset: str
    settings: dict[str, Any]
    seeds: list[int]
    device: str
    folder: Path
    methods: list[str] | None = None  # The names to keep of a line-up. None keeps all.
    trials: int | None = None  # Search afresh with this many. None takes the kept settings.

    @property
    def method(self) -> Any:
        """The paper's method for this data set and preset, with the settings that were given."""
        return self.paper.start(self.dataset, self.preset, self.settings)

    def sweeps(self) -> dict[str, Any]:
        """The method, and then each of the paper's swept settings changed on its own."""
        return {self.paper.NAME: self.method} | {
            f"{setting}={value}": self.method.replace(**{setting: value})
            for setting, values in self.paper.SWEEPS.items()
            for value in values
        }

    def selected(self, line_up: Mapping[str, T]) -> dict[str, T]:
        names = {name.lower(): name for name in line_up}
        for name in self.methods or []:
            if name.lower() not in names:
                raise unknown_name("method", name, line_up)
        wanted = [name.lower() for name in self.methods or line_up]
        return {name: line_up[name] for key, name in names.items() if key in wanted}

    def compare(self, methods: Mapping[str, Any]) -> pd.DataFrame:
        task = self.paper.TASK
        return compare(methods, self.graph, task=task, seeds=self.seeds, device=self.device)

    def table(self, summary: pd.DataFrame) -> Table:
        published = self.paper.published(self.dataset)
        return score_table(summary, published=published, notes=self.paper.notes(self))
