"""A notebook's tidy results, with all that a reader needs to trust or repeat them."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from overtone.device import Hardware
from overtone.experiment import Experiment, Measurement
from overtone.graph import count_nodes, fingerprint
from overtone.notebook import file_name
from overtone.per_split import PerSplit
from overtone.workspace import CHECKOUT, atomic, write_text

FORMAT_VERSION = 1
LIBRARIES = ("overtone-graph", "torch", "torch-geometric", "transformers")
CODE = ("overtone", "hashcode_lib", "asp_lib", "notebooks")


@dataclass(frozen=True)
class Record:
    """`facts` is the JSON file that `record` wrote. Its CSV files lie beside it."""

    path: Path
    facts: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Record":
        facts = json.loads(path.read_bytes())
        if facts["format"] > FORMAT_VERSION:
            raise ValueError(f"{path} is from a newer Overtone. Upgrade to read it.")
        return cls(path, facts)

    @property
    def dataset(self) -> str:
        return self.facts["dataset"]

    @property
    def notes(self) -> list[str]:
        return self.facts["notes"]

    def frame(self, part: str) -> pd.DataFrame:
        return pd.read_csv(self.path.parent / self.facts["files"][part], dtype={"label": str})

    def frames(self) -> dict[str, pd.DataFrame]:
        return {part: self.frame(part) for part in self.facts["files"]}

    def copy_to(self, folder: Path) -> None:
        """The record goes first and comes last, so it never stands beside another run's files."""
        (folder / "run.json").unlink(missing_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        for name in self.facts["files"].values():
            shutil.copyfile(self.path.parent / name, folder / name)
        with atomic(folder / "run.json") as partial:
            shutil.copyfile(self.path, partial)


def record(run: Experiment | Measurement, *parts: str, notes: Sequence[str] = ()) -> Path:
    """Write run.json beside the CSV files named `parts`, less any that this run has none of.

    In a line-up each data set and task has its own, and "table" is that one's table.
    """
    now = datetime.now(UTC)
    suffix = [run.label] if isinstance(run, Experiment) and run.is_line_up else []
    files = {part: f"{file_name(part, *suffix) if part == 'table' else part}.csv" for part in parts}
    if isinstance(run, Experiment):
        used = [(name, method) for (name, _), method in run.used.items()]
        precision = run.settings.get("precision", "auto")
    else:
        used, precision = [(type(run.method).__name__, run.method)], run.method.precision
    facts: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "run": run.folder.name,
        "preset": run.preset,
        "files": {part: name for part, name in files.items() if (run.folder / name).is_file()},
        "finished": now.isoformat(timespec="seconds"),
        "seconds": round(now.timestamp() - run.started),
        "hardware": str(Hardware.choose(run.device, precision)),
        "commit": _commit(),
        "libraries": {name: version(name) for name in LIBRARIES},
    }
    if isinstance(run, Experiment):
        facts |= {"dataset": run.dataset, "nodes": count_nodes(run.graph), "task": run.task}
        facts |= {"data": fingerprint(run.graph, None), "seeds": run.seeds}
        facts["hardware"] += f", shared by {run.workers} workers" * (run.workers > 1)
        facts["not rivals"] = [*run.paper.VARIANTS, run.paper.PLUS.name]
    facts["notes"] = list(notes)
    facts["methods"] = [{"name": name} | _settings(method) for name, method in used]
    path = run.folder / f"{file_name('run', *suffix)}.json"
    return write_text(path, json.dumps(facts, indent=1) + "\n")


def _settings(method: Any) -> dict[str, Any]:
    """A setting that differs between the splits has a list, with a value for each."""
    methods = method.methods if isinstance(method, PerSplit) else [method]
    dumps = [each.model_dump(mode="json") for each in methods if hasattr(each, "model_dump")]
    columns = {name: [dump[name] for dump in dumps] for name in (dumps or [{}])[0]}
    settings = {k: v[0] if v.count(v[0]) == len(v) else v for k, v in columns.items()}
    return {"class": type(methods[0]).__name__, "settings": settings}


def _commit() -> str | None:
    """With a + if the code differs from it. An installed package has only its version."""
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        return None

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(CHECKOUT), *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    edited = git("status", "--porcelain", "--", *CODE)
    return git("rev-parse", "--short", "HEAD") + "+" * bool(edited) or None
