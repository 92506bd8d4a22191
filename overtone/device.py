"""The device and the precision that a run uses."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch

from overtone import processes

Precision = Literal["auto", "bf16", "fp32"]
DeviceLike = str | torch.device | None

# oneDNN keeps a kernel for each of the last 1,024 shapes. Packed batches keep changing shape, so
# on a CPU those caches would hold gigabytes and save no time.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "64")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Literal["bf16", "fp32"]

    @classmethod
    def choose(cls, device: DeviceLike = None, precision: Precision = "auto") -> "Hardware":
        """CUDA where there is a GPU, and bf16 where the hardware multiplies it natively."""
        processes.join()
        chosen = _device(device)
        if precision == "auto":
            precision = "bf16" if _has_fast_bf16(chosen) else "fp32"
        return cls(chosen, precision)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed torch inside the block, and leave the caller's random state as it was."""
        if seed < 0:
            raise ValueError(f"A seed is a whole number from 0, not {seed}.")
        gpus = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                with torch.cuda.device(gpu):
                    torch.cuda.manual_seed(seed)
            yield

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
            name += f", {torch.get_num_threads()} of {os.cpu_count()} threads"
        shared = f", in {count} processes" if (count := processes.count()) > 1 else ""
        return f"{self.device} ({name}), {self.precision}{shared}"


def _device(device: DeviceLike) -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device in (None, "auto", "cuda", torch.device("cuda")) and gpus:
        return torch.device("cuda", torch.cuda.current_device())
    if device in (None, "auto"):
        return torch.device("cpu")
    if str(device) not in ("cpu", *gpus):
        choices = ", ".join(["auto", "cpu", *gpus])
        raise ValueError(f"Device {str(device)!r} is not available here. Choose from: {choices}.")
    return torch.device(str(device))


def _has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
