"""How soon we reach the validation P@1 that the plain GraphFormers has after some minutes.

python -m benchmarks.time_to_quality [--minutes 20]

All start from the same pretrained weights, at one precision. Validation is off the clock. Our
tokenising and reading of the texts are on it, while the plain version is handed its tokens.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import torch
from tabulate import tabulate

import overtone as ot
from benchmarks.graphformers import Bench
from hashcode_lib import GraphFormers, HashCode
from hashcode_lib.corpus import Corpus
from hashcode_lib.training import Trainer
from overtone.device import Hardware
from overtone.progress import say

# Seconds on the clock, steps, and validation P@1.
Point = tuple[float, int, float]
PLAIN_CHECKS, OUR_STEPS_PER_CHECK = 4, 25


def plain_curve(bench: Bench, validation: torch.Tensor, seconds: float) -> list[Point]:
    """Its learning rate falls to 0 as the time runs out, as ours does at its cap."""
    trial = bench.plain_trainer()
    trial.step()
    steps = int(seconds / bench.seconds(lambda: [trial.step() for _ in range(4)]) * 4)
    trainer, clock, curve = bench.plain_trainer(steps), 0.0, list[Point]()
    while clock < seconds and trainer.steps < steps:
        clock += bench.seconds(trainer.step)
        if clock >= seconds * (len(curve) + 1) / PLAIN_CHECKS or trainer.steps == steps:
            curve.append((clock, trainer.steps, trainer.validate(validation)["P@1"]))
            say(f"Plain: {curve[-1]}")
    return curve


def our_curve(start: Callable[[], Trainer], validation: torch.Tensor) -> list[Point]:
    Corpus.forget()
    started, curve = time.perf_counter(), []
    trainer = start()
    while trainer.steps < trainer.cap:
        trainer.step()
        if trainer.steps % OUR_STEPS_PER_CHECK == 0:
            paused = time.perf_counter()
            curve.append((paused - started, trainer.steps, trainer.validate(validation)["P@1"]))
            started += time.perf_counter() - paused
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="dblp")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--steps", type=int, default=400, help="our cap")
    given = parser.parse_args()
    split, hardware = ot.split_links(ot.load(given.dataset)), Hardware.choose()
    bench = Bench(split.train, GraphFormers().encoder, hardware, GraphFormers().batch_size)

    plain = plain_curve(bench, split.validation, 60 * given.minutes)
    best = max(plain, key=lambda point: point[2])
    rows: list[tuple[object, ...]] = [("Plain GraphFormers", *plain[-1][:2], best[2], *best[:2])]
    for kind in (GraphFormers, HashCode):
        method = kind.preset("quick", steps=given.steps)
        start = partial(bench.trainer, method, bench.untrained(method))
        curve = our_curve(start, split.validation)
        say(f"{kind.__name__}: {curve}")
        reached = next((point[:2] for point in curve if point[2] >= best[2]), (None, None))
        rows.append((kind.__name__, *curve[-1][:2], max(point[2] for point in curve), *reached))
    headers = ["", "Seconds", "Steps", "Best P@1", "Plain's best after, s", "At step"]
    print(f"{given.dataset} on {hardware}\n")
    print(
        tabulate(rows, headers, "pipe", floatfmt=("", ".0f", "", ".3f", ".0f"), missingval="never")
    )


if __name__ == "__main__":
    main()
