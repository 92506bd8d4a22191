import csv
import io

import numpy as np
import pandas as pd
import pytest

import overtone as ot
from overtone import tables
from overtone.evaluation import statistics
from overtone.evaluation.tasks.link import Ranks


def results_of(hits):
    """`compare`'s rows from {method: [seeds, items] booleans}."""
    facts = {"role": "method", "steps": 1, "still_improving": False, "seconds": 1.0}
    facts |= {"device": "cpu", "candidates": 300, "filtered": True, "data": "abc"}
    return pd.DataFrame(
        {"method": name, "seed": seed, "ranks": Ranks(np.where(row, 1, 20)), **facts}
        for name, rows in hits.items()
        for seed, row in enumerate(rows)
    )


def headline(hits):
    summary = ot.summarise(results_of(hits))
    return summary[summary["metric"] == "P@1"].set_index("method")


def test_an_interval_matches_the_binomial_one():
    row = headline({"a": [np.arange(2000) < 800]}).loc["a"]
    margin = 1.96 * np.sqrt(0.4 * 0.6 / 2000)
    assert [row.low, row.score, row.high] == pytest.approx([0.4 - margin, 0.4, 0.4 + margin], 0.01)


def test_pairing_finds_a_gap_that_overlapping_intervals_hide():
    items = np.arange(2000)
    rows = headline(
        {"a": [items < 800], "b": [items < 820], "c": [items >= 1180], "d": [items < 9]}
    )
    assert rows.loc["b", "low"] < rows.loc["a", "high"]
    assert list(rows["verdict"]) == ["reference", "higher", "within noise", "lower"]
    assert rows.loc["b", "difference"] == pytest.approx(0.01)


def test_a_gap_that_seeds_do_not_agree_on_is_noise():
    def hits(*counts):
        return [np.arange(2000) < count for count in counts]

    rows = headline({"a": hits(800, 800, 800), "b": hits(740, 860, 980), "c": hits(858, 860, 862)})
    assert list(rows["verdict"]) == ["reference", "within noise", "higher"]


def test_equal_methods_are_rarely_called_different():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(400, 3, 200)) + 0.1 * rng.normal(size=(400, 3, 1))
    draws = statistics.bootstrap(noise, np.full(200, 1 / 200))
    assert (statistics.two_sided_p(draws) < 0.05).mean() <= 0.05


def test_holm():
    adjusted = statistics.holm(np.array([[0.01], [0.04], [0.03], [0.6]]))
    assert adjusted.ravel() == pytest.approx([0.04, 0.09, 0.09, 0.6])


def test_unpaired_results_are_refused():
    results = results_of({"a": np.ones((3, 5), bool), "b": np.ones((3, 5), bool)})
    with pytest.raises(ValueError, match="one run per method and seed"):
        ot.summarise(results.iloc[:5])
    with pytest.raises(ValueError, match="mix graphs"):
        ot.summarise(results.assign(data=list("aaabbb")))


def test_a_method_with_one_seed_meets_each_of_the_others_and_the_table_says_so():
    hits = np.random.default_rng(0).random((4, 300)) < 0.5
    once = headline({"a": hits[:3], "slow": hits[3:]})
    repeated = headline({"a": hits[:3], "slow": hits[[3, 3, 3]]})
    assert once["seeds"].tolist() == [3, 1]
    pd.testing.assert_frame_equal(once.drop(columns="seeds"), repeated.drop(columns="seeds"))
    assert "slow had one seed" in tables.score_table(once.reset_index()).markdown()


@pytest.fixture
def awkward():
    names = ["=1+1", "<b>a|b</b> $x_1$ 5% & #", "[x](y)", "007"]
    return ot.summarise(results_of({name: [np.arange(50) < 20] for name in names}))


def test_names_stay_text_in_every_table(awkward, tmp_path):
    table = tables.score_table(awkward, published={"007": {"P@1": 0.7446}}, notes=["50% a_b"])
    spreadsheet, markdown, latex = (path.read_text() for path in table.save(tmp_path / "a=0.3"))
    rows = list(csv.DictReader(io.StringIO(spreadsheet)))
    assert (rows[0]["method"], rows[12]["published"]) == ("'=1+1", "0.7446")
    assert r"\<b\>a\|b\</b\> \$x\_1\$ 5% \& #" in markdown
    assert r"[x\](y)" in markdown
    assert r"a\textbar{}b" in latex
    assert r"\$x\_1\$ 5\% \& \#" in latex
    assert "{}[x]" in latex
    assert r"50\% a\_b" in latex
    for text in (markdown, latex):
        assert "007" in text
        assert "Published P@1" in text
        assert "leave out training noise" in text


def test_the_figure_shows_the_summary_and_names_stay_text(awkward):
    pytest.importorskip("plotly")
    from overtone import plots

    reference, others = plots.scores(awkward).data[:2]
    assert (reference.y, reference.x) == (("=1+1",), (0.4,))
    assert reference.error_x.array[0] == pytest.approx(awkward["high"][0] - 0.4)
    assert others.y[0] == "&lt;b&gt;a|b&lt;/b&gt; &#36;x_1&#36; 5% &amp; #"


def test_findings_follow_the_verdicts():
    items = np.arange(500)
    hits = {"a": [items < 200], "b": [items < 100], "c": [items < 201]}
    assert tables.findings(ot.summarise(results_of(hits))).splitlines()[1:] == [
        "Significantly below it: b (-0.200).",
        "Within noise of it: c (+0.002).",
    ]


def test_latex_wraps_long_text_and_spells_greek_letters():
    cells = pd.DataFrame({"Name": ["α"], "Claim": ["word " * 20]})
    latex = tables.Table(cells, cells, ["λ"]).latex()
    assert r"\begin{tabular}{lp{0.4\linewidth}}" in latex
    assert latex.isascii()
