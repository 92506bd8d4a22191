"""Where data, stored runs and reports live, and how files get there whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

MARKER = ".overtone"
CHECKOUT = Path(__file__).resolve().parents[1]  # Or site-packages.


def home() -> Path:
    """The workspace: `OVERTONE_HOME`, the enclosing one of `overtone init`, the checkout, or here.

    JupyterLab starts a kernel in `notebooks/` and papermill in the caller's folder, so the
    current folder comes last.
    """
    if chosen := os.environ.get("OVERTONE_HOME"):
        return Path(chosen).expanduser().resolve()
    here = Path.cwd()
    if marked := next((p for p in (here, *here.parents) if (p / MARKER).is_file()), None):
        return marked
    if (CHECKOUT / "notebooks" / "ablation.ipynb").is_file():
        return CHECKOUT
    return here.parent if here.name == "notebooks" else here


def notebooks() -> Path:
    """A wheel carries the notebooks inside the package, and a checkout beside it."""
    packaged = CHECKOUT / "overtone" / "templates"
    return packaged if packaged.is_dir() else CHECKOUT / "notebooks"


def find_folder(name: str | Path) -> Path | None:
    """A relative one is looked for in the workspace first, wherever a notebook runs."""
    path = Path(name).expanduser()
    return next((place for place in (home() / path, path) if place.is_dir()), None)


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


def write_text(path: Path, text: str) -> Path:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")
    return path
