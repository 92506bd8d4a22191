"""The base of every method on text: settings in, a model trained on links out."""

import json
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from hashcode_lib.corpus import Corpus
from hashcode_lib.model import FittedModel, TextGraphModel
from hashcode_lib.network import Network
from hashcode_lib.objective import LinkObjective, Objective
from hashcode_lib.settings import BackboneSettings, LinkSettings
from hashcode_lib.training import Trainer, train
from overtone.checkpoint import checkpoint_for
from overtone.device import DeviceLike, Hardware
from overtone.disk import MAPPED_ABOVE
from overtone.evaluation.links import directed, hold_out
from overtone.floors import FLOOR_HOPS, FrozenText
from overtone.graph import adjacency, checked_edges, distinct_edges, node_texts, user_mask, without
from overtone.launch import helpers
from overtone.memory import require_memory
from overtone.method import Interrupted, Method, Space, Watch
from overtone.progress import say
from overtone.saved import Saved, read_model
from overtone.text.encoder import TextEncoder, TextMethod
from overtone.text.pretrained import encoder_shape

ACTIVATION_BYTES = 30  # For each token, dimension and trained layer, in bf16.
# Every trial behind the quick preset, by class. `python -m hashcode_lib.search` writes it.
SEARCH_FILE = Path(__file__).with_name("search.json")


class LinkLearner(LinkSettings):
    """`fit`, `load` and the floors. A subclass gives its model, and what that is trained on."""

    def fit(
        self,
        graph: Data,
        *,
        seed: int = 0,
        validation: Tensor | None = None,
        device: DeviceLike = None,
        watch: Watch | None = None,
        checkpoints: str | Path | None = None,
        processes: int = 1,
    ) -> Any:
        """Train on the graph's text and edges. Labels are never read.

        `validation` [2, edges] decides when to stop, and is kept out of training even if the
        graph holds it. Without it, 5% of the graph's edges serve. `watch` sees each step.
        With a folder of `checkpoints`, a fit that was cut off resumes. `processes` on this
        machine, one for each GPU, share each batch.
        """
        first = Hardware.choose(device, self.precision).device
        work = partial(self._fit, graph, seed, validation, checkpoints)
        with helpers(processes, first, work):
            return work(first, watch)

    def _fit(
        self,
        graph: Data,
        seed: int,
        validation: Tensor | None,
        checkpoints: str | Path | None,
        device: torch.device,
        watch: Watch | None = None,
    ) -> Any:
        num_nodes, edges = len(node_texts(graph)), distinct_edges(graph)
        hardware = Hardware.choose(device, self.precision)
        shape = encoder_shape(self.encoder, self.layers)
        require_memory(
            type(self).__name__, self.memory(graph, edges.shape[1], *shape), hardware.device
        )
        say(f"{type(self).__name__} on {hardware}")
        with hardware.seeded(seed):
            model = self.start(graph, hardware)
            if self.steps != 0:
                checkpoint = checkpoint_for(
                    checkpoints, self, graph, validation, seed, hardware, watch
                )
                edges, validation = _split_off(edges, validation, num_nodes)
                objective = self.task(model, graph, edges, seed)
                trainer = Trainer(objective, edges, self, hardware, seed, watch)
                model.training = train(trainer, directed(validation, user_mask(graph)), checkpoint)
        if model.training.interrupted:
            raise Interrupted(model)
        return model

    @classmethod
    def load(cls, folder: str | Path, *, device: DeviceLike = None) -> Any:
        """The model that `save` wrote to `folder`. It needs no network, and works on any device."""
        saved = read_model(folder, cls)
        hardware = Hardware.choose(device, saved.method.precision)
        with hardware.seeded(0):  # The caller's random state stays as it was.
            model = saved.method.restore(saved, hardware)
        model.training = saved.training
        return model

    def memory(self, graph: Data, edges: int, dim: int, layers: int) -> dict[str, float]:
        """The least bytes that a fit takes with an encoder of this shape, by what shrinks them."""
        raise NotImplementedError

    def start(self, graph: Data, hardware: Hardware) -> Any:
        """The untrained model."""
        raise NotImplementedError

    def restore(self, saved: Saved[Any], hardware: Hardware) -> Any:
        raise NotImplementedError

    def task(self, model: Any, graph: Data, edges: Tensor, seed: int) -> Objective:
        """The objective that trains `model` on `edges`."""
        raise NotImplementedError

    def untrained(self) -> Method:
        return self.replace(steps=0)

    def floors(self) -> dict[str, Method]:
        frozen = FrozenText(**self.model_dump(include=set(TextMethod.model_fields)))
        return {
            "Untrained": self.untrained(),
            "Frozen text": frozen,
            "Frozen text, propagated": frozen.replace(hops=FLOOR_HOPS),
        }


