"""What the HASH-CODE paper compares, and what it published."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data

import hashcode_lib as lib
from hashcode_lib.baselines.cascades import FrozenCascadeMethod
from hashcode_lib.method import LinkMethod
from hashcode_lib.methods import GraphFormers, HashCode
from hashcode_lib.plus.method import HashCodePlus
from hashcode_lib.settings import BackboneSettings
from overtone.evaluation.labels import MASKS
from overtone.experiment import Experiment
from overtone.extension import Plus
from overtone.graph import user_mask
from overtone.tables import Published
from overtone.tuning import tune

NAME, KEY = "HASH-CODE", "hashcode"
METHOD = HashCode
TASK = "link"
READS_FEATURES = False
SWEEPS: dict[str, list[float]] = {
    "train_share": [0.2, 0.4, 0.6, 0.8, 1.0],
    "neighbours": [1, 3, 5, 10, 32],
    "alpha": [0.1, 0.3, 0.5, 0.7, 1.0],
}

METHODS: dict[str, type[LinkMethod]] = {
    "HASH-CODE": HashCode,
    "GraphFormers": GraphFormers,
    "Heterformer": lib.Heterformer,
    "AdsGNN": lib.AdsGNN,
    "TextGNN": lib.TextGNN,
    "BERT+GAT": lib.BERTGAT,
    "BERT+MaxSAGE": lib.BERTMaxSAGE,
    "BERT+MeanSAGE": lib.BERTMeanSAGE,
    "Twin-BERT": lib.TwinBERT,
    "BERT": lib.BERT,
    "GAT": lib.GAT,
    "MeanSAGE": lib.MeanSAGE,
}
VARIANTS: dict[str, str] = {}
PLUS = Plus(
    HashCodePlus,
    ablations={
        "One hop": {"text_hops": 1, "structure_hops": 1},
        "No structure": {"structure_dim": 0},
        "No gate": {"graph_learning_rate": 0},
        "No linear map": {"learning_rate": 0},
        "Unit norm": {"learned_norm": False},
        "Targets not hidden": {"hide_targets": False},
        "64 edges a step": {"batch_size": 64},
    },
    sweeps={"train_share": SWEEPS["train_share"], "text_hops": [0, 1, 2, 3, 4]},
    developed_on="dblp and beauty",
)

_PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))
GRAPHS: dict[str, dict[str, float]] = _PUBLISHED["graphs"]
STAND_INS = {
    "dblp": "4.9 million papers",
    "wiki": "4.8 million entities",
    "beauty-items": "its Product graph of 19 million nodes, which is not public",
}


def start(dataset: str, preset: str, settings: dict[str, Any], method: type[Any] = HashCode) -> Any:
    """`method` at a preset, with those of the settings given for HASH-CODE that it shares."""
    longer = {"max_tokens": 64} if (dataset, preset) == ("wiki", "paper") else {}  # Section 5.1.3.
    return method.preset(preset, **longer | _shared(method, settings))


def line_up(preset: str = "quick", *, dataset: str = "", **settings: Any) -> dict[str, LinkMethod]:
    """Table 2's twelve methods by name, for `overtone.compare`."""
    return {name: start(dataset, preset, settings, method) for name, method in METHODS.items()}


def entries(run: Experiment) -> dict[str, Any]:
    """A search uses validation edges, whatever the task."""
    kinds = run.selected({NAME: HashCode, PLUS.name: HashCodePlus} | METHODS)
    methods = {name: start(run.dataset, run.preset, run.settings, k) for name, k in kinds.items()}
    if run.trials is not None:
        methods = {name: _searched(method, run, run.trials) for name, method in methods.items()}
    return methods


def comparison(run: Experiment) -> pd.DataFrame:
    """Table 2 or Table 4."""
    return run.compare(entries(run))


def ablation(full: HashCode) -> dict[str, GraphFormers]:
    """Figure 6's variants of `full`, then two that test our reading of the objective."""
    return {
        "HASH-CODE": full,
        "No-TT": full.replace(tc_weight=0),
        "No-TN": full.replace(tnc_weight=0),
        "No-NN": full.replace(nc_weight=0),
        "No-NS": full.replace(nsc_weight=0),
        "No-SS": full.replace(sc_weight=0),
        "No-HFC": full.replace(alpha=1),
        "Eq. 8 alone": full.replace(link_weight=0),
        "InfoNCE": full.replace(contrast="infonce"),
        "GraphFormers": _backbone(full),
    }


def swept(full: HashCode) -> dict[str, GraphFormers]:
    """The two methods of Figures 7 and 9, and of Table 3."""
    return {NAME: full, "GraphFormers": _backbone(full)}


