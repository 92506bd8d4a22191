"""The `overtone` command."""

import argparse
import shutil
from pathlib import Path

from overtone.report import studies
from overtone.workspace import MARKER, atomic, notebooks

MARKER_TEXT = "This folder is an Overtone workspace. data/, runs/ and reports/ are found from it.\n"


def init(folder: Path) -> list[str]:
    """Lay out a workspace, and say what became of each file. Nothing is overwritten."""
    for name in ("notebooks", "data", "reports"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / MARKER).exists():
        (folder / MARKER).write_text(MARKER_TEXT, encoding="utf-8")
    lines = []
    for notebook in sorted(notebooks().glob("*.ipynb")):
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
    command.set_defaults(action=_init)
    command = commands.add_parser("reports", help="run the papers' studies, and redraw reports/")
    command.add_argument("studies", nargs="*", default=["*"], help="such as 'ablation-*'")
    command.add_argument("--missing", action="store_true", help="skip those that have results")
    command.add_argument("--preset", choices=studies.PRESETS, default="quick")
    command.add_argument("--device", default="auto")
    command.add_argument("--workers", type=int, default=1, help="runs of a study at once")
    command.add_argument("--output-dir", default="reports")
    command.set_defaults(action=_reports)
    given = parser.parse_args()
    try:
        given.action(given)
    except (OSError, ValueError) as error:
        parser.exit(1, f"overtone: {error}\n")


def _init(given: argparse.Namespace) -> None:
    folder = given.folder.expanduser()
    try:
        print(*init(folder), sep="\n")
    except OSError as error:
        raise OSError(f"could not lay out {folder}: {error}") from error
    print(f"\nNext, in {folder.resolve()}: jupyter lab notebooks/quickstart.ipynb")


def _reports(given: argparse.Namespace) -> None:
    where = {"preset": given.preset, "output_dir": given.output_dir}
    how = {"device": given.device, "missing": given.missing, "workers": given.workers}
    failed = studies.run_studies(given.studies, **how, **where)
    failed += [] if studies.redraw(**where) else ["the report"]
    if failed:
        raise SystemExit(f"overtone: these failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
