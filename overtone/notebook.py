"""A notebook's parameters: checked, read as their types, and turned into an output folder."""

import ast
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from overtone.comparison import seed_list
from overtone.device import Hardware
from overtone.errors import unknown_name
from overtone.method import Method
from overtone.progress import say
from overtone.workspace import home

COMMON = ("dataset", "preset", "seeds", "device", "output_dir")
# The first line of the cell that papermill injects. A notebook's own continues after it.
HEADING = "# Parameters"

M = TypeVar("M", bound=Method)


@dataclass(frozen=True)
class Experiment(Generic[M]):
    dataset: str
    preset: str
    seeds: list[int]
    device: str
    method: M  # The preset, with the settings that were given.
    folder: Path


def experiment(name: str, method_class: type[M], namespace: Mapping[str, Any]) -> Experiment[M]:
    """Read the parameters of notebook `name` from its `globals()`.

    They are the names assigned in its parameters cell and by papermill: the common ones, and any
    setting of `method_class`. Any other name is an error.
    """
    given = {key: namespace[key] for key in _assigned_names(namespace["In"])}
    return read_parameters(name, method_class, given)


def read_parameters(name: str, method_class: type[M], given: Mapping[str, Any]) -> Experiment[M]:
    valid = [*COMMON, *method_class.model_fields]
    for key in given:
        if key not in valid:
            raise unknown_name("parameter", key, valid)
    dataset, preset, device = (str(given[key]) for key in ("dataset", "preset", "device"))
    seeds = seed_list(_decoded(given["seeds"]))
    settings = {key: _decoded(value) for key, value in given.items() if key not in COMMON}
    method = method_class.preset(preset, **settings)
    say(f"{name} on {dataset}, preset {preset}, on {Hardware.choose(device, method.precision)}")

    plain = method_class.preset(preset)
    overrides = {key: value for key, value in method if value != getattr(plain, key)}
    if seeds != [0]:
        overrides["seeds"] = "+".join(map(str, seeds))
    if device != "auto":
        overrides["device"] = device
    parts = [name, dataset, preset, *(f"{k}={v}" for k, v in sorted(overrides.items()))]
    output_dir = home() / Path(str(given["output_dir"])).expanduser()
    return Experiment(dataset, preset, seeds, device, method, output_dir / _file_name(parts))


def _assigned_names(history: list[str]) -> set[str]:
    """Names set by the latest run of the parameters cell, and by papermill's cell after it.

    The history is read because later cells add globals of their own, which are no parameters.
    """
    names: set[str] = set()
    for cell in reversed(history):
        if cell.startswith(HEADING):
            assigned = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
            names |= {node.id for node in assigned if isinstance(node.ctx, ast.Store)}
            if cell.splitlines()[0] != HEADING:
                return names
    raise ValueError(f"Run the cell that starts with '{HEADING}:' first.")


def _decoded(value: Any) -> Any:
    """papermill passes `[0,1]`, `false` and `null` as strings."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError:
        return value


def _file_name(parts: list[str]) -> str:
    wanted = "-".join(parts)
    safe = re.sub(r"[^\w.=+-]", "_", wanted)[:120]
    # A changed name keeps a hash of the original, so that two runs never share a folder.
    return safe if safe == wanted else f"{safe}-{hashlib.sha256(wanted.encode()).hexdigest()[:8]}"
