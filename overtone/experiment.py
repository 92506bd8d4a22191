"""One paper on one graph, as a notebook's parameters describe it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pandas as pd
from torch import Tensor
from torch_geometric.data import Data

from overtone.comparison import compare
from overtone.errors import unknown_name
from overtone.evaluation.links import CANDIDATES
from overtone.evaluation.tasks.attempt import finite_output, label_free
from overtone.extension import Plus
from overtone.floors import FrozenText
from overtone.graph import checked_features, distinct_edges, with_edges
from overtone.jobs import pool
from overtone.method import Method
from overtone.per_split import PerSplit
from overtone.runs import Given, Runner
from overtone.tables import Published, Table, score_table
from overtone.text.encoder import TextMethod

T = TypeVar("T")


class Paper(Protocol):
    """What the `paper` module of each paper library holds."""

    NAME: str
    KEY: str  # The value of a notebook's `method` parameter.
    METHOD: type[Method]
    METHODS: dict[str, Any]  # It and its baselines, by name.
    TASK: str  # Of its main tables.
    READS_FEATURES: bool
    GRAPHS: dict[str, dict[str, float]]  # Published statistics, by data set.
    VARIANTS: dict[str, str]  # Rows of `comparison` that are the method itself.
    SWEEPS: dict[str, list[float]]  # What `sensitivity` tries: settings, and `train_share`.
    PLUS: Plus

    def start(self, dataset: str, preset: str, settings: dict[str, Any]) -> Any: ...
    def ablation(self, full: Any) -> Mapping[str, Any]: ...
    def swept(self, full: Any) -> Mapping[str, Any]: ...
    def tasks(self, graph: Data) -> list[str]: ...
    def entries(self, run: "Experiment") -> dict[str, Any]: ...
    def comparison(self, run: "Experiment") -> pd.DataFrame: ...
    def published(self, dataset: str, task: str) -> Published: ...
    def notes(self, run: "Experiment") -> list[str]: ...


@dataclass(frozen=True)
class Measurement:
    """A method's costs on generated data, as a notebook's parameters describe them."""

    method: Any
    sizes: Any
    preset: str
    device: str
    folder: Path
    started: float = field(default_factory=time.time)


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
    task: str
    is_line_up: bool = False
    methods: list[str] | None = None  # The names to keep of a line-up. None keeps all.
    trials: int | None = None  # Search afresh with this many. None takes the kept settings.
    options: Any = None  # The notebook's own parameters.
    candidates: int | str = CANDIDATES
    one_seed: Sequence[str] = ()
    workers: int = 1
    # For the record: when it began, and the methods that it handed out or compared.
    started: float = field(default_factory=time.time)
    used: dict[tuple[str, str], Any] = field(default_factory=dict)

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.device, store=True)

    @property
    def method(self) -> Any:
        """The paper's method for this data set and preset, with the settings that were given."""
        return self.paper.start(self.dataset, self.preset, self.settings)

    @property
    def label(self) -> str:
        return self.dataset if self.task == self.paper.TASK else f"{self.dataset}-{self.task}"

    def line_up(self, names: Sequence[str], *, tuned: bool = True) -> dict[str, Any]:
        """The paper's methods of these names, at the data set's kept settings or at defaults."""
        dataset = self.dataset if tuned else ""
        found = self.paper.entries(replace(self, dataset=dataset, methods=list(names)))
        order = [name.lower() for name in names or found]
        return dict(sorted(found.items(), key=lambda entry: order.index(entry[0].lower())))

    def single(self, names: Sequence[str] = ()) -> dict[str, Any]:
        """The same with one setting for the whole graph. By default, the paper's own method.

        Where each split has its own, the defaults serve: any split's choice has seen the others'
        test nodes.
        """
        names = names or [self.paper.NAME]
        defaults = self.line_up(names, tuned=False)
        chosen = {
            name: defaults[name] if isinstance(method, PerSplit) else method
            for name, method in self.line_up(names).items()
        }
        self._use(chosen)
        return chosen

    def _use(self, methods: Mapping[str, Any]) -> None:
        self.used.update({(name, repr(method)): method for name, method in methods.items()})

    def embeddings(self, names: Sequence[str] = ()) -> dict[str, Tensor]:
        """Each method's embeddings of the whole graph at the first seed, then their input."""
        found = {name: self._embed(method) for name, method in self.single(names).items()}
        return found | {"Frozen text" if self._reads_text else "Raw features": self.features()}

    def features(self) -> Tensor:
        """The graph's own features, or its text through the frozen encoder."""
        if not self._reads_text:
            return checked_features(self.graph)
        (method,) = self.single().values()
        return self._embed(FrozenText(**method.model_dump(include=set(TextMethod.model_fields))))

    @property
    def _reads_text(self) -> bool:
        return "x" not in self.graph or ("text" in self.graph and not self.paper.READS_FEATURES)

    def _embed(self, method: Any) -> Tensor:
        given = Given(with_edges(self.graph, distinct_edges(self.graph)))
        seed = 0 if method.deterministic else self.seeds[0]
        return finite_output(self.runner.run(label_free(method), given, seed))

    def sensitivity(self) -> pd.DataFrame:
        """The paper's swept methods as they are, and then with one thing changed at a time.

        Those rows are named "series, setting=value". `series` and `point` hold the two parts.
        """
        base, sweeps = self.paper.swept(self.method), dict(self.paper.SWEEPS)
        shares = sweeps.pop("train_share", [])
        changed = {
            f"{name}, {setting}={value}": method.replace(**{setting: value})
            for setting, values in sweeps.items()
            for value in values
            for name, method in base.items()
            if isinstance(method, PerSplit) or setting in type(method).model_fields
        }
        frames = [self.compare({**base, **changed})]
        for share in shares:
            rows = self.compare(base, train_share=share)
            frames.append(rows.assign(method=rows["method"] + f", train_share={share}"))
        results = pd.concat(frames, ignore_index=True)
        return results.join(results["method"].str.extract(r"(?P<series>.+), (?P<point>\w+=.+)"))

    def selected(self, line_up: Mapping[str, T]) -> dict[str, T]:
        names = {name.lower(): name for name in line_up}
        for name in self.methods or []:
            if name.lower() not in names:
                raise unknown_name("method", name, line_up)
        wanted = [name.lower() for name in self.methods or line_up]
        return {name: line_up[name] for key, name in names.items() if key in wanted}

    def compare(self, methods: Mapping[str, Any], *, train_share: float = 1.0) -> pd.DataFrame:
        options: dict[str, Any] = {"task": self.task, "seeds": self.seeds, "device": self.device}
        options |= {"candidates": self.candidates, "one_seed": methods.keys() & self.one_seed}
        self._use(methods)
        with pool(self.workers) as executor:
            return compare(
                methods, self.graph, train_share=train_share, executor=executor, **options
            )

    def table(self, summary: pd.DataFrame) -> Table:
        published = self.paper.published(self.dataset, self.task)
        return score_table(summary, published=published, notes=self.paper.notes(self))
