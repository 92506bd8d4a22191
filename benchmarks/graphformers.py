"""Our path beside the plain GraphFormers, in one run and at one precision.

python -m benchmarks.graphformers --dataset dblp
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

import overtone as ot
from benchmarks.plain_graphformers import PlainGraphFormers
from hashcode_lib import GraphFormers, HashCode
from hashcode_lib.corpus import Corpus
from hashcode_lib.losses import link_loss
from hashcode_lib.model import TextGraphModel
from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.objective import LinkObjective
from hashcode_lib.training import Trainer
from overtone.costs import seconds
from overtone.device import Hardware
from overtone.graph import adjacency, distinct_edges
from overtone.progress import say
from overtone.text.pretrained import load_pretrained

# The released code's shape of work: the whole encoder is trained, with 5 neighbours.
RELEASED: dict[str, Any] = {"trained_layers": None, "neighbours": 5}
# Per device: centres in one plain pass, and steps in one timing of a path that reuses nothing.
PLAIN_BATCH = {"cpu": 32, "cuda": 512}
SHORT_RUN = {"cpu": 2, "cuda": 10}


class PlainObjective(LinkObjective):
    """The same batches and the same loss, through the plain model."""

    plain: PlainGraphFormers

    def forward(self, pairs: np.ndarray) -> dict[str, Tensor]:
        batch = self.draw(pairs)
        ends = self.plain(batch.ends, batch.context).float()
        with self.full_precision():
            return {"link": link_loss(ends, batch.rivals, self.link_temperature)}


class Bench:
    def __init__(self, graph: Data, encoder: str, hardware: Hardware, batch_size: int) -> None:
        self.graph, self.hardware = graph, hardware
        self.edges = distinct_edges(graph)
        self.links = adjacency(self.edges, graph.num_nodes)
        self.common: dict[str, Any] = {"encoder": encoder, "precision": hardware.precision}
        self.common["batch_size"] = batch_size
        self.released = GraphFormers(**self.common, **RELEASED)

    def seconds(self, work: Callable[[], object]) -> float:
        return seconds(work, self.hardware.device)

    def untrained(self, method: GraphFormers) -> TextGraphModel:
        return method.replace(steps=0).fit(self.graph, device=self.hardware.device)

    def embedding(self) -> str:
        """The whole graph, tokenising included, against samples before and after it."""
        model, batch = self.untrained(self.released), PLAIN_BATCH[self.hardware.device.type]
        plain = PlainGraphFormers(model.network, self.graph.text, self.released.neighbours)
        sampler = NeighbourSampler(self.links, self.released.neighbours)
        sample = np.random.default_rng(0).integers(self.graph.num_nodes, size=(20, batch))
        outputs: dict[str, Tensor] = {}

        @torch.no_grad()
        def run_plain() -> None:
            with self.hardware.autocast():
                states = [plain(nodes, sampler.fixed(nodes)) for nodes in sample]
            outputs["plain"] = normalize(torch.cat(states)).cpu()

        def run_ours() -> None:
            outputs["ours"] = model.embed(self.graph)

        run_plain()
        model.embed(Data(edge_index=torch.tensor([[0], [1]]), text=self.graph.text[:5000]))
        before, ours, after = (self.seconds(work) for work in (run_plain, run_ours, run_plain))
        rates = {"Plain": 2 * sample.size / (before + after), "Ours": self.graph.num_nodes / ours}
        error = (outputs["ours"][sample.ravel()] - outputs["plain"]).abs().max()
        rows = [(name, rate, rate / rates["Plain"]) for name, rate in rates.items()]
        table = _table(rows, ["Embedding", "Nodes/s", "Speed-up"])
        return f"{table}\n\nLargest difference between the two, on unit vectors: {error:.1e}"

    def training(self) -> str:
        """Each path between two timings of the plain one, so that drift in speed cancels."""
        short, cycle = SHORT_RUN[self.hardware.device.type], self.released.refresh_every
        five = HashCode(**self.common, **RELEASED)
        quick = HashCode.preset("quick", **self.common)
        paths = {
            "Link loss, exact": (self.released.replace(refresh_every=0), 3 * short),
            "Link loss, neighbour table": (self.released, cycle),
            "Link loss, quick preset": (GraphFormers.preset("quick", **self.common), quick.steps),
            "Five losses, exact": (five.replace(refresh_every=0), 2 * short),
            "Five losses, neighbour table": (five, cycle),
            "Five losses, quick preset": (quick, quick.steps),
        }
        plain = self.plain_trainer()
        plain.step()
        plain_rates, rows = [self._rate(lambda: plain, short)], []
        for name, (method, steps) in paths.items():
            model = self.untrained(method)
            self._rate(partial(self.trainer, method, model), short // 2)  # Warms up.
            Corpus.forget()
            rate = self._rate(partial(self.trainer, method, model), steps or 0)
            plain_rates.append(self._rate(lambda: plain, short))
            rows.append((name, rate, rate / np.mean(plain_rates[-2:])))
            say(f"{name}: {rate:.1f} pairs/s, plain {plain_rates[-1]:.1f}")
        rows.insert(0, ("Plain, link loss", float(np.mean(plain_rates)), 1.0))
        return _table(rows, ["Training", "Pairs/s", "Speed-up"])

    def _rate(self, make_trainer: Callable[[], Trainer], steps: int) -> float:
        """Pairs per second. Tokenising and filling every cache and table count as training."""

        def work() -> None:
            trainer = make_trainer()
            for _ in range(steps):
                trainer.step()

        return steps * self.released.batch_size / self.seconds(work)

    def trainer(self, method: GraphFormers, model: TextGraphModel) -> Trainer:
        objective = method.objective(model.read(self.graph, for_training=True), self.links, 0)
        return Trainer(objective, self.edges, method, self.hardware, 0)

    def plain_trainer(self, steps: int | None = None) -> Trainer:
        model = self.untrained(self.released)
        corpus = model.read(self.graph, for_training=True)
        objective = PlainObjective(corpus, self.links, self.released, 0)
        objective.plain = PlainGraphFormers(model.network, corpus.texts, self.released.neighbours)
        return Trainer(objective, self.edges, self.released.replace(steps=steps), self.hardware, 0)


def _table(rows: list[tuple[str, float, float]], headers: list[str]) -> str:
    cells = [(name, f"{rate:,.1f}", f"{ratio:.1f}x") for name, rate, ratio in rows]
    return tabulate(cells, headers, "pipe", disable_numparse=True)


def _random_bert_base(tokenizer_of: str, folder: Path) -> str:
    from transformers import BertConfig, BertModel

    tokenizer = load_pretrained(tokenizer_of)[1]
    tokenizer.save_pretrained(folder)
    BertModel(BertConfig(vocab_size=len(tokenizer))).save_pretrained(folder)
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="dblp")
    parser.add_argument("--encoder", default=GraphFormers().encoder)
    parser.add_argument("--batch-size", type=int, default=64, help="edges per training step")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=["auto", "bf16", "fp32"])
    parser.add_argument(
        "--bert-base", action="store_true", help="time random weights in BERT-base's shape"
    )
    options = parser.parse_args()

    hardware = Hardware.choose(options.device, options.precision)
    graph = ot.split_links(ot.load(options.dataset)).train
    with TemporaryDirectory() as folder:
        encoder = options.encoder
        if options.bert_base:
            encoder = _random_bert_base(encoder, Path(folder))
        bench = Bench(graph, encoder, hardware, options.batch_size)
        shape = "BERT-base's shape" if options.bert_base else encoder
        print(f"{options.dataset}, {shape}, {hardware}, torch {torch.__version__}\n", flush=True)
        print(f"{bench.embedding()}\n", flush=True)
        print(bench.training())


if __name__ == "__main__":
    main()
