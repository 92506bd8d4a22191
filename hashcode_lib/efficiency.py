"""Table 3: the time and the peak memory of one mini-batch, as the neighbours grow."""

from collections.abc import Mapping
from itertools import chain, product
from statistics import median
from typing import Annotated

import numpy as np
import pandas as pd
import torch
from pydantic import BeforeValidator, Field, PositiveInt
from torch_geometric.data import Data

from hashcode_lib.corpus import Corpus
from hashcode_lib.embedding import embed_nodes
from hashcode_lib.method import LinkMethod
from hashcode_lib.training import Trainer
from overtone.costs import peak_bytes, seconds
from overtone.device import DeviceLike
from overtone.graph import adjacency, distinct_edges, text_graph
from overtone.memory import available_bytes
from overtone.options import Options
from overtone.progress import Countdown

CENTRES, TOKENS = 32, 16
WORK = ("encoding", "training")


class Sizes(Options):
    neighbours: Annotated[
        tuple[PositiveInt, ...],
        BeforeValidator(lambda counts: [counts] if isinstance(counts, int) else counts),
        Field(min_length=1),
    ] = (3, 5, 10, 20, 50, 100, 200)
    repeats: PositiveInt = 3


def measure(
    methods: Mapping[str, LinkMethod], sizes: Sizes, *, device: DeviceLike = None
) -> pd.DataFrame:
    """One row per method, work and neighbour count, with the median of the timings.

    Every neighbour is distinct, and nothing that one batch computed serves the next. A size
    that would not fit in memory gets NaN.
    """
    counts, rows = sorted(set(sizes.neighbours)), []
    countdown = Countdown(len(methods) * len(WORK) * len(counts))
    for work, (name, method) in product(WORK, methods.items()):
        bench, bytes_per_text = Bench(method, device), 0.0
        for count in counts:
            taken = memory = np.nan
            if bytes_per_text * (count + 1) < available_bytes(bench.device):
                taken, held, allocated = bench.measure(work, count, sizes.repeats)
                memory, bytes_per_text = held + allocated, allocated / (count + 1)
            facts = {"method": name, "work": work, "neighbours": count}
            costs = {"milliseconds": 1000 * taken, "GiB": memory / 2**30}
            rows.append(facts | costs | {"device": str(bench.model.hardware)})
            countdown.done(f"{name}, {work}, {count} neighbours", stored=False)
    return pd.DataFrame(rows)


def notes(method: LinkMethod, sizes: Sizes) -> list[str]:
    layers = "all" if method.trained_layers is None else f"the top {method.trained_layers}"
    gradients = "carry no gradient" if method.refresh_every else "are trained through"
    return [
        f"{CENTRES} centres, {TOKENS} tokens a text, and no neighbour twice. Times are medians of "
        f"{sizes.repeats}, without tokenising. Memory is torch's tensors, with the weights and in "
        "training the optimiser's state.",
        f"Encoder: {method.encoder}. Layers trained: {layers}. Neighbours {gradients}.",
        "The paper used BERT-base, and does not say whether it timed encoding or training.",
    ]


def findings(costs: pd.DataFrame) -> str:
    """How each method's training cost grows, and what it costs beside the last method."""
    training = costs[costs["work"] == "training"].dropna()
    times = training.pivot(index="neighbours", columns="method", values="milliseconds").dropna()
    *others, base = names = list(training["method"].unique())
    few, many = times.index[[0, -1]]
    growth, ratio = times.loc[many] / times.loc[few], times.div(times[base], axis=0)
    lines = [f"{n} takes {growth[n]:.1f}x as long at {many} neighbours as at {few}." for n in names]
    lines += [
        f"{name} takes {ratio.loc[few, name]:.2f}x the time of {base} at {few} neighbours, and "
        f"{ratio.loc[many, name]:.2f}x at {many}."
        for name in others
    ]
    return "\n".join(lines)


class Bench:
    def __init__(self, method: LinkMethod, device: DeviceLike) -> None:
        self.method = method.replace(max_tokens=TOKENS, batch_size=CENTRES // 2, steps=None)
        self.model = self.method.replace(steps=0).fit(star_pairs(["a"], 1), device=device)
        self.device = self.model.hardware.device
        vocabulary = self.model.network.encoder.tokenizer.get_vocab()
        self.words = sorted(word for word in vocabulary if word.isascii() and word.isalnum())

    def measure(self, work: str, count: int, repeats: int) -> tuple[float, int, int]:
        """Seconds, the bytes held between batches, and the most that one batch adds to them."""
        graph, hardware = star_pairs(self.words, count), self.model.hardware
        method = self.method.replace(neighbours=count)
        links = adjacency(distinct_edges(graph), graph.num_nodes)
        corpus, centres = Corpus(self.model.network, graph, cached=False), np.arange(CENTRES)
        objective = method.objective(corpus, links, 0)
        trainer = Trainer(objective, torch.tensor(centres).view(2, -1), method, hardware, 0)

        def encode() -> None:
            with hardware.autocast():
                embed_nodes(corpus, objective.sampler, centres)

        def train() -> None:
            objective.forget()
            trainer.step()

        batch = encode if work == "encoding" else train
        batch()  # Warms up, and creates the optimiser's state.
        taken = median(seconds(batch, self.device) for _ in range(repeats))
        moments = (state.values() for state in trainer.optimizer.state.values())
        held = sum(tensor.nbytes for tensor in chain(self.model.network.parameters(), *moments))
        return taken, held, peak_bytes(batch, self.device)


def star_pairs(words: list[str], neighbours: int) -> Data:
    """`CENTRES` centres linked in pairs, each with `neighbours` leaves, and random full texts."""
    centres, rng = np.arange(CENTRES), np.random.default_rng(0)
    leaves = np.stack([centres.repeat(neighbours), CENTRES + np.arange(CENTRES * neighbours)])
    picks = rng.integers(len(words), size=(CENTRES * (neighbours + 1), TOKENS))
    texts = [" ".join(words[word] for word in text) for text in picks]
    return text_graph(np.hstack([centres.reshape(2, -1), leaves]), texts)
