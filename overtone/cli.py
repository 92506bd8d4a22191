"""The `overtone` command."""

import argparse
import shutil
from pathlib import Path

from overtone.workspace import MARKER, atomic

PACKAGE = Path(__file__).parent
MARKER_TEXT = "This folder is an Overtone workspace. data/, runs/ and reports/ are found from it.\n"


def init(folder: Path) -> list[str]:
    """Lay out a workspace, and say what became of each file. Nothing is overwritten."""
    # A wheel carries the notebooks inside the package, and a checkout beside it.
    source = next(p for p in (PACKAGE / "templates", PACKAGE.parent / "notebooks") if p.is_dir())
    for name in ("notebooks", "data", "reports"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / MARKER).exists():
        (folder / MARKER).write_text(MARKER_TEXT, encoding="utf-8")
    lines = []
    for notebook in sorted(source.glob("*.ipynb")):
        target = folder / "notebooks" / notebook.name
        if target.exists() or target.is_symlink():
            lines.append(f"kept     {target}")
        else:
            with atomic(target) as partial:
                shutil.copyfile(notebook, partial)
            lines.append(f"created  {target}")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="overtone")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("init", help="lay out a workspace with the notebooks")
    command.add_argument("folder", type=Path, nargs="?", default=Path())
    folder = parser.parse_args().folder.expanduser()
    try:
        print(*init(folder), sep="\n")
    except OSError as error:
        parser.exit(1, f"overtone: could not lay out {folder}: {error}\n")
    print(f"\nNext, in {folder.resolve()}: jupyter lab notebooks/quickstart.ipynb")
