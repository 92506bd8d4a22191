"""A graph's classes and its splits of the labelled nodes."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from overtone.graph import count_nodes

MASKS = ("train_mask", "val_mask", "test_mask")
SPLIT_SEED = 0
VALIDATION_SHARE = TEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Labels:
    """What a model may see of one split. `y` is −1 outside its training and validation nodes."""

    y: Tensor
    train: Tensor  # Node numbers.
    validation: Tensor

    @classmethod
    def of(cls, y: Tensor, train_mask: Tensor, val_mask: Tensor) -> Self:
        train, validation = (mask.nonzero()[:, 0] for mask in (train_mask, val_mask))
        return cls(y.where(train_mask | val_mask, -1), train, validation)

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1

    def to(self, device: torch.device) -> Self:
        return type(self)(self.y.to(device), self.train.to(device), self.validation.to(device))

    def validation_accuracy(self, predicted: Tensor) -> float:
        return float((predicted == self.y)[self.validation].double().mean())


def node_labels(graph: Data) -> Tensor:
    """One class number per node, −1 where it is unknown."""
    num_nodes = count_nodes(graph)
    if "y" not in graph:
        raise ValueError("Node classification needs labels. Set graph.y, or use task='link'.")
    y = torch.as_tensor(graph.y).cpu()
    if y.shape not in ((num_nodes,), (num_nodes, 1)):
        hint = " Several labels a node need task='transductive'." if is_multi_label(graph) else ""
        raise ValueError(
            f"graph.y needs one class for each of {num_nodes} nodes: {[*y.shape]}.{hint}"
        )
    y = y.flatten().double().nan_to_num(-1)
    if (y != y.round()).any() or (y < -1).any():
        raise ValueError("graph.y must hold class numbers from 0, and −1 where unknown.")
    return y.long()


def is_multi_label(graph: Data) -> bool:
    shape = torch.as_tensor(graph.y).shape if "y" in graph else ()
    return len(shape) == 2 and shape[0] == count_nodes(graph) and shape[1] > 1


def has_classes(graph: Data) -> bool:
    """Whether nodes have one label each, which the linear probe needs."""
    return "y" in graph and not is_multi_label(graph)


def label_matrix(graph: Data) -> Tensor:
    """Boolean [nodes, classes], for one label a node or several. An unknown node has none."""
    if not is_multi_label(graph):
        y = node_labels(graph)
        return y[:, None] == y[y >= 0].unique()
    y = torch.as_tensor(graph.y).cpu()
    if not ((y == 0) | (y == 1) | (y == -1) | y.isnan()).all():
        raise ValueError("A graph.y with several columns must hold 0 and 1, and −1 where unknown.")
    return y == 1


def split_masks(
    graph: Data, names: tuple[str, ...] = MASKS, validation_share: float = VALIDATION_SHARE
) -> Tensor:
    """[splits, names, nodes]: the graph's own masks, or else one fixed random split.

    Nodes without a label are in no part.
    """
    known = label_matrix(graph).any(dim=1) if is_multi_label(graph) else node_labels(graph) >= 0
    if any(name in graph for name in MASKS):
        masks = _given_masks(graph, names, len(known)) & known
    else:
        masks = _random_masks(known, validation_share)[:, : len(names)]
    for number, parts in enumerate(masks):
        if (parts.sum(dim=0) > 1).any():
            node = int(parts.sum(dim=0).argmax())
            raise ValueError(f"Node {node} is in two of {', '.join(names)} in split {number}.")
        for name, part in zip(names, parts, strict=True):
            if not part.any():
                raise ValueError(f"Split {number} has no labelled node for its {name}.")
    return masks


def training_labels(graph: Data, split: int | None) -> Labels:
    masks = split_masks(graph, MASKS[:2])
    if split not in range(len(masks)) and (split is not None or len(masks) > 1):
        raise ValueError(
            f"Choose one of the graph's splits, from split=0 to split={len(masks) - 1}. "
            "overtone.compare runs them all."
        )
    return Labels.of(node_labels(graph), *masks[split or 0])


def _given_masks(graph: Data, names: tuple[str, ...], num_nodes: int) -> Tensor:
    """A mask with one column serves every split."""
    masks = []
    for name in names:
        if name not in graph:
            raise ValueError(f"The graph lacks {name}. Give all of {', '.join(MASKS)}, or none.")
        mask = torch.as_tensor(graph[name]).cpu()
        if mask.shape[:1] != (num_nodes,) or mask.ndim > 2 or (mask != mask.bool()).any():
            raise ValueError(f"graph.{name} must be boolean, [{num_nodes}] or [nodes, splits].")
        masks.append(mask.bool().reshape(num_nodes, -1).T)
    if len({len(mask) for mask in masks} - {1}) > 1:
        raise ValueError(f"{', '.join(MASKS)} hold different numbers of splits.")
    return torch.stack(torch.broadcast_tensors(*masks), dim=1)


def _random_masks(known: Tensor, validation_share: float) -> Tensor:
    labelled = known.nonzero()[:, 0]
    generator = torch.Generator().manual_seed(SPLIT_SEED)
    labelled = labelled[torch.randperm(len(labelled), generator=generator)]
    validation, test = (round(share * len(labelled)) for share in (validation_share, TEST_SHARE))
    masks = torch.zeros(1, 3, len(known), dtype=torch.bool)
    sizes = [len(labelled) - validation - test, validation, test]
    for part, nodes in enumerate(labelled.split(sizes)):
        masks[0, part, nodes] = True
    return masks
