"""Table 3 in BERT-base's shape, and ASP, each beside its plain version. It downloads nothing.

python -m benchmarks.gpu [--device cuda]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from tabulate import tabulate

from asp_lib import ASP
from benchmarks import asp
from benchmarks.graphformers import Bench
from benchmarks.graphs import feature_graph
from benchmarks.isolated import isolated
from benchmarks.plain_graphformers import PlainGraphFormers
from hashcode_lib import GraphFormers, HashCode, efficiency
from hashcode_lib.efficiency import CENTRES, TOKENS, Sizes, star_pairs
from hashcode_lib.neighbours import NeighbourSampler
from overtone.costs import peak_bytes
from overtone.device import Hardware

WORDS = [f"w{number}" for number in range(30_000)]


def random_encoder(folder: Path, **shape: int) -> str:
    """Random weights and a made-up vocabulary, by default in BERT-base's shape."""
    from transformers import BertConfig, BertModel, BertTokenizer

    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer(vocab={name: number for number, name in enumerate(names)}).save_pretrained(folder)
    BertModel(BertConfig(vocab_size=len(names), **shape)).save_pretrained(folder)
    return str(folder)


def plain_costs(
    method: GraphFormers, work: str, repeats: int, hardware: Hardware
) -> tuple[float, float]:
    """Milliseconds, and GiB with the weights and in training the optimiser's state."""
    bench = Bench(star_pairs(WORDS, method.neighbours), method.encoder, hardware, CENTRES // 2)
    bench.released, centres = method, np.arange(CENTRES)
    bench.edges = torch.tensor(centres).view(2, -1)
    batch: Callable[[], object]
    if work == "training":
        batch = bench.plain_trainer().step
    else:
        model = PlainGraphFormers(
            bench.untrained(method).network, bench.graph.text, method.neighbours
        )
        context = NeighbourSampler(bench.links, method.neighbours).fixed(centres)
        batch = partial(torch.no_grad()(hardware.autocast()(model)), centres, context)
    batch()
    taken = median(bench.seconds(batch) for _ in range(repeats))
    weights = sum(weight.nbytes for weight in bench.untrained(method).network.parameters())
    held = weights * (3 if work == "training" else 1)
    return 1000 * taken, (held + peak_bytes(batch, hardware.device)) / 2**30


def table_3(encoder: str, sizes: Sizes, hardware: Hardware) -> str:
    """No text is padded or repeated here, so the exact path has nothing to save."""
    shared = {"encoder": encoder, "max_tokens": TOKENS, "batch_size": CENTRES // 2}
    exact = GraphFormers.preset("paper", dropout=False, **shared)
    methods = {
        "Exact": exact,
        "Table": exact.replace(refresh_every=GraphFormers().refresh_every),
        "HASH-CODE, exact": HashCode.preset("paper", dropout=False, **shared),
    }
    ours = efficiency.measure(methods, sizes, device=hardware.device)
    rows = []
    for (work, count), costs in ours.groupby(["work", "neighbours"]):
        row, method = {"Work": work, "Neighbours": count}, exact.replace(neighbours=count)
        if costs["milliseconds"].notna().all():
            row["Plain, ms"], row["Plain, GiB"] = plain_costs(method, work, sizes.repeats, hardware)
        for cost in costs.itertuples():
            row |= {f"{cost.method}, ms": cost.milliseconds, f"{cost.method}, GiB": cost.GiB}
        rows.append(row)
    return tabulate(rows, "keys", "pipe", floatfmt=",.2f")


def _asp(nodes: int, device: str) -> str:
    return asp.side_by_side(ASP(), feature_graph(nodes), device, skip=["kNN, plain"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--neighbours", type=int, nargs="+", default=Sizes().neighbours)
    parser.add_argument("--nodes", type=int, nargs="+", default=[2000, 20_000], help="for ASP")
    given = parser.parse_args()
    hardware = Hardware.choose(given.device)
    print(f"{hardware}, torch {torch.__version__}\n", flush=True)
    with TemporaryDirectory() as folder:
        encoder = random_encoder(Path(folder))
        print(table_3(encoder, Sizes(neighbours=given.neighbours), hardware), flush=True)
    for nodes in given.nodes:
        table = isolated(_asp, nodes, given.device)
        print(f"\nASP on {nodes:,} nodes, fp32\n{table}", flush=True)


if __name__ == "__main__":
    main()
