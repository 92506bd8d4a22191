"""The wall-clock time and the memory of work that may run on a GPU."""

import os
import time
from collections.abc import Callable
from itertools import accumulate

import torch
from torch.autograd.profiler import profile

# The profiler would announce each start and stop.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")


def seconds(work: Callable[[], object], device: torch.device) -> float:
    torch.get_device_module(device).synchronize(device)
    started = time.perf_counter()
    work()
    torch.get_device_module(device).synchronize(device)
    return time.perf_counter() - started


def peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that torch holds on `device` during `work`, above what it held before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    # The process's resident size would hide memory that the allocator kept from earlier work.
    with profile(profile_memory=True) as record:
        work()
    changes = [event for event in record.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(accumulate((event.nbytes() for event in changes), initial=0))
