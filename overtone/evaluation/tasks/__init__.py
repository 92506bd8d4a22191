"""The tasks: what a method is given, and how its output is scored."""

from torch_geometric.data import Data

from overtone.errors import unknown_name
from overtone.evaluation.links import CANDIDATES, checked_candidates
from overtone.evaluation.tasks.class_ranking import ClassRankingTask
from overtone.evaluation.tasks.link import LinkTask
from overtone.evaluation.tasks.node import NodeTask

TASKS = ("link", "node", "transductive", "inductive")
Task = LinkTask | NodeTask | ClassRankingTask


def make_task(
    name: str,
    graph: Data,
    *,
    filtered: bool = True,
    candidates: int | str = CANDIDATES,
    train_share: float = 1.0,
) -> Task:
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    if not 0 < train_share <= 1 or (train_share < 1 and name != "link"):
        raise ValueError("train_share is a share of the link task's edges, above 0 and up to 1.")
    if name == "link":
        return LinkTask(
            graph,
            filtered=filtered,
            among_all=checked_candidates(candidates) == "all",
            train_share=train_share,
        )
    return (
        NodeTask(graph)
        if name == "node"
        else ClassRankingTask(graph, inductive=name == "inductive")
    )
