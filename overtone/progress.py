"""Messages and progress bars that reach the user in a terminal, JupyterLab or papermill."""

import os
import sys
import time
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import TextIO

import psutil
from tqdm import tqdm

from overtone.processes import is_first

_last_message = ""


def say(message: str, *, again: bool = True) -> None:
    """`again=False` stays silent if this was also the last message."""
    global _last_message
    if is_first() and (again or message != _last_message):
        _last_message = message
        print(message, file=_stream(), flush=True)


class Countdown:
    """Announces each of `total` jobs as it ends, with the time that the rest should take."""

    def __init__(self, total: int) -> None:
        self.total, self.count = total, 0
        self.durations: list[float] = []
        self.since = time.perf_counter()

    def done(self, job: str, *, stored: bool) -> None:
        seconds, self.since = time.perf_counter() - self.since, time.perf_counter()
        self.count += 1
        if not stored:
            self.durations.append(seconds)
        message = f"[{self.count}/{self.total}] {job}: {'stored' if stored else f'{seconds:.0f} s'}"
        if self.durations and self.count < self.total:
            left = (self.total - self.count) * fmean(self.durations)
            message += f", about {tqdm.format_interval(left)} left"
        say(message)


def progress_bar(description: str, total: int | None, unit: str) -> tqdm:
    """A text bar with the time remaining. A widget bar would stay at 0% under papermill."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        file=_stream(),
        mininterval=1,
        delay=1,
        smoothing=0,  # The mean rate, so that pauses for validation count in the estimate.
        ncols=100,
        leave=False,
        position=0,  # A bar within a bar takes its line. Notebooks cannot move up to another.
        disable=not is_first(),
    )


def _stream() -> TextIO | None:
    if not type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stderr
    # papermill keeps a kernel's sys.stdout to itself. The process's own stderr reaches the
    # terminal, and ipykernel copies it into the notebook.
    return sys.__stderr__ if _under_papermill() else sys.stdout


@cache
def _under_papermill() -> bool:
    try:
        command = psutil.Process(os.getppid()).cmdline()
    except psutil.Error:
        return False
    return any(Path(word).stem == "papermill" for word in command)
