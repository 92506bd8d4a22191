"""Wall-clock time of work that may run on a GPU."""

import time
from collections.abc import Callable

import torch


def seconds(work: Callable[[], object], device: torch.device) -> float:
    torch.get_device_module(device).synchronize(device)
    started = time.perf_counter()
    work()
    torch.get_device_module(device).synchronize(device)
    return time.perf_counter() - started
