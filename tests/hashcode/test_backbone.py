import os

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch_geometric.data import Data
from transformers import AutoModel, AutoTokenizer

import overtone as ot
from benchmarks.graphformers import PlainObjective
from benchmarks.plain_graphformers import PlainGraphFormers
from hashcode_lib import GraphFormers, HashCode, corpus
from hashcode_lib.neighbours import NeighbourSampler
from overtone.graph import adjacency, distinct_edges, with_nodes

FAMILIES = ["bert", "roberta", "distilbert", "xlm-roberta", "camembert"]
large = pytest.mark.skipif(not os.environ.get("CI"), reason="a large download; set CI=true")
PRETRAINED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    pytest.param("google-bert/bert-base-uncased", marks=large),
    pytest.param("FacebookAI/roberta-base", marks=large),
    pytest.param("distilbert/distilbert-base-uncased", marks=large),
]


def assert_equals_hugging_face(encoder, texts, pooling, device="cpu"):
    graph = Data(edge_index=torch.empty(2, 0, dtype=torch.long), text=texts)
    method = GraphFormers(encoder=encoder, steps=0, pooling=pooling, precision="fp32")
    z = method.fit(graph, device=device).embed(graph)

    model, tokenizer = AutoModel.from_pretrained(encoder), AutoTokenizer.from_pretrained(encoder)
    for row, text in zip(z, texts, strict=True):
        inputs = tokenizer(text, truncation=True, max_length=32, return_tensors="pt")
        hidden = model(input_ids=inputs["input_ids"]).last_hidden_state[0]
        expected = hidden[0] if pooling == "cls" else hidden.mean(0)
        torch.testing.assert_close(row, normalize(expected, dim=0), atol=1e-5, rtol=0)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("family", FAMILIES)
def test_without_neighbours_it_is_the_hugging_face_model(
    make_encoder, graph, family, pooling, device
):
    texts = [*graph.text[:20], "", "w1 " * 100]
    assert_equals_hugging_face(make_encoder(family), texts, pooling, device)


@pytest.mark.parametrize("name", PRETRAINED)
def test_pretrained_encoders_match_and_train(hub, graph, name):
    texts = ["Spectral clustering.", "", "Über Graphen, 图", "A survey of " + "deep " * 50, "Trees"]
    assert_equals_hugging_face(hub(name), texts, "mean")
    model = HashCode.preset("smoke", encoder=name).fit(graph)
    assert model.embed(graph).isfinite().all()


@large
def test_the_paper_preset_trains_and_is_scored_with_bert_base(hub, graph):
    method = HashCode.preset("paper", steps=2)
    hub(method.encoder)
    small = with_nodes(graph, (torch.arange(160) % 8 == 0) & (torch.arange(160) < 100))
    (row,) = ot.compare([method], small, floors=False, store=False).itertuples()
    assert row.steps == 2
    assert 0 < row.MRR <= 1


def scrambled(method, graph, device):
    """An untrained model whose graph attention is far from its tame starting point."""
    model = method.replace(steps=0).fit(graph, device=device)
    for weight in model.network.graph_attention.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return model


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 0.03)])
@pytest.mark.parametrize("trained_layers", [None, 1, 2])
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_embedding_equals_the_plain_version(
    encoder, graph, pooling, trained_layers, precision, tolerance, device
):
    method = GraphFormers(
        encoder=encoder,
        pooling=pooling,
        trained_layers=trained_layers,
        neighbours=5,
        precision=precision,
    )
    model, nodes = scrambled(method, graph, device), np.arange(graph.num_nodes)
    context = NeighbourSampler(adjacency(distinct_edges(graph), len(nodes)), 5).fixed(nodes)
    with torch.no_grad():
        expected = PlainGraphFormers(model.network, graph.text, 5)(nodes, context)
    z = model.embed(graph)
    assert (z.dtype, z.device.type) == (torch.float32, "cpu")
    torch.testing.assert_close(z, normalize(expected).cpu(), atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"trained_layers": None, "refresh_every": 0},
        {"trained_layers": 2, "refresh_every": 0},
        {"trained_layers": 1},  # Here even the table is exact.
    ],
)
def test_exact_training_has_the_plain_gradients(encoder, graph, settings, device):
    method = GraphFormers(encoder=encoder, neighbours=5, precision="fp32", **settings)
    model, edges = scrambled(method, graph, device), distinct_edges(graph)
    texts, links = model.read(graph, for_training=True), adjacency(edges, graph.num_nodes)
    plain = PlainObjective(texts, links, method, 0)
    plain.plain = PlainGraphFormers(model.network, graph.text, 5)
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]

    ours, expected = (
        torch.autograd.grad(objective(edges[:, ::20].numpy())["link"], weights)
        for objective in (method.objective(texts, links, 0), plain)
    )
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-3)


def test_the_shared_trunk_never_serves_another_encoder_text_or_depth(make_encoder, tiny, graph):
    edited = graph.clone()
    edited.text = ["w9", *graph.text[1:]]
    base = GraphFormers(**tiny).replace(steps=0)
    for method, data in [
        (base.replace(encoder=make_encoder(seed=1)), graph),
        (base.replace(trained_layers=1), graph),
        (base.replace(max_tokens=4), graph),
        (base.replace(precision="bf16"), graph),
        (base, edited),
    ]:
        base.fit(graph).embed(graph)
        after_another_run = method.fit(data).embed(data)
        corpus.Corpus.forget()
        torch.testing.assert_close(after_another_run, method.fit(data).embed(data))
