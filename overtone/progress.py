"""Messages and progress bars that reach the user in a terminal, JupyterLab or papermill."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import TextIO

import psutil
from tqdm import tqdm


def say(message: str) -> None:
    print(message, file=_stream(), flush=True)


def progress_bar(description: str, total: int, unit: str) -> tqdm:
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
    )


def _stream() -> TextIO | None:
    if "ipykernel" not in sys.modules:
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
