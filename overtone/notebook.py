"""A notebook's parameters: checked, read as their types, and turned into experiments."""

import ast
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from torch_geometric.data import Data

from overtone.comparison import seed_list
from overtone.datasets import load
from overtone.device import Hardware
from overtone.errors import unknown_name
from overtone.evaluation.links import CANDIDATES, checked_candidates
from overtone.experiment import Experiment, Measurement, Paper
from overtone.extension import Extended
from overtone.options import Options, decoded, names
from overtone.progress import say
from overtone.workspace import find_folder, home

COMMON = ("dataset", "method", "preset", "seeds", "device", "output_dir", "candidates", "workers")
# Only in a notebook that sets several methods side by side.
LINE_UP = ("methods", "tasks", "trials", "one_seed")
# The first line of the cell that papermill injects. A notebook's own continues after it.
HEADING = "# Parameters"


def experiment(
    name: str,
    papers: Sequence[Paper],
    namespace: Mapping[str, Any],
    options: type[Options] | None = None,
    *,
    plus: bool = False,
) -> Experiment:
    """Read the parameters of notebook `name` from its `globals()`, and load its graph.

    They are the names assigned in its parameters cell and by papermill: the common ones, the
    fields of `options`, and any setting of the chosen paper's method. Any other name is an error.
    With `plus`, `method = "auto"` takes a paper's extension in place of its own method.
    """
    return read_parameters(name, papers, _given(namespace), options=options, plus=plus)[0]


def line_ups(name: str, papers: Sequence[Paper], namespace: Mapping[str, Any]) -> list[Experiment]:
    """The same for each data set and task, with the parameters in `LINE_UP` too."""
    return read_parameters(name, papers, _given(namespace), line_up=True)


def measurement(
    name: str, paper: Paper, namespace: Mapping[str, Any], sizes: type[Options]
) -> Measurement:
    """The same for a notebook without a data set. The fields of `sizes` are its own parameters."""
    given, own = _given(namespace), ("preset", "device", "output_dir", *sizes.model_fields)
    settings = {key: decoded(value) for key, value in given.items() if key not in own}
    _check_names(settings, own, [paper], "parameter")
    preset, device = str(given["preset"]), str(given["device"])
    plain, method = paper.METHOD.preset(preset), paper.METHOD.preset(preset, **settings)
    chosen = sizes(**{key: given[key] for key in sizes.model_fields})
    say(f"{name} of {paper.NAME}, preset {preset}, on {Hardware.choose(device, method.precision)}")

    overrides = {key: value for key, value in method if value != getattr(plain, key)}
    overrides |= chosen.changed()
    overrides |= {} if device == "auto" else {"device": device}
    return Measurement(method, chosen, preset, device, _folder(given, [name, preset], overrides))


def parameters(namespace: Mapping[str, Any], valid: Sequence[str]) -> dict[str, Any]:
    """The same for a notebook that runs no method."""
    _check_names(given := _given(namespace), valid, [], "parameter")
    return given


def read_parameters(
    name: str,
    papers: Sequence[Paper],
    given: Mapping[str, Any],
    *,
    line_up: bool = False,
    options: type[Options] | None = None,
    plus: bool = False,
) -> list[Experiment]:
    extended = [cast(Paper, Extended(paper)) for paper in papers]
    papers = [*extended, *papers] if plus else [*papers, *extended]
    fields = (options or Options).model_fields
    chosen = (options or Options)(**{key: given[key] for key in fields if key in given})
    given = {key: value for key, value in given.items() if key not in fields}
    own = (*COMMON, *(LINE_UP if line_up else ()), *fields)
    settings = {key: decoded(value) for key, value in given.items() if key not in own}
    _check_names(settings, own, papers, "parameter")
    preset, device, seeds = str(given["preset"]), str(given["device"]), decoded(given["seeds"])
    is_list = line_up and find_folder(str(given["dataset"])) is None
    datasets = names(given["dataset"]) if is_list else [str(given["dataset"])]
    methods, trials = names(given.get("methods", "all")), decoded(given.get("trials"))
    candidates = checked_candidates(decoded(given.get("candidates", CANDIDATES)))
    if type(workers := decoded(given.get("workers", 1))) is not int or workers < 1:
        raise ValueError(f"workers is a whole number from 1, not {workers!r}.")
    seeds, graphs = seed_list(seeds), {dataset: load(dataset) for dataset in datasets}

    natural = {_natural(papers, "text" not in graph).KEY for graph in graphs.values()}
    paper = _paper(papers, str(given.get("method", "auto")), natural)
    _check_names(settings, own, [paper], f"{paper.NAME} parameter")
    one_seed = _baselines(paper, names(given.get("one_seed", "")))
    changed = chosen.changed()
    settings |= {key: changed[key] for key in changed.keys() & paper.METHOD.model_fields.keys()}
    checked = paper.METHOD.preset(preset, **settings)
    settings = {key: getattr(checked, key) for key in settings}
    hardware = Hardware.choose(device, checked.precision)
    say(f"{name} of {paper.NAME} on {', '.join(graphs)}, preset {preset}, on {hardware}")

    tasks = names(given.get("tasks", "all")) if line_up else paper.tasks(graphs[datasets[0]])[:1]
    studies = _studies(paper, graphs, tasks)

    plain = [paper.start(dataset, preset, {}) for dataset in graphs]
    plain.append(paper.METHOD())  # So that a folder's name outlasts a new search of the preset.
    overrides = {k: v for k, v in settings.items() if any(m.replace(**{k: v}) != m for m in plain)}
    overrides = settings if line_up else overrides  # Baselines have defaults of their own.
    for key, value, is_default in [
        ("method", paper.KEY, natural == {paper.KEY}),
        ("seeds", "+".join(map(str, seeds)), seeds == [0]),
        ("device", device, device == "auto"),
        ("methods", "+".join(methods), methods == ["all"]),
        ("tasks", "+".join(tasks), tasks == ["all"] or not line_up),
        ("candidates", candidates, candidates == CANDIDATES),
        ("trials", trials, trials is None),
        ("one_seed", "+".join(one_seed), not one_seed),
    ]:
        overrides = overrides if is_default else overrides | {key: value}
    folder = _folder(given, [name, "+".join(graphs), preset], overrides | changed)
    wanted = None if methods == ["all"] else methods
    common = (preset, settings, seeds, device, folder)
    return [
        Experiment(
            paper,
            dataset,
            graphs[dataset],
            *common,
            task,
            line_up,
            wanted,
            trials,
            chosen,
            candidates,
            one_seed,
            workers,
        )
        for dataset, task in studies
    ]


