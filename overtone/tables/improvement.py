"""The papers' own layout: every method side by side, and the gain over the best rival."""

from collections.abc import Collection, Mapping
from math import isnan, nan
from typing import Any

import pandas as pd

from overtone.tables.cells import label, number, sample_notes
from overtone.tables.table import Table

NOTE = (
    "Improvement is the first method's relative gain over its best rival in that row, with a 95% "
    "interval. Floors are no rivals. The test is paired, with Holm's correction over the methods."
)


def improvement_table(
    summaries: Mapping[str, pd.DataFrame], *, variants: Collection[str] = ()
) -> Table:
    """One row per study and metric. The reference's own `variants` are no rivals.

    Each summary is from `summarise`, or is a `score_table`'s data, which adds the published gain.
    """
    data, cells = [], []
    for study, summary in summaries.items():
        for metric, rows in summary.groupby("metric", sort=False):
            is_reference = rows["verdict"] == "reference"
            rivals = rows[
                ~is_reference & (rows["role"] == "method") & ~rows["method"].isin(variants)
            ]
            if rivals.empty:
                continue
            place, gain = (
                {"Study": study, "Metric": metric},
                _gain(rows[is_reference].iloc[0], rivals),
            )
            data.append(place | {label(row): row.score for row in rows.itertuples()} | gain)
            scores = {label(row): number(row, "score") for row in rows.itertuples()}
            cells.append(place | scores | _rounded(gain))
    laid_out = pd.DataFrame(cells).fillna("")
    notes = [NOTE, *(note for summary in summaries.values() for note in sample_notes(summary))]
    return Table(
        pd.DataFrame(data), laid_out.loc[:, (laid_out != "").any()], [*dict.fromkeys(notes)]
    )


def _gain(ours: pd.Series, rivals: pd.DataFrame) -> dict[str, Any]:
    """A rival's `difference` and `verdict` describe the rival, so they are turned round."""
    best = rivals.loc[rivals["difference"].idxmax()]
    gains = -best[["difference", "difference_high", "difference_low"]] / (best.score or nan)
    theirs = rivals["published"].astype(float).max() if "published" in rivals else nan
    return {
        **dict(zip(("Improvement", "low", "high"), gains, strict=True)),
        "Over": best.method,
        "p": best.p,
        "Verdict": {"higher": "lower", "lower": "higher"}.get(best.verdict, best.verdict),
        "Published improvement": nan if isnan(theirs) else ours.published / theirs - 1,
    }


def _rounded(gain: dict[str, Any]) -> dict[str, str]:
    middle, low, high = (_percent(gain[key]) for key in ("Improvement", "low", "high"))
    return {
        "Improvement": middle and f"{middle} [{low}, {high}]",
        "Over": gain["Over"],
        "p": f"{gain['p']:.3f}",
        "Verdict": gain["Verdict"],
        "Published improvement": _percent(gain["Published improvement"]),
    }


def _percent(share: float) -> str:
    return "" if isnan(share) else f"{share:+z.1%}"
