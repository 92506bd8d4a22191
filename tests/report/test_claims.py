from pathlib import Path

import numpy as np
import pytest

import asp_lib.claims
import hashcode_lib.claims
import overtone as ot
from overtone import tables
from overtone.records import Record
from overtone.report import Results
from overtone.report.claims import lead
from tests.shared.test_reporting import results_of

LUCK = np.random.default_rng(0).random((1, 2000))
ABLATED = ["HASH-CODE", "No-TT", "No-TN", "No-NN", "No-NS", "No-SS", "No-HFC"]


def summary_of(shares):
    return ot.summarise(results_of({name: share > LUCK for name, share in shares.items()}))


@pytest.fixture
def verdict(tmp_path):
    """On the HFC loss, from No-HFC's P@1 in each study. All other variants score 0.5."""

    def judge(scores, preset="quick"):
        results = Results()
        for dataset, score in scores.items():
            summary = summary_of(dict.fromkeys(ABLATED, 0.5) | {"No-HFC": score})
            tables.score_table(summary).save(tmp_path / dataset)
            facts = {"files": {"table": f"{dataset}.csv"}, "preset": preset, "dataset": dataset}
            results.records[f"ablation-{dataset}"] = Record(tmp_path / "run.json", facts)
        (claim,) = [c for c in hashcode_lib.claims.claims(results) if "HFC loss" in c.text]
        return claim.verdict

    return judge


def test_a_claim_holds_only_if_every_study_speaks_for_it(verdict):
    assert verdict({}) == "not run"
    assert verdict({"dblp": 0.4, "beauty-items": 0.4}) == "holds"
    assert verdict({"dblp": 0.4}) == "holds (1 of 2 studies run)"
    assert verdict({"dblp": 0.4, "beauty-items": 0.5}) == "within noise"


def test_a_short_run_or_a_stand_in_cannot_refute(verdict, monkeypatch):
    against = {"dblp": 0.6, "beauty-items": 0.4}
    assert verdict(against) == verdict(against, "paper") == "not testable at this scale"
    monkeypatch.setattr(hashcode_lib.paper, "STAND_INS", {})
    assert verdict(against) == "not testable at this scale"
    assert verdict(against, "paper") == "does not hold"


@pytest.mark.parametrize(
    ("pairs", "outcome", "gap"),
    [
        ([("ours", "weak")], "for", 0.2),
        ([("weak", "ours")], "against", -0.2),
        ([("middling", "weak")], "for", 0.1),
        ([("weak", "middling")], "against", -0.1),
        ([("ours", "weak"), ("ours", "twin")], "noise", 0),
        ([("ours", "weak"), ("middling", "twin")], "against", -0.1),
    ],
)
def test_a_lead_is_that_of_the_weakest_pair(pairs, outcome, gap):
    found = lead(summary_of({"ours": 0.5, "twin": 0.5, "middling": 0.4, "weak": 0.3}), pairs)
    assert found.outcome == outcome
    assert float(found.measured) == pytest.approx(gap, abs=0.02)


def test_published_leads_are_those_that_the_papers_print():
    results = Results(Path("nothing"))
    asp = {claim.text: claim.published for claim in asp_lib.claims.claims(results)}
    margins = next(published for text, published in asp.items() if "Table 3" in text)
    assert margins.startswith("cornell-2020 +3.9; texas +6.8")
    assert "dblp +0.016" in hashcode_lib.claims.claims(results)[0].published
