"""The nodes nearest to a node or to a new text, and a graph with new nodes in it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone.graph import (
    both_ways,
    checked_embeddings,
    checked_features,
    count_nodes,
    distinct_edges,
    node_ids,
    node_texts,
    user_mask,
)


def nearest(
    z: Tensor,
    graph: Data,
    node: object = None,
    *,
    text: str | None = None,
    model: Any = None,
    count: int = 10,
) -> pd.DataFrame:
    """The `count` best links for the `node` with this id, or for a new `text`, by dot product.

    A text needs the `model` that gave `z`, which reads it as a node without neighbours.
    """
    z, ids = checked_embeddings(z, count_nodes(graph)), node_ids(graph)
    if (node is None) == (text is None) or (text is not None and model is None):
        raise ValueError("Give a node's id, or else text=... with the model=... that embeds it.")
    rows = pd.DataFrame({"id": ids} | ({"text": node_texts(graph)} if "text" in graph else {}))
    if text is not None:
        alone = Data(edge_index=torch.empty(2, 0).long(), text=[text], num_nodes=1)
        rows["score"] = (z @ model.embed(alone)[0]).numpy()
        return rows.nlargest(count, "score")
    (number,) = _numbers(ids, [node])
    edges = both_ways(distinct_edges(graph))
    rows["score"] = (z @ z[number]).numpy()
    rows["linked"] = rows.index.isin(edges[1, edges[0] == number].numpy())
    return rows.drop(number).nlargest(count, "score")


def add_nodes(
    graph: Data,
    *,
    ids: Sequence[object] | None = None,
    text: Sequence[str] | None = None,
    x: Tensor | None = None,
    edges: Iterable[tuple[object, object]] = (),
) -> Data:
    """A new graph for `embed`, with new nodes last. `edges` are pairs of ids, old or new.

    Without `graph.node_id`, a node's id is its number. Labels and splits stay behind. In a
    user–item graph, a node with empty text is a user.
    """
    given = {"ids": ("node_id", ids), "text": ("text", text), "x": ("x", x)}
    count = max((len(new) for _, new in given.values() if new is not None), default=0)
    for keyword, (name, new) in given.items():
        if isinstance(new, str) or (new is not None and len(new)) != (name in graph and count):
            raise ValueError(
                f"Give a list {keyword}= for the new nodes if, and only if, the graph has {name}."
            )
    grown = Data(num_nodes=count_nodes(graph) + count)
    if ids is not None:
        grown.node_id = [*node_ids(graph), *ids]
    if len({*map(str, every_id := node_ids(grown))}) < len(every_id):
        raise ValueError("Every new node needs an id that no other node has.")
    if text is not None:
        grown.text = [*node_texts(graph), *text]
        if (users := user_mask(graph)).any():
            grown.node_type = np.where([*users, *(not t.strip() for t in text)], "user", "item")
    if x is not None:
        grown.x = torch.cat([checked_features(graph), checked_embeddings(x)])
    added = torch.tensor(_numbers(every_id, [end for pair in edges for end in pair])).long()
    grown.edge_index = both_ways(torch.cat([distinct_edges(graph), added.view(-1, 2).T], dim=1))
    return grown


def _numbers(ids: Sequence[object], wanted: Sequence[object]) -> list[int]:
    number_of = {str(name): number for number, name in enumerate(ids)}
    for name in wanted:
        if str(name) not in number_of:
            raise ValueError(f"No node has the id {name!r}. The first node's is {ids[0]!r}.")
    return [number_of[str(name)] for name in wanted]
