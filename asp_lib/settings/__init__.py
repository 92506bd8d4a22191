"""The settings that are kept for the named data sets: the authors', and what a search found."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overtone.errors import unknown_name

FOLDER = Path(__file__).parent
RELEASED = tomllib.loads((FOLDER / "released.toml").read_text(encoding="utf-8"))
RELEASED["cornell-2020"] = RELEASED["cornell"]

Settings = dict[str, Any]


@dataclass(frozen=True)
class Kept:
    best: Settings
    chosen: list[Settings]  # One per split, or one for all.
    trials: int


def released_settings(method: type, dataset: str) -> Settings:
    if dataset not in RELEASED:
        raise unknown_name("data set with kept settings", dataset, RELEASED)
    return dict(_nearest(method, RELEASED[dataset]) or {})


def kept_settings(method: type, dataset: str) -> Kept:
    """What the search on `dataset` found. Where there was none, the authors' settings."""
    released, path = released_settings(method, dataset), FOLDER / f"{dataset}.json"
    searches = json.loads(path.read_bytes()) if path.is_file() else {}
    if not (search := _nearest(method, searches)):
        return Kept(released, [released], 1)
    tried = [released | settings for settings in search["trials"]]
    return Kept(tried[search["best"]], [tried[trial] for trial in search["chosen"]], len(tried))


def _nearest(method: type, by_class: dict[str, Any]) -> Any:
    return next((by_class[c.__name__] for c in method.__mro__ if c.__name__ in by_class), None)