def tasks(graph: Data) -> list[str]:
    """Table 4 needs labels, and at most one split of them."""
    splits = [torch.as_tensor(graph[mask]).shape[1:].numel() for mask in MASKS if mask in graph]
    classifies = "y" in graph and max(splits, default=1) == 1
    return [TASK, "transductive", "inductive"] if classifies else [TASK]


def published(dataset: str, task: str) -> Published:
    return _PUBLISHED[task].get(dataset, {})


def published_costs() -> pd.DataFrame:
    """Table 3, in the columns of `efficiency`."""
    table = dict(_PUBLISHED["efficiency"])
    common = {"neighbours": table.pop("neighbours"), "work": "published, RTX 3090"}
    return pd.concat(pd.DataFrame(common | row | {"method": name}) for name, row in table.items())


def notes(run: Experiment) -> list[str]:
    """What a reader needs to know beside a table."""
    dataset, method = run.dataset, run.method
    rows = run.selected(METHODS | {PLUS.name: HashCodePlus}) if run.is_line_up else {}
    found = [f"Encoder: {method.encoder}."]
    if isinstance(method, HashCode):
        layers = "all" if method.trained_layers is None else f"the top {method.trained_layers}"
        found = [f"{found[0]} Layers trained: {layers}.", _trials_note(run, rows or swept(method))]
    if isinstance(method, HashCodePlus) or PLUS.name in rows:
        found.append(f"{PLUS.note} It trains no layer of the encoder.")
    if isinstance(method, HashCode) and not run.is_line_up:
        found.append(
            f"Alpha is {method.alpha:g}, and 1 gives the plain spectral loss (No-HFC). On a sphere "
            "alpha only changes how hard positives pull against negatives. Variants are not tuned."
        )
    if dataset in STAND_INS:
        found.append(
            f"Published scores beside {dataset} come from BERT-base on {STAND_INS[dataset]}, and "
            "cannot be compared with these. A short run on a small graph cannot refute the paper."
        )
    elif dataset in GRAPHS:
        found.append(
            f"{dataset} has the paper's purchases, but the paper splits them 95/2/3 and states "
            "neither its texts nor its candidates. Its NDCG is often below its MRR, which needs a "
            "cut-off. Published scores are only a guide."
        )
    if user_mask(run.graph).any():
        found.append("Users rank items. They have no text, and are known by their training items.")
    if run.task != TASK and dataset == "dblp":
        found.append("dblp has 4 classes, one a node. The paper's DBLP has 30, several a node.")
    if dataset == "dblp" and "all-MiniLM" in method.encoder:
        found.append(
            "This encoder was pretrained on citation pairs of titles (S2ORC), which may overlap "
            "dblp's test edges."
        )
    return found


def _shared(method: type[LinkMethod], settings: dict[str, Any]) -> dict[str, Any]:
    """The plain graph networks train no layer, and BERT's neighbours are only a user's text."""
    unshared = (
        HashCode.model_fields | HashCodePlus.model_fields
    ).keys() - method.model_fields.keys()
    unshared |= {"trained_layers"} if issubclass(method, FrozenCascadeMethod) else set()
    unshared |= {"neighbours"} if method is lib.BERT else set()
    return {name: value for name, value in settings.items() if name not in unshared}


def _backbone(full: HashCode) -> GraphFormers:
    return GraphFormers(**full.model_dump(include=set(BackboneSettings.model_fields)))


def _searched(method: Any, run: Experiment, trials: int) -> Any:
    """HASH-CODE starts from the backbone that GraphFormers' search finds."""
    if isinstance(method, HashCode):
        method = method.replace(**_searched(_backbone(method), run, trials).model_dump())
    space = {name: values for name, values in method.space.items() if name not in run.settings}
    if not space:
        return method
    return tune(method, run.graph, trials=trials, task=TASK, space=space, device=run.device).best


def _trials_note(run: Experiment, rows: Iterable[str]) -> str:
    if run.trials is not None:
        return (
            f"Every method had {run.trials} trials on validation edges at seed 0, or as many as "
            "its search space holds. HASH-CODE's start from the best of GraphFormers'."
        )
    if run.preset != "quick":
        return f"The {run.preset} preset is not tuned: every method had one trial."
    by_count = defaultdict(list)
    for name in (name for name in rows if name in METHODS):
        by_count[len(METHODS[name].trials())].append(name)
    counts = "; ".join(f"{count} for {', '.join(names)}" for count, names in by_count.items())
    if not counts:
        return "No method had a search."
    return (
        f"Trials, all on dblp's validation edges: {counts}. HASH-CODE's start from the best of "
        "GraphFormers', and each of those two had 18 earlier trials that set its search space."
    )
