"""Each baseline against its formula, computed one node at a time on the Hugging Face model."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity, leaky_relu, normalize
from torch_geometric.data import Data

import hashcode_lib as lib
import overtone as ot
from hashcode_lib.baselines.heterformer import UNKNOWN
from overtone.evaluation.links import LinkSplit
from overtone.graph import adjacency, distinct_edges, user_mask, with_edges, with_nodes

ALL = [getattr(lib, name) for name in lib.__all__ if name != "HashCodePlus"]
CASCADES = [m for m in ALL if m not in (lib.BERT, lib.GraphFormers, lib.HashCode, lib.Heterformer)]


def make(method, settings):
    frozen = {"trained_layers": 0} if method in (lib.MeanSAGE, lib.GAT) else {}
    return method(**settings | frozen)


def scrambled(method, graph, device="cpu"):
    """An untrained model whose new weights are far from their tame starting points."""
    model = method.replace(steps=0).fit(graph, device=device)
    for name, weight in model.network.named_parameters():
        if weight.requires_grad and not name.startswith("encoder."):
            torch.nn.init.normal_(weight, std=0.3)
    return model


def neighbours(graph):
    links = adjacency(distinct_edges(graph), graph.num_nodes)
    return np.split(links.indices, links.indptr[1:-1])


def token_states(encoder, text):
    """[layers + 1, tokens, dim]"""
    ids = encoder.tokenizer(text, truncation=True, max_length=32, return_tensors="pt")["input_ids"]
    return torch.cat(encoder.model(input_ids=ids, output_hidden_states=True).hidden_states)


def plain_gat(layer, centre, around, inside):
    heads = []
    for weight, bias, a1, a2 in zip(layer.weight, layer.bias, *layer.attention, strict=True):
        u = torch.cat([centre[None], around]) @ weight.T
        alpha = leaky_relu(u[0] @ a1 + u @ a2, 0.2).softmax(0)
        heads.append(leaky_relu(alpha @ u + bias + inside * centre, 0.2))
    return torch.stack(heads).mean(0)


def plain_cascade(method, network, graph):
    tokens = [token_states(network.encoder, text)[-1] for text in graph.text]
    if method in (lib.TwinBERT, lib.TextGNN):
        c = torch.stack([(h @ network.token_weights).softmax(0) @ h for h in tokens])
    else:
        c = torch.stack([h.mean(0) for h in tokens])
    layer, users, rows = network.aggregator, user_mask(graph), []
    for node, others in enumerate(neighbours(graph)):
        if method is lib.TwinBERT:
            rows.append(c[others].mean(0) if users[node] and len(others) else c[node])
        elif "SAGE" in method.__name__:
            m = c[others] if method is lib.MeanSAGE else layer.message[0](c[others]).relu()
            m = m if len(m) else torch.zeros_like(c[:1])
            a = m.amax(0) if method is lib.BERTMaxSAGE else m.mean(0)
            rows.append((layer.combine.weight @ torch.cat([c[node], a])).relu())
        else:
            z = plain_gat(layer, c[node], c[others], inside=method is lib.AdsGNN)
            rows.append(torch.cat([c[node], z]) if method is lib.TextGNN else z)
    return normalize(torch.stack(rows))


@pytest.mark.parametrize("method", CASCADES)
@pytest.mark.parametrize("data", ["graph", "shop"])
def test_a_cascade_equals_its_formula_in_value_and_gradient(method, data, tiny, request):
    graph = request.getfixturevalue(data)
    graph = with_nodes(graph, torch.arange(graph.num_nodes) % 8 < 2)
    settings = make(method, tiny | {"refresh_every": 0})
    model = scrambled(settings, graph)
    expected = plain_cascade(method, model.network, graph)
    torch.testing.assert_close(model.embed(graph), expected.detach(), atol=1e-5, rtol=0)

    corpus, nodes = model.read(graph, for_training=True), np.arange(graph.num_nodes)
    objective = settings.objective(corpus, adjacency(distinct_edges(graph), len(nodes)), 0)
    ours = model.network.read_nodes(corpus, nodes, objective.sampler.fixed(nodes), objective.states)
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]
    direction = torch.randn_like(expected)
    gradients = [torch.autograd.grad(z, weights, direction) for z in (normalize(ours), expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("data", ["graph", "shop"])
def test_heterformer_equals_its_formula(data, tiny, request):
    graph = request.getfixturevalue(data)
    model = scrambled(lib.Heterformer(**tiny), graph)
    network, users = model.network, user_mask(graph)
    attention = network.graph_attention
    vectors = network.user_projection(network.user_vectors.weight[np.cumsum(users)])
    states = [
        vectors[node].expand(4, 1, -1) if users[node] else token_states(network.encoder, text)
        for node, text in enumerate(graph.text)
    ]

    def slot(centre, others, level):
        around = torch.stack([centre, *(states[other][level].mean(0) for other in others)])
        q, k, v = attention.query(centre), attention.key(around), attention.value(around)
        shares = ((q * k).view(-1, 4, 8).sum(2) / 8**0.5).softmax(0)
        return (shares[..., None] * v.view(-1, 4, 8)).sum(0).flatten()

    rows = []
    for node, others in enumerate(neighbours(graph)):
        hidden = states[node][1]
        for level in (1, 2):
            kinds = [others[~users[others]], others[users[others]]] if len(others) else []
            slots = [slot(hidden.mean(0), kind, level)[None] for kind in kinds]
            hidden = network.encoder.layers[level](torch.cat([*slots, hidden])[None])[0][
                len(slots) :
            ]
        rows.append(hidden.mean(0))
    torch.testing.assert_close(model.embed(graph), normalize(torch.stack(rows)), atol=1e-5, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("trained_layers", [None, 1])
def test_one_tower_equals_the_encoder_on_each_pair(tiny, shop, trained_layers):
    model = scrambled(lib.BERT(**tiny | {"trained_layers": trained_layers}, neighbours=6), shop)
    network, encoder, around = model.network, model.network.encoder, neighbours(shop)
    pairs = torch.tensor([[0, 1, 5, 160, 170, 3], [9, 1, 0, 8, 30, 200]])

    def side(node):
        """Token ids, and their states below the top layer."""
        parts = [node] if node < 160 else around[node]
        ids = [encoder.tokenizer(shop.text[p])["input_ids"][: 32 // len(parts)] for p in parts]
        states = [token_states(encoder, shop.text[p])[2, : 32 // len(parts)] for p in parts]
        return torch.cat(list(map(torch.tensor, ids))), torch.cat(states)

    expected = []
    for (query, query_states), (key, key_states) in (map(side, pair) for pair in pairs.T.tolist()):
        is_key = torch.arange(len(query) + len(key)) >= len(query)
        hidden, layers = torch.cat([query_states, key_states])[None], encoder.layers[2:]
        if trained_layers is None:
            ids, layers = torch.cat([query, key])[None], encoder.layers
            hidden = encoder.model.embeddings(input_ids=ids, token_type_ids=is_key.long()[None])
        hidden = hidden + is_key[:, None] * network.key_segment
        for layer in layers:
            hidden = layer(hidden)
        similarity = cosine_similarity(hidden[0, ~is_key].mean(0), hidden[0, is_key].mean(0), dim=0)
        expected.append(similarity + hidden[0, 0] @ network.head / 32)
    torch.testing.assert_close(model.score_pairs(shop, pairs), torch.stack(expected))
    assert not hasattr(model, "embed")


@pytest.mark.parametrize("method", [m for m in ALL if m not in (lib.GraphFormers, lib.HashCode)])
def test_training_beats_the_untrained_model(method, tiny, device):
    """One word tells a node's topic, and five are noise, which training has to discount."""
    rng, nodes = np.random.default_rng(0), np.arange(800)
    texts = [" ".join(f"w{n}" for n in [v % 24, *rng.integers(24, 48, size=5)]) for v in nodes]
    edges = np.stack([nodes, nodes % 24 + 24 * rng.integers(33, size=800)])
    graph = Data(edge_index=torch.tensor(edges), text=texts)
    rates = {"learning_rate": 3e-3, "graph_learning_rate": 1e-2}
    trained = make(method, tiny | rates | {"steps": 80, "batch_size": 32})
    line_up = {"trained": trained, "untrained": trained.untrained()}
    results = ot.compare(line_up, graph, device=device, store=False, floors=False)
    assert results["MRR"][0] > 1.2 * results["MRR"][1]


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    "path",
    [{"precision": "bf16"}, {"trained_layers": None, "refresh_every": 0, "pooling": "cls"}],
    ids=["fast", "paper"],
)
def test_every_method_trains_on_users_and_items_and_repeats_itself(
    method, path, tiny, shop, device
):
    settings = make(method, tiny | path | ({"scored_queries": 8} if method is lib.BERT else {}))
    twice = ot.compare([settings] * 2, shop, device=device, store=False, floors=False)
    assert (twice["steps"] == 6).all()
    assert twice["MRR"][0] > 1 / twice["candidates"][0]
    if device == "cpu":
        assert (twice["ranks"][0].values == twice["ranks"][1].values).all()


