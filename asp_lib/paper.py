"""What the ASP paper compares, and what it published."""

import tomllib
from pathlib import Path
from typing import Any

import pandas as pd
from torch_geometric.data import Data

import asp_lib
from asp_lib.asp import ASP
from asp_lib.method import NetworkMethod
from asp_lib.plus import ASPPlus
from asp_lib.settings import RELEASED, Kept, kept_settings, released_settings
from overtone.comparison import best_on_validation
from overtone.evaluation.labels import MASKS, has_classes
from overtone.experiment import Experiment
from overtone.extension import Plus
from overtone.method import Method
from overtone.per_split import PerSplit, per_split
from overtone.tables import Published
from overtone.text.encoder import TextMethod
from overtone.tuning import tune

NAME, KEY = "ASP", "asp"
METHOD = ASP
TASK = "node"
READS_FEATURES = True
SWEEPS: dict[str, list[float]] = {
    "k": [20, 30, 40, 50, 60, 70],
    "global_hops": [10, 15, 20, 25, 30],
}

METHODS: dict[str, type[NetworkMethod]] = {
    "ASP": ASP,
    "MLP": asp_lib.MLP,
    "GCN": asp_lib.GCN,
    "GAT": asp_lib.GAT,
    "SGC": asp_lib.SGC,
    "APPNP": asp_lib.APPNP,
    "Geom-GCN (approximation)": asp_lib.GeomGCN,
    "DGI": asp_lib.DGI,
    "GRACE": asp_lib.GRACE,
    "GRACE-MLP": asp_lib.GRACEMLP,
    "BGRL": asp_lib.BGRL,
    "RoSA": asp_lib.RoSA,
    "RoSA-MLP": asp_lib.RoSAMLP,
    "GraphACL": asp_lib.GraphACL,
    "PolyGCL": asp_lib.PolyGCL,
}
VARIANTS = {"ASP-cos": "cosine", "ASP-J": "jaccard"}
PLUS = Plus(
    ASPPlus,
    ablations={
        "No filter": {"gamma": 0},
        "Always low-pass": {"gamma": 0.9},
        "No hop bands": {"hop_weight": 0},
        "No identity band": {"identity_weight": 0},
        "No attribute view": {"attribute_weight": 0},
        "No size band": {"size_weight": 0},
        "No IDF": {"idf": False},
    },
    sweeps={"k": [5, 10, 15, 30, 70], "width": [32, 64, 128, 256, 512]},
    developed_on="Cora, Texas, Actor and the homophily sweep",
)
# Of the settings given for ASP, these reach its baselines too.
SHARED = {"epochs", *TextMethod.model_fields}

_PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
GRAPHS: dict[str, dict[str, float]] = _PUBLISHED["graphs"]


def start(
    dataset: str, preset: str, settings: dict[str, Any], method: type[NetworkMethod] = ASP
) -> Method | PerSplit:
    """Each split's kept settings, under those of the preset and then those given."""
    fixed = method.preset_settings(preset) | settings
    return per_split(method(**kept | fixed) for kept in _kept(method, dataset).chosen)


def entries(run: Experiment) -> dict[str, Any]:
    first: dict[str, type[NetworkMethod]] = {NAME: ASP, PLUS.name: ASPPlus}
    kinds = run.selected(first | METHODS)
    if run.task != TASK and run.methods is None:
        kinds = {name: method for name, method in kinds.items() if not method.supervised}
    return {name: _entry(method, run) for name, method in kinds.items()}


def comparison(run: Experiment) -> pd.DataFrame:
    """Tables 2 and 3. The row ASP is, in each split, the variant that validation prefers."""
    line_up = entries(run)
    has_variants = (
        "metric" not in run.settings and "jaccard" in ASP().space_for(run.graph)["metric"]
    )
    if NAME not in line_up or not has_variants or run.task != TASK:
        return run.compare(line_up)
    full = line_up.pop(NAME)
    variants = {name: full.replace(metric=metric) for name, metric in VARIANTS.items()}
    return best_on_validation(run.compare(variants | line_up), list(variants), NAME)


