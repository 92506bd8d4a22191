"""Purchase histories as a graph of users and items, or of items alone."""

import html
from dataclasses import dataclass

import numpy as np
import torch
from torch_geometric.data import Data

from overtone.graph import text_graph

ITEM, USER = 0, 1


@dataclass(frozen=True, eq=False)
class Purchases:
    pairs: np.ndarray  # [2, purchases] of user and item numbers, by user and then by time
    user_ids: list[str]
    item_ids: list[str]
    texts: list[str]  # Of the items, perhaps with HTML entities.
    categories: list[str]  # Of the items. "" is unknown.

    def user_item_graph(self) -> Data:
        """The items come first. Users have no text and no label."""
        users, items = self.pairs
        graph = self._graph(np.stack([users + len(self.item_ids), items]), self.user_ids)
        graph.node_type = torch.where(
            torch.arange(graph.num_nodes) < len(self.item_ids), ITEM, USER
        )
        return graph

    def item_graph(self) -> Data:
        """Items are linked where one follows the other in a user's history."""
        users, items = self.pairs
        return self._graph(np.stack([items[:-1], items[1:]])[:, users[:-1] == users[1:]], [])

    def _graph(self, edges: np.ndarray, user_ids: list[str]) -> Data:
        texts = [*map(html.unescape, self.texts), *[""] * len(user_ids)]
        graph = text_graph(edges, texts, node_id=self.item_ids + user_ids)
        if names := sorted(set(self.categories) - {""}):
            number = {name: label for label, name in enumerate(names)}
            labels = [number.get(name, -1) for name in self.categories]
            graph.y, graph.class_names = torch.tensor(labels + [-1] * len(user_ids)), names
        return graph


def second_level(paths: list[list[str]] | None) -> str:
    """An item's category: the second step of its first path, such as Beauty > Makeup."""
    return paths[0][1] if paths and len(paths[0]) > 1 else ""
