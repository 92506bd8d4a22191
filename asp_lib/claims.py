"""What the ASP paper claims, and how the recorded results bear on it."""

from functools import partial
from typing import cast

from asp_lib import paper
from asp_lib.paper import NAME
from overtone.experiment import Paper
from overtone.records import Record
from overtone.report import Results
from overtone.report.claims import NO_NUMBERS, Claim, Evidence, Judge, as_outcome, over

HOMOPHILOUS, WEBKB = ("cora", "citeseer", "pubmed"), ("cornell-2020", "texas", "wisconsin")
HETEROPHILOUS, SWEPT = (*WEBKB, "actor"), ("cora", "texas")
# The paper's baselines. The tables have three more.
SUPERVISED, UNSUPERVISED = ("GCN", "GAT", "SGC", "APPNP"), ("DGI", "GRACE", "BGRL", "RoSA")
ON_HETEROPHILY = (*SUPERVISED, *UNSUPERVISED, "Geom-GCN (approximation)", "GRACE-MLP", "RoSA-MLP")
ROBUST = 0.03


def claims(results: Results) -> list[Claim]:
    judge = Judge(results, cast(Paper, paper), lambda record: record.facts["preset"] != "smoke")
    compared = partial(judge.ahead, notebook="comparison")
    ablated = partial(judge.ahead, notebook="ablation", subjects=HETEROPHILOUS)
    graphs = (*HOMOPHILOUS, *HETEROPHILOUS)
    published = (f"{g} {100 * paper.published(g, 'node')[NAME]['Accuracy']:.1f}%" for g in graphs)
    return [
        judge.claim(
            "It reaches its published accuracy (here, our interval does)",
            "; ".join(published),
            "comparison",
            graphs,
            _reaches,
        ),
        compared(
            "It beats the supervised baselines on homophilous graphs (Table 2)",
            subjects=HOMOPHILOUS,
            pairs=over([NAME], SUPERVISED),
        ),
        compared(
            "It beats the unsupervised ones on Cora and Citeseer",
            subjects=HOMOPHILOUS[:2],
            pairs=over([NAME], UNSUPERVISED),
        ),
        compared(
            "It beats all eleven baselines on heterophilous graphs (Table 3)",
            subjects=HETEROPHILOUS,
            pairs=over([NAME], ON_HETEROPHILY),
        ),
        compared(
            "There, GRACE and RoSA are better with an MLP encoder",
            subjects=HETEROPHILOUS,
            pairs=[("GRACE-MLP", "GRACE"), ("RoSA-MLP", "RoSA")],
        ),
        compared(
            "Jaccard beats cosine on the citation graphs and Actor",
            subjects=(*HOMOPHILOUS, "actor"),
            pairs=[("ASP-J", "ASP-cos")],
        ),
        compared("Cosine beats Jaccard on WebKB", subjects=WEBKB, pairs=[("ASP-cos", "ASP-J")]),
        ablated("The attribute module helps (Table 4)", pairs=[(NAME, "w/o AP")]),
        ablated("The structure module helps", pairs=[(NAME, "w/o SP")]),
        ablated("The cross loss helps", pairs=[(NAME, "w/o cross loss")]),
        judge.claim(
            f"It is robust to k and l (Figure 2; here none costs {100 * ROBUST:.0f} points)",
            NO_NUMBERS,
            "sensitivity",
            SWEPT,
            _robust,
        ),
    ]


def _reaches(record: Record) -> Evidence:
    row = record.frame("table").set_index("method").loc[NAME]
    return Evidence(f"{row.score:.1%}", as_outcome(row.high >= row.published, True))


def _robust(record: Record) -> Evidence:
    worst = record.frame("table").query("role == 'method'").filter(like="difference").min()
    outcome = as_outcome(worst.difference_low > -ROBUST, worst.difference_high < -ROBUST)
    return Evidence(f"{100 * worst.difference:+z.1f}", outcome)
