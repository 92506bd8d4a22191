"""What the HASH-CODE paper compares, and what it published."""

from typing import Any

import pandas as pd

from hashcode_lib.methods import GraphFormers, HashCode
from hashcode_lib.settings import BackboneSettings
from overtone.experiment import Experiment
from overtone.tables import Published

NAME, KEY = "HASH-CODE", "hashcode"
METHOD = HashCode
TASK = "link"
READS_FEATURES = False
SWEEPS: dict[str, list[float]] = {
    "alpha": [0.1, 0.3, 0.5, 0.7, 1.0],
    "neighbours": [1, 3, 5, 10, 32],
}

# Table 2 of Zhang et al. (2024). Its Figure 6, the ablation, prints no numbers.
PUBLISHED: dict[str, Published] = {
    "dblp": {
        "HASH-CODE": {"P@1": 0.7446, "MRR": 0.8428, "NDCG": 0.8823},
        "GraphFormers": {"P@1": 0.7267, "MRR": 0.8133, "NDCG": 0.8565},
    }
}

GRAPHS: dict[str, dict[str, float]] = {}  # None of the paper's own graphs is a named data set.


def start(dataset: str, preset: str, settings: dict[str, Any]) -> HashCode:
    return HashCode.preset(preset, **settings)


def comparison(run: Experiment) -> pd.DataFrame:
    """HASH-CODE beside its backbone."""
    if run.trials is not None:
        raise ValueError("HASH-CODE has no default search. Call overtone.tune with a space.")
    variants = ablation(run.method)
    return run.compare(run.selected({name: variants[name] for name in (NAME, "GraphFormers")}))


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
        "GraphFormers": GraphFormers(**full.model_dump(include=set(BackboneSettings.model_fields))),
    }


def published(dataset: str) -> Published:
    return PUBLISHED.get(dataset, {})


def notes(run: Experiment) -> list[str]:
    """What a reader needs to know beside a table."""
    dataset, method = run.dataset, run.method
    layers = "all" if method.trained_layers is None else f"the top {method.trained_layers}"
    found = [
        f"Encoder: {method.encoder}. Layers trained: {layers}.",
        f"Alpha is {method.alpha:g}, and 1 gives the plain spectral loss (No-HFC). On a sphere "
        "alpha only changes how hard positives pull against negatives.",
        "Only the quick preset is tuned, on dblp's validation edges: the backbone with "
        "GraphFormers' loss and 18 final trials, then HASH-CODE's losses with 18 more. The "
        "variants are not tuned again.",
    ]
    if dataset in PUBLISHED:
        found.append(
            "Published scores come from a graph of 4.9 million papers and BERT-base, and cannot "
            "be compared with these. A short run on a small graph cannot refute the paper."
        )
    if dataset == "dblp" and "all-MiniLM" in method.encoder:
        found.append(
            "This encoder was pretrained on citation pairs of titles (S2ORC), which may overlap "
            "the test edges."
        )
    return found