class LinkMethod(BackboneSettings, LinkLearner):
    """A subclass says which network reads a node, and may add losses of its own."""

    space: ClassVar[Space] = {
        "learning_rate": [5e-4, 1e-3],
        "graph_learning_rate": [3e-4, 2e-3],
    }
    fitted: ClassVar[type[FittedModel]] = TextGraphModel

    @classmethod
    def preset_settings(cls, name: str) -> dict[str, Any]:
        return cls.untuned_settings(name) | (cls.best_trial() if name == "quick" else {})

    @classmethod
    def untuned_settings(cls, name: str) -> dict[str, Any]:
        return super().preset_settings(name)

    @classmethod
    def best_trial(cls) -> dict[str, Any]:
        trials = cls.trials()
        return max(trials, key=lambda trial: trial["validation"])["settings"] if trials else {}

    @classmethod
    def trials(cls) -> list[dict[str, Any]]:
        """The settings tried for `quick` on dblp, with their validation scores."""
        searches = json.loads(SEARCH_FILE.read_bytes())
        return next((searches[c.__name__] for c in cls.__mro__ if c.__name__ in searches), [])

    def memory(self, graph: Data, edges: int, dim: int, layers: int) -> dict[str, float]:
        texts, trained = node_texts(graph), min(self.trained_layers or layers, layers)
        sample = texts[:: 1 + len(texts) // 1000]
        tokens = fmean(min(self.max_tokens, 2 + len(text[:10_000].split())) for text in sample)
        ends = 2 * min(self.batch_size, edges) * (self.steps != 0)
        context = min(ends * min(self.neighbours, 2 * edges / len(texts)), len(texts))
        read = ends + context * (self.refresh_every == 0)
        table = min(4 * dim * len({*texts}) * trained, MAPPED_ABOVE)
        activations = ACTIVATION_BYTES * read * tokens * dim * trained
        return {
            "Use a narrower encoder, or lower trained_layers": 4 * dim * len(texts) + table,
            "Lower batch_size, max_tokens or trained_layers": activations + 16 * ends**2,
        }

    def start(self, graph: Data, hardware: Hardware) -> FittedModel:
        network = self.network(TextEncoder(self, hardware.device), graph)
        return self.fitted(self, network.to(hardware.device).eval(), hardware)

    def restore(self, saved: Saved[Any], hardware: Hardware) -> FittedModel:
        network = self.blank(TextEncoder(self, hardware.device), saved.shape)
        network.load_state_dict(network.encoder.state_dict(prefix="encoder.") | saved.weights)
        return self.fitted(self, network.to(hardware.device).eval(), hardware)

    def task(self, model: FittedModel, graph: Data, edges: Tensor, seed: int) -> Objective:
        corpus = model.read(graph, for_training=True)
        return self.objective(corpus, adjacency(edges, len(corpus.texts)), seed)

    def blank(self, encoder: TextEncoder, shape: dict[str, Any]) -> Network:
        """A network for saved weights to go into, from what `Network.shape` gave."""
        return self.network(encoder, Data())

    def network(self, encoder: TextEncoder, graph: Data) -> Network:
        raise NotImplementedError

    def objective(self, corpus: Corpus, links: csr_array, seed: int) -> LinkObjective:
        return LinkObjective(corpus, links, self, seed)


def _split_off(edges: Tensor, validation: Tensor | None, num_nodes: int) -> tuple[Tensor, Tensor]:
    if validation is None:
        return hold_out(edges)
    validation = checked_edges(validation, num_nodes, "validation")
    edges = without(edges, validation, num_nodes)
    if not edges.numel() or validation.shape[1] < 2:
        raise ValueError("Training needs at least 2 validation edges, and 1 more in the graph.")
    # Edges often come sorted, and a block of one node's edges would hold no rivals.
    return edges, validation[:, torch.randperm(validation.shape[1], generator=torch.Generator())]