def _studies(paper: Paper, graphs: Mapping[str, Data], tasks: list[str]) -> list[tuple[str, str]]:
    """Each data set with those of `tasks` that it allows."""
    possible = [(name, task) for name, graph in graphs.items() for task in paper.tasks(graph)]
    if tasks == ["all"]:
        return possible
    offered = {task for _, task in possible}
    if unknown := [task for task in tasks if task not in offered]:
        raise unknown_name(f"task for {paper.NAME} on {', '.join(graphs)}:", unknown[0], offered)
    return [(name, task) for name, task in possible if task in tasks]


def _baselines(paper: Paper, wanted: list[str]) -> list[str]:
    """These names as the paper spells them."""
    _, *baselines = paper.METHODS
    spelt = {name.lower(): name for name in baselines}
    for name in wanted:
        if name.lower() not in spelt:
            raise unknown_name("baseline", name, baselines)
    return [spelt[name.lower()] for name in wanted]


def _check_names(
    settings: Mapping[str, Any], own: Sequence[str], papers: Sequence[Paper], kind: str
) -> None:
    valid = {*own, *(field for paper in papers for field in paper.METHOD.model_fields)}
    for key in settings:
        if key not in valid:
            raise unknown_name(kind, key, valid)


def _natural(papers: Sequence[Paper], has_features: bool) -> Paper:
    return next((paper for paper in papers if has_features == paper.READS_FEATURES), papers[0])


def _paper(papers: Sequence[Paper], method: str, natural: set[str]) -> Paper:
    by_key, key = {paper.KEY: paper for paper in papers}, re.sub("[-_]", "", method.lower())
    if key == "auto" and len(natural) > 1:
        raise ValueError("These data sets mix text and features. Give `method`, or run them apart.")
    if key != "auto" and key not in by_key:
        raise unknown_name("method", method, [*by_key, "auto"])
    return by_key[min(natural) if key == "auto" else key]


def _given(namespace: Mapping[str, Any]) -> dict[str, Any]:
    return {key: namespace[key] for key in _assigned_names(namespace["In"])}


def _assigned_names(history: list[str]) -> set[str]:
    """Names set by the latest run of the parameters cell, and by papermill's cell after it.

    The history is read because later cells add globals of their own, which are no parameters.
    """
    found: set[str] = set()
    for cell in reversed(history):
        if cell.startswith(HEADING):
            assigned = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
            found |= {node.id for node in assigned if isinstance(node.ctx, ast.Store)}
            if cell.splitlines()[0] != HEADING:
                return found
    raise ValueError(f"Run the cell that starts with '{HEADING}:' first.")


def _folder(given: Mapping[str, Any], parts: list[str], overrides: Mapping[str, Any]) -> Path:
    name = file_name(*parts, *(f"{key}={value}" for key, value in sorted(overrides.items())))
    return home() / Path(str(given["output_dir"])).expanduser() / name


def file_name(*parts: str) -> str:
    wanted = "-".join(parts)
    safe = re.sub(r"[^\w.=+-]", "_", wanted)[:120]
    # A changed name keeps a hash of the original, so that two runs never share a folder.
    return safe if safe == wanted else f"{safe}-{hashlib.sha256(wanted.encode()).hexdigest()[:8]}"
