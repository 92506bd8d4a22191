"""`write_graph`: any PyG graph as a folder that `read_graph` and the notebooks take."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from overtone.evaluation.labels import MASKS, is_multi_label, label_matrix, node_labels
from overtone.evaluation.splits import edge_values
from overtone.graph import checked_features, distinct_edges, node_ids, node_texts, user_mask
from overtone.tabular.read import KEYWORDS_FILE, tables_in
from overtone.workspace import atomic

PART_NAMES = np.array(["train", "validation", "test", ""])


def write_graph(graph: Data, folder: str | Path) -> Path:
    """Write nodes.parquet, edges.parquet and graph.json. It never replaces a graph that is there.

    Edges are written once each, and lose their direction and any weights.
    """
    folder, ids = Path(folder).expanduser(), np.array([*map(str, node_ids(graph))], object)
    nodes, keywords = _node_table(graph, ids)
    source, target = ids[distinct_edges(graph).numpy()]
    edges = pd.DataFrame({"source": source, "target": target})
    if "edge_split" in graph:
        edges["split"] = PART_NAMES[edge_values(graph, "edge_split")]
    elif "edge_time" in graph:
        edges["time"] = edge_values(graph, "edge_time").numpy()

    folder.mkdir(parents=True, exist_ok=True)
    for path in [
        *tables_in(folder, "nodes"),
        *tables_in(folder, "edges"),
        *folder.glob(KEYWORDS_FILE),
    ]:
        raise FileExistsError(f"{path} is already there. Choose another folder.")
    # The nodes land last, so that a folder that was left half written cannot be read.
    with (
        atomic(folder / "nodes.parquet") as first,
        atomic(folder / "edges.parquet") as second,
        atomic(folder / KEYWORDS_FILE) as third,
    ):
        nodes.to_parquet(first, index=False)
        edges.to_parquet(second, index=False)
        third.write_text(json.dumps(keywords, indent=1), encoding="utf-8")
    return folder


def _node_table(graph: Data, ids: np.ndarray) -> tuple[pd.DataFrame, dict[str, Any]]:
    nodes, keywords = pd.DataFrame({"id": ids}), {}
    if nodes["id"].str.strip().duplicated().any():
        raise ValueError("Two nodes have the same node_id. Make them distinct, or remove node_id.")
    if "text" in graph:
        nodes["text"] = node_texts(graph)
    if "node_type" in graph:
        is_user = user_mask(graph)
        nodes["node_type"] = (
            np.where(is_user, "user", "item") if is_user.any() else np.asarray(graph.node_type)
        )
    if "y" in graph:
        count = graph.y.shape[1] if is_multi_label(graph) else int(node_labels(graph).max()) + 1
        names = [str(name).strip() for name in graph.class_names] if "class_names" in graph else []
        is_usable = len({*names} - {""}) == len(names) >= count
        keywords["classes"] = names = names if is_usable else [*map(str, range(count))]
        if is_multi_label(graph):
            nodes["label"] = [
                [names[c] for c in row.nonzero()[:, 0]] for row in label_matrix(graph)
            ]
        else:
            nodes["label"] = np.array([*names, ""])[node_labels(graph).numpy()]
    if any(name in graph for name in MASKS):
        masks = [torch.as_tensor(graph[m] if m in graph else [False] * len(ids)) for m in MASKS]
        masks = [*torch.broadcast_tensors(*(m.cpu().bool().reshape(len(ids), -1) for m in masks))]
        if (torch.stack(masks).sum(dim=0) > 1).any():
            raise ValueError(f"A node is in two of {', '.join(MASKS)}. Put it in one.")
        parts = PART_NAMES[np.select([mask.numpy() for mask in masks], [0, 1, 2], -1)]
        for number, split in enumerate(parts.T):
            nodes["split" if parts.shape[1] == 1 else f"split_{number}"] = split
    if "x" in graph:
        nodes["x"] = list(checked_features(graph).numpy())
    return nodes, keywords
