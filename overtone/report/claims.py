"""A paper's claims, judged on the recorded results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

import pandas as pd

from overtone.experiment import Paper
from overtone.records import Record
from overtone.report.results import Results
from overtone.report.studies import STUDIES
from overtone.tables import Table
from overtone.tables.cells import formatted, headline_rows

Outcome = Literal["for", "against", "noise", "too short"]
Pairs = Sequence[tuple[str, str]]
NO_NUMBERS = "No numbers printed"
MARKS = {"for": " (for)", "against": " (against)"}
VERDICTS = {"for": "holds", "noise": "within noise"}
NOTES = [
    "Unless a unit is given, a number is the smallest lead that the claim needs in that study: P@1 "
    "for HASH-CODE, and points of accuracy for ASP. A study speaks for or against a claim only "
    "beyond noise, or by the bar that the claim names.",
    "A claim holds if every study speaks for it, and does not hold if one speaks against it. A "
    "short run or a small stand-in cannot refute a paper, so there the verdict is 'not testable at "
    "this scale'.",
    "Tests against the paper's own method are paired and carry Holm's correction. Two other "
    "methods differ if their paired intervals do not overlap.",
]


class Evidence(NamedTuple):
    measured: str
    outcome: Outcome


class Claim(NamedTuple):
    text: str
    published: str
    measured: str
    verdict: str


def claims_table(claims: Mapping[str, Iterable[Claim]]) -> Table:
    """One row per claim, from the claims of each paper by its name."""
    rows = [(paper, *claim) for paper, listed in claims.items() for claim in listed]
    data = pd.DataFrame(rows, columns=["Paper", "Claim", "Published", "Measured here", "Verdict"])
    return Table(data, data, NOTES)


def over(winners: Iterable[str], losers: Iterable[str]) -> Pairs:
    return list(product(winners, losers))


def lead(summary: pd.DataFrame, pairs: Pairs) -> Evidence:
    """The smallest lead in the first metric of a pair's first method over its second."""
    rows = headline_rows(summary).set_index("method")
    gaps = [rows.loc[a, "difference"] - rows.loc[b, "difference"] for a, b in pairs]
    outcome = combined(_outcome(rows.loc[a], rows.loc[b]) for a, b in pairs)
    return Evidence(formatted(min(gaps), rows["metric"].iloc[0], sign="+"), outcome)


def combined(outcomes: Iterable[Outcome]) -> Outcome:
    found = set(outcomes)
    gravest_first: list[Outcome] = ["against", "too short", "noise", "for"]
    return next(outcome for outcome in gravest_first if outcome in found)


def as_outcome(is_for: bool, is_against: bool) -> Outcome:
    return "for" if is_for else "against" if is_against else "noise"


@dataclass(frozen=True)
class Judge:
    results: Results
    paper: Paper
    can_refute: Callable[[Record], bool]

    def ahead(self, text: str, notebook: str, subjects: Sequence[str], pairs: Pairs) -> Claim:
        """The claim that in each of these studies, each pair's first method beats its second."""
        leads = (self._published_lead(notebook, subject, pairs) for subject in subjects)
        published = "; ".join(filter(None, leads)) or NO_NUMBERS
        return self.claim(
            text, published, notebook, subjects, lambda record: lead(record.frame("table"), pairs)
        )

    def claim(
        self,
        text: str,
        published: str,
        notebook: str,
        subjects: Sequence[str],
        weigh: Callable[[Record], Evidence],
        *,
        can_refute: Callable[[Record], bool] | None = None,
    ) -> Claim:
        """Without `subjects`, the study is the notebook's only one."""
        names = {subject: f"{notebook}-{subject}" for subject in subjects} or {"": notebook}
        records = {
            k: self.results.records[n] for k, n in names.items() if n in self.results.records
        }
        if not records:
            return Claim(text, published, "", "not run")
        evidence = {subject: weigh(record) for subject, record in records.items()}
        measured = (f"{k} {e.measured}{MARKS.get(e.outcome, '')}" for k, e in evidence.items())
        against = [records[subject] for subject, e in evidence.items() if e.outcome == "against"]
        if any(map(can_refute or self.can_refute, against)):
            verdict = "does not hold"
        else:
            outcome = combined(e.outcome for e in evidence.values())
            verdict = VERDICTS.get(outcome, "not testable at this scale")
            if len(records) < len(names):
                verdict += f" ({len(records)} of {len(names)} studies run)"
        return Claim(text, published, "; ".join(measured).strip(), verdict)

    def _published_lead(self, notebook: str, subject: str, pairs: Pairs) -> str:
        study = STUDIES[f"{notebook}-{subject}"]
        scores = self.paper.published(study["dataset"], study.get("tasks", self.paper.TASK))
        if not (known := [(scores[a], scores[b]) for a, b in pairs if {a, b} <= scores.keys()]):
            return ""
        metric = next(iter(known[0][0]))
        smallest = min(first[metric] - second[metric] for first, second in known)
        return f"{subject} {formatted(smallest, metric, sign='+')}"


def _outcome(first: pd.Series, second: pd.Series) -> Outcome:
    if first.verdict == "reference":
        return as_outcome(second.verdict == "lower", second.verdict == "higher")
    if second.verdict == "reference":
        return as_outcome(first.verdict == "higher", first.verdict == "lower")
    return as_outcome(
        first.difference_low > second.difference_high, first.difference_high < second.difference_low
    )
