"""Where data, stored runs and reports live, and how files get there whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


def home() -> Path:
    """The workspace: `OVERTONE_HOME`, else the checkout in use, else the current folder.

    JupyterLab starts a kernel in `notebooks/` and papermill in the caller's folder, so the
    current folder comes last.
    """
    if chosen := os.environ.get("OVERTONE_HOME"):
        return Path(chosen).expanduser().resolve()
    checkout = Path(__file__).resolve().parents[1]
    if (checkout / "notebooks" / "ablation.ipynb").is_file():
        return checkout
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
