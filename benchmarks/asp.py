"""Our ASP beside the plain one, in one run and in fp32.

python -m benchmarks.asp --dataset cora
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

import torch
from tabulate import tabulate
from torch_geometric.data import Data

import overtone as ot
from asp_lib import ASP
from asp_lib.asp import attribute_graph
from asp_lib.training import train
from benchmarks.isolated import peak_gigabytes
from benchmarks.plain_asp import PlainASP, plain_knn
from overtone.checkpoint import Checkpoint
from overtone.costs import seconds
from overtone.device import Hardware
from overtone.knn import knn_edges
from overtone.progress import say

LARGE = 10_000


def side_by_side(
    method: ASP, graph: Data, device: str, repeats: int = 3, skip: Sequence[str] = ()
) -> str:
    hardware = Hardware.choose(device, "fp32")
    timed = partial(seconds, device=hardware.device)
    method = method.replace(precision="fp32", patience=500)
    inputs = method.read(graph, hardware.device)
    method = method.decided(inputs)
    inputs.derived(attribute_graph, *method.knn_settings)

    def ours(epochs: int, **settings: object) -> float:
        """Through the real loop, so that its checks and copies of the best weights count."""
        network = method.replace(epochs=epochs, **settings).network(inputs).to(hardware.device)
        return timed(lambda: train(network, inputs, hardware, None, Checkpoint())) / epochs

    versions: dict[str, Callable[[], float]] = {
        "Epoch, default": partial(ours, 40 if inputs.num_nodes < LARGE else 10),
        "Epoch, exact": partial(ours, 6 if inputs.num_nodes < LARGE else 1, infonce="exact"),
    }
    if "Epoch, exact" in skip:
        del versions["Epoch, exact"]
    # Before the plain version raises the peak.
    peaks = {name: (version(), peak_gigabytes())[1] for name, version in versions.items()}

    find = partial(knn_edges, inputs.dense, method.k, method.metric)
    plain = PlainASP(method, inputs.dense, inputs.edges, find())
    optimiser = torch.optim.Adam(plain.parameters(), weight_decay=method.weight_decay)

    def plain_epoch() -> None:
        optimiser.zero_grad()
        if inputs.num_nodes < LARGE:
            plain.loss().backward()
        else:  # On pubmed, nine matrices and their gradients would take over 20 GB.
            for term in plain.terms():
                term.backward(retain_graph=True)
                del term
        optimiser.step()

    if inputs.num_nodes < LARGE:  # On a large graph it takes minutes, and warming up is no matter.
        plain_epoch()
    versions |= {"Epoch, plain": partial(timed, plain_epoch), "kNN": partial(timed, find)}
    if "kNN, plain" not in skip:
        versions["kNN, plain"] = partial(
            timed, partial(plain_knn, inputs.dense, method.k, method.metric)
        )
    rounds = [{name: version() for name, version in versions.items()} for _ in range(repeats)]
    peaks["Epoch, plain"] = peak_gigabytes()

    rows = []
    for name in versions:
        rival = f"{name.partition(',')[0]}, plain"
        gain = median(times[rival] / times[name] for times in rounds) if rival in versions else None
        rows.append([name, median(times[name] for times in rounds), gain, peaks.get(name)])
    return tabulate(rows, ["", "Seconds", "Times as fast", "Peak host GB"], floatfmt=".3g")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cora")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=5, help="times to alternate the versions")
    parser.add_argument("--skip-plain-knn", action="store_true", help="it takes minutes on pubmed")
    parser.add_argument("--skip-exact", action="store_true")
    options = parser.parse_args()

    skip = ["kNN, plain"] * options.skip_plain_knn + ["Epoch, exact"] * options.skip_exact
    method = ASP.tuned(options.dataset).replace(metric="jaccard")
    table = side_by_side(method, ot.load(options.dataset), options.device, options.rounds, skip)
    hardware = Hardware.choose(options.device, "fp32")
    say(f"\n{options.dataset} on {hardware}, medians of {options.rounds} rounds\n{table}")


if __name__ == "__main__":
    main()
