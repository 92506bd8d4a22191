"""The planned studies, each of them one notebook under papermill."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from overtone.errors import unknown_name
from overtone.progress import say
from overtone.records import Record
from overtone.workspace import home, notebooks

STUDIES: dict[str, dict[str, Any]] = tomllib.loads(
    Path(__file__).with_name("studies.toml").read_text(encoding="utf-8")
)
PRESETS = ("smoke", "quick", "paper")
WITH_WORKERS = ("comparison", "ablation", "sensitivity", "homophily")
# glibc returns every freed block above 32 MB, and mapping it again can take half of an epoch.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}


def report_folder(output_dir: str | Path, preset: str) -> Path:
    """Another preset's report lies inside the `quick` one, and never replaces it."""
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    folder = home() / Path(output_dir).expanduser()
    return folder if preset == "quick" else folder / f"report-{preset}"


def matching(patterns: Sequence[str]) -> list[str]:
    """The studies that these names or shell patterns select."""
    found = {pattern: [s for s in STUDIES if fnmatchcase(s, pattern)] for pattern in patterns}
    for pattern, names in found.items():
        if not names:
            raise unknown_name("study", pattern, STUDIES)
    return list(dict.fromkeys(name for names in found.values() for name in names))


def run_studies(
    patterns: Sequence[str],
    *,
    preset: str,
    output_dir: str,
    device: str,
    missing: bool,
    workers: int = 1,
) -> list[str]:
    """Run each study and keep its tidy results. One that fails is named, and the others go on."""
    results, failed = report_folder(output_dir, preset) / "results", []
    names = [n for n in matching(patterns) if not (missing and (results / n / "run.json").exists())]
    for number, name in enumerate(names, start=1):
        say(f"\nStudy {number} of {len(names)}: {name}")
        notebook, scratch = name.partition("-")[0], _scratch(name)
        parameters = STUDIES[name] | {"preset": preset, "device": device, "output_dir": scratch}
        parameters |= {"workers": workers} if notebook in WITH_WORKERS else {}
        if _papermill(notebook, parameters, scratch):
            (path,) = scratch.glob("*/run*.json")
            Record.read(path).copy_to(results / name)
            shutil.rmtree(scratch)
        else:
            failed.append(name)
    return failed


def redraw(*, preset: str, output_dir: str) -> bool:
    scratch = _scratch("report")
    if succeeded := _papermill("report", {"preset": preset, "output_dir": output_dir}, scratch):
        shutil.rmtree(scratch)
    return succeeded


def _scratch(name: str) -> Path:
    (parent := home() / "runs" / "studies").mkdir(parents=True, exist_ok=True)
    return Path(mkdtemp(prefix=f"{name}-", dir=parent))


def _papermill(notebook: str, parameters: Mapping[str, Any], scratch: Path) -> bool:
    command = [sys.executable, "-m", "papermill", "--no-progress-bar"]
    command += [str(notebooks() / f"{notebook}.ipynb"), str(executed := scratch / "out.ipynb")]
    for key, value in parameters.items():
        command += ["-p", key, str(value)]
    if failed := subprocess.run(command, env=KEEP_FREED_MEMORY | os.environ).returncode:
        say(f"It failed. The notebook, as far as it got: {executed}")
    return not failed
