"""Refuse at once a job that cannot fit in memory."""

from collections.abc import Mapping

import psutil
import torch

CPU = torch.device("cpu")


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


def require_memory(job: str, needs: Mapping[str, float], device: torch.device = CPU) -> None:
    """`needs` gives the least bytes of each part of the job, under the advice that shrinks it."""
    if (total := sum(needs.values())) > (free := available_bytes(device)):
        advice = max(needs, key=needs.__getitem__)
        raise MemoryError(
            f"{job} needs at least {total / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free on "
            f"{device}. {advice}."
        )
