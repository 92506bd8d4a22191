"""What the HASH-CODE paper claims, and how the recorded results bear on it."""

from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from hashcode_lib import lemma, paper
from hashcode_lib.paper import NAME
from overtone.experiment import Paper
from overtone.records import Record
from overtone.report import Results
from overtone.report.claims import NO_NUMBERS, Claim, Evidence, Judge, as_outcome, combined, over

GRAPHS = ("beauty-items", "beauty", "sports", "toys", "dblp", "wiki")
CLASSIFIED, ABLATED = ("dblp-transductive", "dblp-inductive"), ("dblp", "beauty-items")
BASELINES = [name for name in paper.METHODS if name != NAME]
CASCADES = ("BERT+GAT", "BERT+MaxSAGE", "BERT+MeanSAGE")
ONE_LOSS_LESS = ("No-TT", "No-TN", "No-NN", "No-NS", "No-SS")
CLOSE, STRAIGHT, EARLY_EPOCHS = 1.15, 0.98, 20


def claims(results: Results) -> list[Claim]:
    judge = Judge(results, cast(Paper, paper), _is_full_size)
    on_links = partial(judge.ahead, notebook="comparison", subjects=GRAPHS)
    ablated = partial(judge.ahead, notebook="ablation", subjects=ABLATED)
    swept = partial(judge.claim, published=NO_NUMBERS, notebook="sensitivity", subjects=["dblp"])
    timed = partial(judge.claim, notebook="efficiency", subjects=[])
    published, counts = paper.published_costs(), paper.SWEEPS["neighbours"]
    return [
        on_links("It beats all eleven baselines on links (Table 2)", pairs=over([NAME], BASELINES)),
        on_links("One-tower BERT beats Twin-BERT", pairs=[("BERT", "Twin-BERT")]),
        on_links("Twin-BERT beats GAT and SAGE", pairs=over(["Twin-BERT"], ["GAT", "MeanSAGE"])),
        on_links("TextGNN and AdsGNN beat BERT+GNN", pairs=over(["TextGNN", "AdsGNN"], CASCADES)),
        on_links("AdsGNN beats TextGNN", pairs=[("AdsGNN", "TextGNN")]),
        judge.ahead(
            "It beats them all on node classification (Table 4)",
            "comparison",
            CLASSIFIED,
            over([NAME], BASELINES),
        ),
        ablated("Each of the five losses helps (Figure 6)", pairs=over([NAME], ONE_LOSS_LESS)),
        ablated("The token loss helps most", pairs=over(ONE_LOSS_LESS[1:], ["No-TT"])),
        ablated("The HFC loss beats the spectral loss", pairs=[(NAME, "No-HFC")]),
        judge.claim(
            "A smaller α in Eq. 2 keeps higher frequencies (Appendix A, with free vectors)",
            "A lemma",
            "spectral",
            ["cora", "texas"],
            _highest_frequency,
            can_refute=lambda record: True,
        ),
        timed(
            f"Time grows linearly with the neighbours (Table 3; here R² above {STRAIGHT})",
            _linear(published).measured,
            weigh=lambda record: _linear(_training(record)),
        ),
        timed(
            f"It costs little more than GraphFormers (here at most {CLOSE}x)",
            _overhead(published).measured,
            weigh=lambda record: _overhead(_training(record)),
        ),
        swept(
            "It beats GraphFormers at every share of the data (Figure 7)",
            weigh=partial(_at_every, "train_share"),
        ),
        judge.claim(
            f"Most of the gain comes in the first {EARLY_EPOCHS} epochs (Figure 8)",
            NO_NUMBERS,
            "training",
            ["dblp"],
            _early_gain,
        ),
        judge.ahead(
            f"More neighbours help (Figure 9; here {counts[-1]} against {counts[0]})",
            "sensitivity",
            ["dblp"],
            [(f"{NAME}, neighbours={counts[-1]}", f"{NAME}, neighbours={counts[0]}")],
        ),
        swept(
            "It beats GraphFormers at every count of them", weigh=partial(_at_every, "neighbours")
        ),
    ]


def _is_full_size(record: Record) -> bool:
    return record.facts["preset"] == "paper" and record.facts.get("dataset") not in paper.STAND_INS


def _training(record: Record) -> pd.DataFrame:
    return record.frame("table").query("work == 'training'").dropna(subset="milliseconds")


def _linear(costs: pd.DataFrame) -> Evidence:
    own = costs[costs["method"] == NAME]
    fit = float(np.corrcoef(own["neighbours"], own["milliseconds"])[0, 1] ** 2)
    return Evidence(f"R² = {fit:.3f}", as_outcome(fit > STRAIGHT, True))


def _overhead(costs: pd.DataFrame) -> Evidence:
    by_method = costs.set_index(["method", "neighbours"])[["milliseconds", "GiB"]]
    time, memory = (by_method.loc[NAME] / by_method.loc["GraphFormers"]).max()
    measured = f"up to {time:.2f}x the time and {memory:.2f}x the memory"
    return Evidence(measured, as_outcome(max(time, memory) <= CLOSE, True))


def _at_every(setting: str, record: Record) -> Evidence:
    gains = record.frame("improvement").query("Metric == 'P@1'")
    gains = gains[gains["Study"].str.startswith(setting)]
    outcome = combined(as_outcome(v == "higher", v == "lower") for v in gains["Verdict"])
    return Evidence(f"{(gains[NAME] - gains['GraphFormers']).min():+z.3f}", outcome)


def _early_gain(record: Record) -> Evidence:
    scores = record.frame("checks").query("method == @NAME").groupby("epoch")["score"].mean()
    if (last := scores.index.max()) <= EARLY_EPOCHS:
        return Evidence(f"ends after {last:.1f} epochs", "too short")
    gains = scores - scores.iloc[0]
    share = gains.loc[:EARLY_EPOCHS].max() / gains.max()
    return Evidence(f"{share:.0%} of the gain", as_outcome(share > 0.5, True))


def _highest_frequency(record: Record) -> Evidence:
    kept = lemma.verdicts(record.frame("lemma")).loc[("Data graph", lemma.LOSSES[1])]
    (small, *_, large), (first, *_, last) = kept.index, kept["Highest λ kept"]
    measured = f"λ up to {first:.2f} at α = {small:g}, and {last:.2f} at α = {large:g}"
    return Evidence(measured, as_outcome(first > last + 0.05, True))
