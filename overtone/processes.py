"""Several processes that run one program and share its work. With one, these change nothing.

All of them must make the same calls in the same order, other than inside `alone`.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from overtone.transfer import upload

T = TypeVar("T")

_is_alone = ContextVar("is_alone", default=False)


def join() -> None:
    """Meet the other processes that torchrun or Accelerate started, and take this one's GPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        from accelerate import PartialState

        # Without `cpu`, processes that have no GPU would go on as independent copies.
        PartialState(cpu=not torch.cuda.is_available())


def count() -> int:
    """How many processes share the work at hand."""
    join()
    return dist.get_world_size() if _in_group() and not _is_alone.get() else 1


def rank() -> int:
    return dist.get_rank() if count() > 1 else 0


def is_first() -> bool:
    """Whether this is the process that speaks and writes for all."""
    return not (dist.get_rank() if _in_group() else int(os.environ.get("RANK", 0)))


@contextmanager
def alone() -> Iterator[None]:
    """Work that this process does without the others."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def own_rows(total: int) -> np.ndarray:
    return np.arange(rank(), total, count())


def gather(values: Tensor, rows: np.ndarray, total: int) -> Tensor:
    """All `total` rows, from each process's `values` for its own `rows`, with gradients."""
    if count() == 1:
        return values
    whole = values.new_zeros(total, *values.shape[1:])
    return _Sum.apply(whole.index_copy(0, upload(rows, values.device), values))


def together(items: np.ndarray, compute: Callable[[np.ndarray], Tensor]) -> Tensor:
    """`compute(items)`, one row an item. An item always goes to the same process and its caches."""
    if count() == 1:
        return compute(items)
    rows = np.flatnonzero(items % count() == rank())
    with alone():
        # A process without items still needs the shape, and a way back for gradients.
        values = compute(items[rows] if len(rows) else items[:1])[: len(rows)]
    return gather(values, rows, len(items))


def anywhere(mask: np.ndarray) -> np.ndarray:
    """True where any process's `mask` is."""
    return mask if count() == 1 else _summed(torch.from_numpy(mask).int()).numpy() > 0


def average_gradients(weights: list[Tensor]) -> None:
    """Each process holds the whole batch's loss, so the mean is that loss's gradient."""
    if count() == 1:
        return
    parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
    mean = _summed(torch.cat([part.flatten() for part in parts])).div_(count())
    for weight, part in zip(weights, mean.split([w.numel() for w in weights]), strict=True):
        weight.grad = part.view_as(weight)


def by_first(work: Callable[[], T]) -> T:
    """Only the first process does `work`. All wait for it, and get its result or its error."""
    if count() == 1:
        return work()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            with alone():
                outcome[0] = work()
        except Exception as error:
            outcome[1] = error
    dist.broadcast_object_list(outcome)
    if outcome[1]:
        raise outcome[1]
    return outcome[0]


def _in_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def _summed(values: Tensor) -> Tensor:
    total = values.to("cuda" if dist.get_backend() == "nccl" else "cpu", copy=True).contiguous()
    dist.all_reduce(total)
    return total.to(values.device)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        return _summed(values)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return _summed(gradients[0])
