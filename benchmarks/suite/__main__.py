"""Time every feature at two sizes ten times apart, with peak memory and beside its peer.

python -m benchmarks.suite [--only 'kNN|probe'] [--nodes 20000] [--kind uniform]
"""

import argparse
import os
import re
from tempfile import TemporaryDirectory

from tabulate import tabulate

from benchmarks.graphs import KINDS
from benchmarks.isolated import isolated
from benchmarks.suite.cases import CASES
from benchmarks.suite.measure import measure, multiply_rate
from overtone.device import Hardware
from overtone.progress import say


def row(name: str, nodes: int, kind: str, rates: dict[str, float]) -> dict[str, str]:
    case, runs = CASES[name], []
    sizes = [round(case.size * nodes / part) for part in (10, 1)] if case.size else [0]
    for size in sizes:
        with TemporaryDirectory() as workspace:
            try:
                runs.append(isolated(measure, name, size, kind, workspace))
            except Exception as error:  # One case's failure should not cost the others' times.
                say(f"{name} failed at {size:,} nodes: {error!r}")
                return {"Work": name, "Seconds": "failed"}
    last = runs[-1]
    cells = {"Work": name, "Nodes": " / ".join(f"{size:,}" for size in sizes if size)}
    cells["Seconds"] = " / ".join(f"{run.seconds:.2f}" for run in runs)
    cells["Peak GB"] = " / ".join(f"{run.gigabytes:.1f}" for run in runs)
    if case.peer:
        ratios = " / ".join(f"{run.peer_seconds / run.seconds:.1f}x" for run in runs)
        cells["Times as fast as"] = f"{case.peer}: {ratios}"
    if last.flops:
        cells["Of matmul rate"] = f"{last.flops[0] / last.seconds / rates[last.flops[1]]:.0%}"
    say(" | ".join(cells.values()))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--nodes", type=int, default=20_000, help="each case scales this")
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0])
    given = parser.parse_args()
    os.environ["TQDM_DISABLE"] = "1"
    rates = {precision: isolated(multiply_rate, precision) for precision in ("fp32", "bf16")}
    measured = ", ".join(f"{rate / 1e9:,.0f} GFLOP/s in {name}" for name, rate in rates.items())
    print(f"{given.kind} graphs on {Hardware.choose()}. Matrix products: {measured}.\n", flush=True)
    rows = [
        row(name, given.nodes, given.kind, rates) for name in CASES if re.search(given.only, name)
    ]
    print(tabulate(rows, "keys", "pipe", disable_numparse=True))


if __name__ == "__main__":
    main()
