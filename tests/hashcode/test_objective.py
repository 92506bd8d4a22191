import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from benchmarks.plain_graphformers import PlainGraphFormers
from hashcode_lib import HashCode, losses
from hashcode_lib.spans import mask_spans
from overtone.graph import adjacency, distinct_edges

FIVE = ["tc", "nc", "sc", "tnc", "nsc"]


def first_step(graph, device="cpu", **settings):
    """An objective at its starting weights, a batch, and that batch's losses."""
    method, edges = HashCode(**settings), distinct_edges(graph)
    model = method.replace(steps=0).fit(graph, device=device)
    corpus = model.read(graph, for_training=True)
    objective = method.objective(corpus, adjacency(edges, graph.num_nodes), 0)
    pairs = edges[:, ::25].numpy()
    with model.hardware.seeded(0), model.hardware.autocast():
        return objective, pairs, objective(pairs)


@pytest.mark.parametrize("name", FIVE)
@pytest.mark.parametrize(
    "path",
    [
        {"trained_layers": 1},
        {"trained_layers": 2, "precision": "bf16"},
        {"trained_layers": None, "refresh_every": 0},
    ],
)
def test_each_loss_sends_gradient_into_the_text_encoder_and_alpha_changes_it(
    tiny, graph, name, path, device
):
    alone = {f"{other}_weight": float(other == name) for other in ["link", *FIVE]}
    gradients = []
    for alpha in (0.2, 1.0):
        objective, _, found = first_step(graph, device, **tiny | path | alone, alpha=alpha)
        assert list(found) == [name]
        found[name].backward()
        encoder = objective.network.encoder
        trained = [p for n, p in encoder.named_parameters() if p.requires_grad and "weight" in n]
        assert all(weight.grad.abs().sum() > 0 for weight in trained)
        gradients.append(normalize(torch.cat([p.grad.flatten() for p in trained]), dim=0))
    assert (gradients[0] - gradients[1]).norm() > 1e-3


@pytest.mark.parametrize("refresh_every", [0, 100])
def test_the_views_are_the_ones_that_the_paper_names(tiny, graph, refresh_every):
    """Builds each view again, one node at a time, from the plain model."""
    objective, pairs, found = first_step(graph, **tiny, refresh_every=refresh_every, anchors=8)
    backbone, links, contrast = objective.network, objective.links, objective.contrast
    anchors, everyone = pairs[0, :8], np.arange(graph.num_nodes)
    neighbours = [links[[v]].indices for v in anchors]
    plain = PlainGraphFormers(backbone, graph.text, 32)
    x = plain(everyone, np.full((len(everyone), 1), -1))
    context = [(v, n[n != key]) for v, key, n in zip(anchors, pairs[1], neighbours, strict=False)]
    h = torch.cat([plain(np.array([v]), n[None]) for v, n in context])
    unrelated = torch.tensor([[u != v and not links[u, v] for u in anchors] for v in anchors])

    def subgraph(node):
        members = objective.subgraphs.members(np.array([node]))[0]
        members = members[members >= 0]
        induced = torch.tensor(links[members][:, members].toarray())
        present = torch.ones(1, len(members), dtype=torch.bool)
        return objective.subgraph_encoder(x[members][None], induced[None], present)[0]

    s = torch.stack([subgraph(v) for v in anchors])
    partners = torch.stack([subgraph(v) for v in objective.subgraphs.members(anchors)[:, 1]])

    tokens = objective.corpus.tokens(anchors)
    mask_id = backbone.encoder.tokenizer.mask_token_id
    masked, in_span = mask_spans(tokens, 3, mask_id, np.random.default_rng([0, 2]))
    clean_states, masked_states = (
        [
            backbone.encoder.model(torch.tensor(ids).long()[None]).last_hidden_state[0]
            for ids in np.split(texts.ids, tokens.starts[1:])
        ]
        for texts in (tokens, masked)
    )
    flags = np.split(in_span, tokens.starts[1:])
    spans = torch.stack([t[f].mean(0) for t, f in zip(clean_states, flags, strict=True)])
    owner = torch.arange(8).repeat_interleave(torch.tensor(tokens.lengths))
    temperature = losses.node_temperature(torch.cat(clean_states), owner, h)
    selected = losses.select_negatives(spans, h, temperature, unrelated, 0.8)

    torch.manual_seed(0)
    around = torch.stack([x[n].mean(0) for n in neighbours])
    masked_texts = torch.stack([states.mean(0) for states in masked_states])
    expected = {
        "tc": losses.token_loss(spans, masked_texts, selected, contrast),
        "nc": losses.node_loss(x[anchors], around, unrelated, contrast, 8),
        "sc": losses.subgraph_loss(s, partners, unrelated, contrast),
        "tnc": losses.token_node_loss(x[anchors], h, unrelated, contrast),
        "nsc": losses.node_subgraph_loss(h, s, unrelated, contrast),
    }
    torch.testing.assert_close({n: found[n] for n in FIVE}, expected, atol=1e-3, rtol=1e-4)


def test_the_target_edge_is_hidden_from_both_ends_and_no_edge_is_a_negative(tiny, graph):
    objective, pairs, _ = first_step(graph, **tiny)
    batch = objective.draw(pairs)
    assert not (batch.context == pairs[::-1].reshape(-1, 1)).any()
    related = objective.links.toarray() | np.eye(graph.num_nodes, dtype=bool)
    assert (batch.unrelated.numpy() == ~related[batch.ends][:, batch.ends]).all()