@pytest.mark.parametrize("method", ALL)
def test_a_graph_without_edges_gets_finite_output(method, tiny, graph):
    model = make(method, tiny).fit(graph)
    bare = Data(edge_index=torch.empty(2, 0, dtype=torch.long), text=["", "w1 图"])
    pair = torch.tensor([[0], [1]])
    output = model.score_pairs(bare, pair) if method is lib.BERT else model.embed(bare)
    assert output.isfinite().all()


def test_a_heterformer_user_learns_nothing_of_a_held_out_pair(tiny, shop, monkeypatch):
    """Other test pairs leave every weight and embedding as it was, and so do validation pairs."""
    method, split, seen = lib.Heterformer(**tiny), ot.split_links(shop), []

    class Watched:
        def fit(self, graph, **options):
            model = method.fit(graph, **options)
            seen.append((model.network.state_dict(), model.embed(graph)))
            return model

    ot.compare([Watched()], shop, device="cpu")
    others = split.validation[:, :10], torch.stack([split.test[0], split.test[1].roll(1)])
    monkeypatch.setattr(
        "overtone.evaluation.tasks.link.split_links", lambda _: LinkSplit(split.train, *others)
    )
    ot.compare([Watched()], shop, device="cpu")
    assert seen[0][0]["user_vectors.weight"].any()
    torch.testing.assert_close(*seen, atol=0, rtol=0)


