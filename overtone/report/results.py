"""The recorded results of the planned studies, and the tables that span several of them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from overtone import tables
from overtone.records import Record
from overtone.report.studies import STUDIES, matching, report_folder
from overtone.tables import Table

RUNS_NOTE = (
    "Each study's folder in results/ has its numbers, and run.json has its settings, seeds and "
    "data hash. Minutes leave out any runs that the store already held. A + after a commit marks "
    "edited code."
)


class Results:
    """A study that has not been run is left out of every answer."""

    def __init__(self, output_dir: str | Path = "reports", preset: str = "quick") -> None:
        self.folder, self.preset = report_folder(output_dir, preset), preset
        paths = {name: self.folder / "results" / name / "run.json" for name in STUDIES}
        self.records = {name: Record.read(path) for name, path in paths.items() if path.is_file()}
        self.missing = [name for name in STUDIES if name not in self.records]

    def introduction(self) -> str:
        text = (
            "The tables and figures of HASH-CODE (Zhang et al., WWW 2024) and ASP (Chen and Kou, "
            f"AAAI 2023), measured with Overtone at the `{self.preset}` preset. A number is ours "
            "unless it is marked as published. `make reports` runs the studies, and `make report` "
            "redraws this page from their results."
        )
        if self.missing:
            listed = ", ".join(f"`{name}`" for name in self.missing)
            text += f"\n\n**{len(self.missing)} of {len(STUDIES)} studies are not run:** {listed}."
        return text

    def of(self, notebook: str, subjects: Iterable[str] = ("*",)) -> dict[str, Record]:
        """The records of the studies "notebook-subject", by subject."""
        names = matching([f"{notebook}-{subject}" for subject in subjects])
        found = (name for name in names if name in self.records)
        return {name.removeprefix(f"{notebook}-"): self.records[name] for name in found}

    def scores(self, notebook: str, subjects: Iterable[str]) -> dict[str, Table]:
        """Each study's table, with its paired tests."""
        return {
            subject: tables.score_table(record.frame("table"), notes=record.notes)
            for subject, record in self.of(notebook, subjects).items()
        }

    def overview(self, notebook: str, subjects: Iterable[str]) -> Table | None:
        """Methods by studies."""
        if not (records := self.of(notebook, subjects)):
            return None
        return tables.overview_table(self.scores(notebook, records), notes=_notes(records.values()))

    def improvement(self, subjects: Iterable[str]) -> Table | None:
        """Every metric, and the gain over the best rival."""
        records = self.of("comparison", subjects)
        own = {name for record in records.values() for name in record.facts["not rivals"]}
        data = {subject: record.frame("table") for subject, record in records.items()}
        return tables.improvement_table(data, variants=own) if data else None

    def costs(self) -> Table | None:
        record = self.records.get("efficiency")
        return tables.cost_table(record.frame("table"), notes=record.notes) if record else None

    def graphs(self, subjects: Iterable[str]) -> Table | None:
        frames = [record.frame("graphs") for record in self.of("comparison", subjects).values()]
        return tables.described_graphs(pd.concat(frames, ignore_index=True)) if frames else None

    def runs(self) -> Table | None:
        """When, on what and from which code each study ran."""
        data = pd.DataFrame(
            {
                "Study": name,
                "Seeds": len(record.facts.get("seeds", [0])),
                "Minutes": round(record.facts["seconds"] / 60, 1),
                "Hardware": record.facts["hardware"],
                "Date": record.facts["finished"][:10],
                "Commit": record.facts["commit"] or "",
            }
            for name, record in self.records.items()
        )
        return Table(data, data.astype(str), [RUNS_NOTE]) if self.records else None


def _notes(records: Iterable[Record]) -> list[str]:
    """Notes that differ only in their data set's name become one."""
    datasets: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for record in records:
        for note in record.notes:
            datasets[tuple(note.split(record.dataset))][record.dataset] = None
    notes = []
    for parts, names in datasets.items():
        several = "" if len(names) == 1 else "each of " if parts[0] else "Each of "
        notes.append((several + ", ".join(names)).join(parts))
    return notes
