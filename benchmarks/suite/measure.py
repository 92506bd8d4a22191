"""One case at one size, and the machine's own rate."""

import io
import os
import resource
from contextlib import redirect_stderr
from dataclasses import dataclass

import torch

from benchmarks.isolated import peak_gigabytes
from benchmarks.suite.cases import CASES
from overtone.costs import seconds
from overtone.device import Hardware


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # The peak of the process or of one that it started, with imports and input.
    peer_seconds: float
    flops: tuple[float, str] | None


def measure(name: str, nodes: int, kind: str, workspace: str) -> Measured:
    """Beside a peer, each runs twice in turn and its faster time counts."""
    os.environ["OVERTONE_HOME"] = workspace
    device = Hardware.choose().device
    with redirect_stderr(io.StringIO()):
        timed = CASES[name].prepare(nodes, kind)
        ours, theirs = seconds(timed.work, device), float("nan")
        peak = max(peak_gigabytes(), peak_gigabytes(resource.RUSAGE_CHILDREN))
        if timed.peer:
            turns = [seconds(work, device) for work in (timed.peer, timed.work, timed.peer)]
            ours, theirs = min(ours, turns[1]), min(turns[::2])
    return Measured(ours, peak, theirs, timed.flops)


def multiply_rate(precision: str) -> float:
    """Floating-point operations a second, in the best of five large products."""
    device = Hardware.choose().device
    side = 8192 if device.type == "cuda" else 2048
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    square = torch.randn(side, side, device=device, dtype=dtype)
    return 2 * side**3 / min(seconds(lambda: square @ square, device) for _ in range(5))
