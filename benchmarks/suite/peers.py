"""The same work in the libraries that users would otherwise reach for."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.data import Data
from torch_geometric.nn import DeepGraphInfomax, GCNConv, Sequential

from asp_lib import DGI
from overtone.device import Hardware
from overtone.evaluation.labels import Labels
from overtone.evaluation.probe import STRENGTHS
from overtone.text.encoder import TextMethod

# On a CPU its default of 32 is as fast as 128, and faster than 512.
SENTENCES_AT_ONCE = {"cpu": 32, "cuda": 1024}


def sentence_transformers(settings: TextMethod, hardware: Hardware) -> Callable[..., object]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(settings.encoder, device=str(hardware.device))
    model.max_seq_length = settings.max_tokens
    return hardware.autocast()(
        partial(model.encode, batch_size=SENTENCES_AT_ONCE[hardware.device.type])
    )


def knn(x: Tensor, k: int) -> object:
    """Euclidean on unit rows: the same neighbours as its cosine search, and much faster."""
    return NearestNeighbors(n_neighbors=k, algorithm="brute").fit(normalize(x).numpy()).kneighbors()


def probe(z: Tensor, labels: Labels) -> np.ndarray:
    x, y = z.numpy(), labels.y.numpy()
    train, validation = labels.train.numpy(), labels.validation.numpy()
    models = [LogisticRegression(C=1 / s, max_iter=500).fit(x[train], y[train]) for s in STRENGTHS]
    return max(models, key=lambda model: model.score(x[validation], y[validation])).predict(x)


def infomax(settings: DGI, graph: Data) -> None:
    device = Hardware.choose().device
    x, edges = normalize(graph.x, p=1).to(device), graph.edge_index.to(device)
    layers = [(GCNConv(x.shape[1], settings.width, cached=True), "x, edges -> x"), nn.PReLU()]
    model = DeepGraphInfomax(
        settings.width,
        encoder=Sequential("x, edges", layers),
        summary=lambda z, *_: z.mean(dim=0).sigmoid(),
        corruption=lambda x, edges: (x[torch.randperm(len(x), device=device)], edges),
    ).to(device)
    optimiser = torch.optim.Adam(model.parameters(), settings.learning_rate)
    for _ in range(settings.epochs):
        optimiser.zero_grad()
        model.loss(*model(x, edges)).backward()
        optimiser.step()
