"""What each kind of study adds to the document. `name` starts the names of its files."""

from collections.abc import Mapping, Sequence

from overtone import plots, tables
from overtone.atlas import Chart
from overtone.records import Record
from overtone.report.document import Document
from overtone.report.results import Results


def scores(
    document: Document,
    results: Results,
    name: str,
    heading: str,
    notebook: str,
    subjects: Sequence[str],
) -> None:
    """Methods by studies, with each study's paired tests behind it."""
    document.table(name, heading, results.overview(notebook, subjects))
    document.details(name, "Paired tests", results.scores(notebook, subjects))


def comparison(
    document: Document, results: Results, name: str, heading: str, subjects: Sequence[str]
) -> None:
    scores(document, results, name, heading, "comparison", subjects)
    gains = {"improvement": results.improvement(subjects)}
    document.details(name, "Every metric, and the gain over the best rival", gains)


def ablation(
    document: Document,
    results: Results,
    name: str,
    heading: str,
    subjects: Sequence[str],
    *,
    notebook: str = "ablation",
) -> None:
    tested = results.scores(notebook, subjects)
    document.figures(name, heading, {k: plots.scores(table.data) for k, table in tested.items()})
    document.details(name, "Paired tests", tested)


def sweeps(
    document: Document,
    records: Mapping[str, Record],
    name: str,
    heading: str,
    values: Mapping[str, Sequence[float]],
    *settings: str,
) -> None:
    shown = {setting: values[setting] for setting in settings}
    figures = {subject: plots.sweeps(run.frame("table"), shown) for subject, run in records.items()}
    document.figures(name, heading, figures)


def spectra(document: Document, results: Results) -> None:
    runs = {subject: record.frames() for subject, record in results.of("spectral").items()}
    bands = {subject: plots.bands(run["energy"], run["accuracy"]) for subject, run in runs.items()}
    document.figures("bands", "Where in the spectrum the information is", bands)
    depths = {subject: plots.smoothing(run["smoothing"]) for subject, run in runs.items()}
    document.figures("smoothing", "Over-smoothing", depths)
    lemma = {subject: plots.lemma(run["lemma"]) for subject, run in runs.items()}
    document.figures("lemma", "HASH-CODE's lemma, tried by gradient descent", lemma)


def homophily(document: Document, results: Results) -> None:
    runs = {subject: record.frames() for subject, record in results.of("homophily").items()}
    for part, axis in [("table", "Edge homophily"), ("local", "Local homophily")]:
        curves = {subject: plots.accuracy_curves(run[part], axis) for subject, run in runs.items()}
        document.figures(axis.lower().replace(" ", "-"), f"Accuracy against {axis.lower()}", curves)
    swept = {subject: tables.sweep_table(run["table"]) for subject, run in runs.items()}
    document.details("edge-homophily", "The sweep as a table", swept)


def embeddings(document: Document, results: Results) -> None:
    charts = {
        subject: Chart(record.frame("sample"), record.facts["nodes"])
        for subject, record in results.of("embeddings").items()
    }
    document.figures("umap", "Embeddings", {k: plots.scatter(chart) for k, chart in charts.items()})
