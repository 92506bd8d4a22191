import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch_geometric.data import Data

import overtone as ot
from hashcode_lib import HashCodePlus
from hashcode_lib.plus.hops import signatures
from overtone.graph import adjacency, distinct_edges, with_edges, with_nodes, without


@pytest.fixture
def method(encoder):
    return HashCodePlus(encoder=encoder, precision="fp32", structure_dim=64, steps=6)


def test_untrained_and_without_structure_it_is_the_propagated_floor(method, graph, device):
    z = method.replace(steps=0, structure_dim=0).fit(graph, device=device).embed(graph)
    floor = method.floors()["Frozen text, propagated"].fit(graph).embed(graph)
    torch.testing.assert_close(z, floor, atol=1e-4, rtol=0)


def test_signatures_stand_in_for_the_identity_matrix(method, graph):
    z = method.replace(steps=0, structure_dim=8192).fit(graph).embed(graph)[:, 32:]
    links = torch.tensor(adjacency(distinct_edges(graph), 160).toarray()).float()
    scale = links.sum(dim=1).clamp(min=1).rsqrt()
    step = scale[:, None] * links * scale
    plain = normalize(sum(normalize(step.matrix_power(hops)) for hops in range(5)))
    torch.testing.assert_close(normalize(z) @ normalize(z).T, plain @ plain.T, atol=0.06, rtol=0)


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_node_keeps_its_signature_in_another_graph(has_ids):
    ids = {"node_id": [7, 8, 9, 10]} if has_ids else {}
    graph = Data(edge_index=torch.tensor([[0], [1]]), text=["a", "b", "b", "c"], num_nodes=4, **ids)
    whole = signatures(graph, 61)
    assert len(whole.unique(dim=0)) == 4
    assert signatures(with_nodes(graph, torch.arange(4) > 0), 61).equal(whole[1:])


def test_the_hops_never_hold_a_batchs_targets(method, shop):
    model, edges = method.replace(steps=0).fit(shop), distinct_edges(shop)
    objective = method.task(model, shop, edges, 0)
    batches, seen = objective.batches(edges, 10, 0, 0), set()
    for _ in range(3):
        pairs = next(batches)
        assert (pairs[0] >= 160).all()  # Users ask.
        rest = with_edges(shop, without(edges, torch.tensor(pairs), 280))
        torch.testing.assert_close(model.readout.embed(objective.hops), model.embed(rest))
        seen.add(pairs.tobytes())
    assert len(seen) == 3


def test_neither_labels_nor_validation_edges_are_trained_on(method, graph):
    split = ot.split_links(graph)
    both = torch.cat([distinct_edges(split.train), split.validation], dim=1)
    labelled = with_edges(graph, both).update({"y": graph.y})
    first, second = (method.fit(g, validation=split.validation) for g in (split.train, labelled))
    assert first.embed(graph).equal(second.embed(graph))


def test_training_learns_to_trust_the_edges_where_the_text_is_noise(method, device):
    rng = np.random.default_rng(0)
    sources = rng.integers(600, size=3000)
    edges = torch.tensor(np.stack([sources, (sources + rng.integers(1, 8, 3000)) % 600]))
    texts = [" ".join(f"w{word}" for word in rng.integers(48, size=5)) for _ in range(600)]
    graph = Data(edge_index=edges, text=texts, num_nodes=600)
    results = ot.compare([method.replace(steps=60)], graph, device=device, store=False)
    scores = results.set_index("method")["MRR"]
    assert scores["HashCodePlus"] > scores.drop("HashCodePlus").max() + 0.05


def test_equal_or_empty_texts_and_no_edges_give_finite_embeddings(method, graph):
    graph.text = [""] * 160
    model = method.fit(graph)
    lone = Data(edge_index=torch.empty(2, 0).long(), text=["w1"])
    assert model.embed(graph).isfinite().all()
    assert model.embed(lone).isfinite().all()


def test_no_gate_can_turn_a_lone_nodes_text_around(method, graph):
    model = method.replace(steps=0, structure_dim=0).fit(graph)
    before = model.embed(graph)[152:]
    torch.nn.init.constant_(model.readout.gate[-1].bias, -3)
    torch.testing.assert_close(normalize(model.embed(graph)[152:]), before)
