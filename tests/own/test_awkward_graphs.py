"""Finite embeddings, or a clear error where the task is impossible."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch_geometric.data import Data

import overtone as ot
from asp_lib import ASP, ASPPlus
from hashcode_lib import HashCode, HashCodePlus
from overtone import memory
from overtone.evaluation.links import rank_among_all
from overtone.graph import adjacency, distinct_edges, user_mask

families = pytest.mark.parametrize("kind", [HashCode, HashCodePlus, ASP, ASPPlus])
RING = torch.stack([torch.arange(40), (torch.arange(40) + 1) % 40])
TEXTS = [f"w{n} w{n % 7}" for n in range(40)]
GRAPHS = {
    "a triangle": {"edge_index": torch.tensor([[0, 1, 2], [1, 2, 0]]), "text": TEXTS[:3]},
    "one-way edges": {"edge_index": RING, "text": TEXTS},
    "empty texts": {"edge_index": RING, "text": [""] * 40},
    "one text": {"edge_index": RING, "text": ["w1 w2"] * 40},
    "other scripts": {
        "edge_index": RING,
        "text": ["図の学習", "граф", "رسم", "🙂\u200b", "\0"] * 8,
    },
    "a megabyte": {"edge_index": RING, "text": ["w1 " * 400_000, "x" * 10**6, *TEXTS[2:]]},
    "zero features": {"edge_index": RING, "text": TEXTS, "x": torch.zeros(40, 5)},
}


def smoke(kind, encoder):
    return kind.preset("smoke", encoder=encoder, precision="fp32")


@families
@pytest.mark.parametrize("name", GRAPHS)
def test_embeddings_are_finite(kind, name, encoder):
    graph = Data(**GRAPHS[name])
    z = smoke(kind, encoder).fit(graph).embed(graph)
    assert len(z) == len(graph.text)
    assert z.isfinite().all()


@families
@given(data=st.data())
def test_any_small_graph_gives_embeddings_or_has_too_few_edges(kind, encoder, data):
    nodes = data.draw(st.integers(1, 7))
    edges = data.draw(st.lists(st.tuples(*[st.integers(0, nodes - 1)] * 2), max_size=12))
    texts = data.draw(
        st.lists(st.sampled_from(["", "w1", "w2 w3"]), min_size=nodes, max_size=nodes)
    )
    graph = Data(edge_index=torch.tensor(edges).long().view(-1, 2).T, text=texts, num_nodes=nodes)
    if kind in (ASP, ASPPlus):
        graph.x = torch.tensor([[len(text), 1.0] for text in texts])
    elif distinct_edges(graph).shape[1] < 3:
        with pytest.raises(ValueError, match="too few edges"):
            smoke(kind, encoder).fit(graph)
        return
    assert smoke(kind, encoder).fit(graph).embed(graph).isfinite().all()


@families
def test_a_hub(kind, encoder):
    leaves = torch.arange(1, 100_001)
    graph = Data(
        edge_index=torch.stack([0 * leaves, leaves]), text=["w0", *TEXTS * (len(leaves) // 40)]
    )
    assert smoke(kind, encoder).fit(graph).embed(graph).isfinite().all()


@pytest.mark.parametrize("task", ["node", "transductive"])
@pytest.mark.parametrize(
    "y", [torch.zeros(40).long(), (torch.arange(40) == 3).long()], ids=["one", "lone"]
)
def test_one_class_or_a_class_of_one_node_is_scored(task, y):
    graph = Data(edge_index=RING, x=torch.randn(40, 4), y=y)
    summary = ot.summarise(ot.compare([ASP.preset("smoke")], graph, task=task, floors=False))
    assert summary["score"].between(0.6, 1).all()


def test_few_test_edges_are_ranked_among_themselves_or_among_all_nodes():
    graph = Data(edge_index=RING, x=torch.randn(40, 4))
    for candidates, count in [(300, 4), ("all", 40)]:
        results = ot.compare([ot.RawFeatures()], graph, candidates=candidates)
        assert results["candidates"][0] == count
        assert 1 / count <= results["MRR"][0] <= 1


@pytest.mark.parametrize("filtered", [True, False])
def test_ranks_among_all_nodes_are_the_plain_count(shop, filtered):
    split, users, z = ot.split_links(shop), user_mask(shop), torch.randint(3, (280, 4)).float()
    links = adjacency(distinct_edges(shop), 280).toarray() & filtered
    plain = [
        1 + sum(z[q] @ z[n] >= z[q] @ z[key] for n in range(160) if n != key and not links[q, n])
        for q, key in split.test.T.tolist()
    ]
    known = split.links() if filtered else None
    assert rank_among_all(z, split.test, known, users).tolist() == plain


@families
def test_a_job_that_cannot_fit_is_refused_with_the_setting_to_change(
    kind, graph, encoder, monkeypatch
):
    monkeypatch.setattr(memory, "available_bytes", lambda device: 1000)
    with pytest.raises(MemoryError, match=r"needs at least [\d.]+ GB, and 0.0 GB is free.*ower "):
        smoke(kind, encoder).fit(graph)


def test_sparse_features_too_wide_to_hold_are_refused_before_they_are_copied():
    x = csr_array((np.ones(1), ([0], [0])), shape=(40, 10**12))
    with pytest.raises(MemoryError, match="Keep fewer features"):
        ot.compare([ASP()], Data(edge_index=RING, x=x, num_nodes=40))
