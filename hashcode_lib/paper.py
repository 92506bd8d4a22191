"""What the HASH-CODE paper compares, and what it published."""

from hashcode_lib.methods import GraphFormers, HashCode
from hashcode_lib.settings import BackboneSettings
from overtone.tables import Published

METHOD = HashCode
TASK = "link"

# Table 2 of Zhang et al. (2024). Its Figure 6, the ablation, prints no numbers.
PUBLISHED: dict[str, Published] = {
    "dblp": {
        "HASH-CODE": {"P@1": 0.7446, "MRR": 0.8428, "NDCG": 0.8823},
        "GraphFormers": {"P@1": 0.7267, "MRR": 0.8133, "NDCG": 0.8565},
    }
}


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


def notes(dataset: str, method: HashCode) -> list[str]:
    """What a reader needs to know beside an ablation of `method` on `dataset`."""
    layers = "all" if method.trained_layers is None else f"the top {method.trained_layers}"
    found = [
        f"Encoder: {method.encoder}. Layers trained: {layers}.",
        f"No-HFC raises alpha from {method.alpha:g} to 1. On a sphere that only changes how hard "
        "positives pull against negatives, so the row measures that balance.",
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