def ablation(full: Method | PerSplit) -> dict[str, Method | PerSplit]:
    """Table 4's variants of `full`, then ASP as the paper's text has it, with nothing dropped."""
    return {
        "ASP": full,
        "w/o AP": full.replace(attribute_weight=0),
        "w/o SP": full.replace(structure_weight=0),
        "w/o cross loss": full.replace(cross_weight=0),
        "w/o dropout and edge dropping": full.replace(dropout=0, edge_drop=0, knn_edge_drop=0),
    }


def swept(full: Method | PerSplit) -> dict[str, Method | PerSplit]:
    return {NAME: full}


def tasks(graph: Data) -> list[str]:
    """Without classes to tell apart, the embeddings rank links."""
    return [TASK if has_classes(graph) else "link"]


def published(dataset: str, task: str) -> Published:
    scores = _PUBLISHED["accuracy"].items()
    return {name: {"Accuracy": row[dataset] / 100} for name, row in scores if dataset in row}


def notes(run: Experiment) -> list[str]:
    """What a reader needs to know beside a table."""
    rows = run.selected(METHODS | {PLUS.name: ASPPlus}) if run.is_line_up else [run.paper.NAME]
    tuned = [name for name in rows if name in METHODS]
    found = [_trial_note(run, tuned)] if tuned else []
    if PLUS.name in rows:
        found.append(f"{PLUS.note} It gets no trials.")
    if "x" not in run.graph:
        found.append("Features are the frozen encoder's vectors of the text.")
    if NAME in rows and (batch := _batch(run)):
        found.append(
            f"ASP is our mini-batch variant, with {batch:,} nodes a step and no edge dropping."
        )
    if run.task != TASK:
        return found
    if not any(mask in run.graph for mask in MASKS):
        found.append(f"The nodes of {run.dataset} are split 60/20/20 at random.")
    elif run.graph.train_mask.ndim > 1:
        found.append(
            "The ten splits are Geom-GCN's (48/32/20), and edges are made undirected. ASP's "
            "released code scores split 0 alone, and the paper quotes most baselines from their "
            "own papers, so published figures are only a guide."
        )
    return found


def _batch(run: Experiment) -> int | None:
    method = ASP(batch_size=run.settings.get("batch_size", "auto"))
    return method.batch_for(run.graph.num_nodes)


def _trial_note(run: Experiment, names: list[str]) -> str:
    trials = {name: run.trials or _kept(METHODS[name], run.dataset).trials for name in names}
    if (most := max(trials.values())) == 1:
        return f"On {run.dataset} every method had one trial, at its starting settings."
    skipped = ", ".join(name for name in names if trials[name] == 1)
    return (
        f"On {run.dataset} every method {f'but {skipped} ' if skipped else ''}had {most} trials at "
        "seed 0, the first at its starting settings, and each split chose among them on its own "
        "validation nodes."
    )


def _kept(method: type[NetworkMethod], dataset: str) -> Kept:
    return kept_settings(method, dataset) if dataset in RELEASED else Kept({}, [{}], 1)


def _entry(method: type[NetworkMethod], run: Experiment) -> Method | PerSplit:
    given = {k: v for k, v in run.settings.items() if method is run.paper.METHOD or k in SHARED}
    if run.trials is None or method is ASPPlus:
        return start(run.dataset, run.preset, given, method)
    fixed = method.preset_settings(run.preset) | given
    released = released_settings(method, run.dataset) if run.dataset in RELEASED else {}
    first = method(**released | fixed)
    space = {k: values for k, values in first.space_for(run.graph).items() if k not in fixed}
    return tune(
        first, run.graph, trials=run.trials, task=run.task, space=space, device=run.device
    ).chosen