def test_a_user_whose_every_pair_is_held_out_stays_unknown(tiny, shop):
    held = shop.edge_index[:, shop.edge_index[1] == 160]
    model = lib.Heterformer(**tiny | {"steps": 60, "patience": 9}).fit(shop, validation=held)
    learned = model.network.user_vectors.weight.any(dim=1)
    assert not learned[[UNKNOWN, 1]].any()
    assert learned[2:].all()


def test_users_are_recognised_by_id_and_never_by_their_place_in_another_graph(tiny, shop):
    anonymous = shop.clone()
    shop.node_id = [f"n{node}" for node in range(280)]
    kept = torch.arange(280) != 3
    method = lib.Heterformer(**tiny | {"steps": 40})
    models = [method.fit(data, device="cpu") for data in (shop, anonymous)]
    without_3 = with_edges(shop, shop.edge_index[:, shop.edge_index[0] != 3])
    expected = models[0].embed(without_3)[kept]
    torch.testing.assert_close(models[0].embed(with_nodes(shop, kept)), expected)

    strangers = models[1].embed(with_nodes(anonymous, kept))
    torch.nn.init.zeros_(models[1].network.user_vectors.weight)
    torch.testing.assert_close(strangers, models[1].embed(with_nodes(anonymous, kept)))


def test_a_user_is_set_against_items_only_and_never_sees_its_target(tiny, shop):
    method, edges = lib.Heterformer(**tiny), distinct_edges(shop)
    corpus = method.replace(steps=0).fit(shop).read(shop, for_training=True)
    pairs = edges[:, ::20].numpy()
    batch = method.objective(corpus, adjacency(edges, 280), 0).draw(pairs)
    asking, offered = batch.ends[batch.rivals.cpu().nonzero().T]
    assert len(asking)
    assert ((asking >= 160) != (offered >= 160)).all()
    assert not (batch.context == pairs[::-1].reshape(-1, 1)).any()


def test_copies_of_a_text_tie_exactly_in_bf16(tiny, graph):
    graph.text = graph.text[:40] * 4
    settings = tiny | {"steps": 0, "precision": "bf16"}
    pairs = torch.stack([torch.zeros(160).long(), torch.arange(160)])
    for output in (
        lib.TwinBERT(**settings).fit(graph).embed(graph),
        lib.BERT(**settings).fit(graph).score_pairs(graph, pairs),
        ot.FrozenText(encoder=tiny["encoder"], precision="bf16").fit(graph).embed(graph),
    ):
        assert torch.equal(output[:40], output[120:])
