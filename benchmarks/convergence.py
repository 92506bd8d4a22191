"""HASH-CODE's gain over GraphFormers once both have trained for long, at equal steps and time.

python -m benchmarks.convergence --seeds 0 1 2

Each trains until it stops improving or its time is up. Finished runs are kept in runs/.
"""

import argparse
import hashlib
import json
import time
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import overtone as ot
from hashcode_lib import GraphFormers, HashCode
from hashcode_lib.training import Trainer, rounds
from overtone.device import Hardware
from overtone.evaluation.links import CANDIDATES, LinkSplit
from overtone.evaluation.tasks.link import Ranks
from overtone.graph import adjacency, distinct_edges, fingerprint
from overtone.store import describe_run
from overtone.workspace import atomic, home

Round = dict[str, Any]


def long_run(method: GraphFormers, split: LinkSplit, seed: int, minutes: float) -> list[Round]:
    """Every validation's step and time. The best so far also get test ranks, off the clock."""
    model, edges = method.replace(steps=0).fit(split.train, seed=seed), distinct_edges(split.train)
    corpus = model.read(split.train, for_training=True)
    found: list[Round] = []
    seconds = 0.0
    with model.hardware.seeded(seed):
        objective = method.objective(corpus, adjacency(edges, split.train.num_nodes), seed)
        trainer = Trainer(objective, edges, method, model.hardware, seed)
        started = time.perf_counter()
        for scores, is_best in rounds(trainer, split.validation):
            seconds += time.perf_counter() - started
            found.append(scores | {"seconds": seconds, "device": str(model.hardware)})
            if is_best:
                with model.hardware.autocast():
                    found[-1]["ranks"] = objective.rank(split.test, split.links()).tolist()
            # The last round is shortened to end on time. The learning rate does not follow.
            affordable = int(trainer.steps * 60 * minutes / seconds)
            if affordable < trainer.steps + found[0]["step"]:
                trainer.cap = min(trainer.cap, affordable)
            started = time.perf_counter()
    return found


def kept_run(method: GraphFormers, split: LinkSplit, seed: int, minutes: float) -> list[Round]:
    data, provenance = fingerprint(split.train, split.validation), method.provenance(split.train)
    key = json.dumps([describe_run(method, data, provenance, seed, Hardware.choose()), minutes])
    path = home() / "runs" / f"convergence-{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    if not path.is_file():
        found = long_run(method, split, seed, minutes)
        with atomic(path) as partial:
            partial.write_text(json.dumps(found), encoding="utf-8")
    return json.loads(path.read_bytes())


def gain(runs: dict[tuple[str, int], list[Round]], *, equal_steps: bool) -> dict[str, str]:
    """Each run's best validation so far decides. Equal steps keep the rounds that both had."""
    rows = []
    for (name, seed), found in runs.items():
        validated = [{r["step"] for r in other} for key, other in runs.items() if key[1] == seed]
        found = [r for r in found if r["step"] in set.intersection(*validated) or not equal_steps]
        best = [r for r in found if "ranks" in r][-1]
        facts = {
            "method": name,
            "seed": seed,
            "role": "method",
            "ranks": Ranks(np.array(best["ranks"])),
        }
        facts |= {"steps": found[-1]["step"], "still_improving": best is found[-1]}
        facts |= {"seconds": found[-1]["seconds"], "device": best["device"]}
        rows.append(facts | {"candidates": CANDIDATES, "filtered": True})
    summary = ot.summarise(pd.DataFrame(rows), reference="GraphFormers")
    base, ours = summary[summary["metric"] == "P@1"].itertuples()
    low, middle, high = (
        d / base.score for d in (ours.difference_low, ours.difference, ours.difference_high)
    )
    return {
        "Equal": "steps" if equal_steps else "time",
        **{
            r.method: f"{r.score:.3f} ({r.steps:,.0f} steps, {r.seconds / 60:.1f} min)"
            for r in (base, ours)
        },
        "Relative gain": f"{middle:+.1%} [{low:+.1%}, {high:+.1%}]",
        "p": f"{ours.p:.3f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="dblp")
    parser.add_argument("--encoder", default=GraphFormers().encoder)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--validate-every", type=int, default=200)
    options = parser.parse_args()

    split = ot.split_links(ot.load(options.dataset))
    settings = {"encoder": options.encoder, "validate_every": options.validate_every}
    # The defaults' learning rates are for long runs. The quick preset's suit only its 200 steps.
    losses = {k: v for k, v in HashCode.best_trial().items() if k in HashCode.space}
    methods = {"GraphFormers": GraphFormers(**settings), "HASH-CODE": HashCode(**settings | losses)}
    runs = {
        (name, seed): kept_run(method, split, seed, options.minutes)
        for seed in options.seeds
        for name, method in methods.items()
    }
    print(f"{options.dataset}, {options.encoder}, test P@1 over seeds {options.seeds}\n")
    print(tabulate([gain(runs, equal_steps=flag) for flag in (True, False)], "keys", "pipe"))


if __name__ == "__main__":
    main()
