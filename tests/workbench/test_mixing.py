import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data
from torch_geometric.utils import homophily

import overtone as ot
from overtone import mixing
from overtone.graph import adjacency, both_ways, distinct_edges
from overtone.homophily import edge_homophily
from overtone.synthetic import block_model, rewired

KITE = torch.tensor([[0, 0, 1, 2, 3, 4], [1, 2, 2, 3, 4, 5]])
CLASSES = torch.tensor([0, 0, 0, 0, 1, 1])


def test_the_five_measures_of_a_triangle_with_a_tail():
    expected = pytest.approx([5 / 6, 5 / 6, 5 / 9, 5 / 9, 0.2518], abs=1e-4)
    assert list(mixing.homophily_measures(CLASSES, KITE).values()) == expected
    # An unlabelled node, and the edges to it, change nothing.
    more = torch.cat([CLASSES, torch.tensor([-1])]), torch.cat([KITE, torch.tensor([[0], [6]])], 1)
    assert list(mixing.homophily_measures(*more).values()) == expected
    matrix = mixing.compatibility(Data(y=CLASSES, num_nodes=6), KITE)
    np.testing.assert_allclose(matrix, [[8 / 9, 1 / 9], [1 / 3, 2 / 3]])


def test_three_of_them_are_pygs(blocks):
    graph = blocks(0.6)
    edges = distinct_edges(graph)
    theirs = [
        homophily(both_ways(edges), graph.y, method=m) for m in ("edge", "node", "edge_insensitive")
    ]
    assert list(mixing.homophily_measures(graph.y, edges).values())[:3] == pytest.approx(theirs)


def test_one_class_has_no_adjusted_homophily_and_no_labelled_edge_has_none():
    assert math.isnan(mixing.homophily_measures(0 * CLASSES, KITE)["Adjusted"])
    with pytest.raises(ValueError, match="No edge joins two labelled nodes"):
        mixing.homophily_measures(torch.tensor([0, -1, -1, 1, -1, 0]), KITE)


def test_walks_sample_the_pairs_of_the_matrix_power():
    links = adjacency(KITE, 6).toarray() + np.eye(6)
    expected = links.sum(1)[:, None] * np.linalg.matrix_power(links / links.sum(1)[:, None], 3)
    np.fill_diagonal(expected, 0)
    starts, ends = mixing.walk_pairs(KITE, 6, 3)
    found = (starts * 6 + ends).bincount(minlength=36).view(6, 6) / len(starts)
    np.testing.assert_allclose(found, expected / expected.sum(), atol=0.003)


@pytest.mark.parametrize("wanted", [0, 0.3, 1])
def test_generated_graphs_have_the_homophily_and_keep_all_else(blocks, wanted):
    generated, graph = block_model(wanted), blocks(0.6, nodes=400)
    assert edge_homophily(generated.y, generated.edge_index) == pytest.approx(wanted, abs=0.02)
    assert generated.x.equal(block_model(0.5).x)
    before = graph.edge_index.clone()
    changed = rewired(graph, wanted)
    assert edge_homophily(changed.y, changed.edge_index) == pytest.approx(wanted, abs=0.01)
    assert changed.train_mask.equal(graph.train_mask)
    assert graph.edge_index.equal(before)


@given(st.integers(0, 10**6), st.floats(0, 1), st.integers(0, 60))
def test_rewiring_keeps_every_degree_and_makes_no_loop_or_repeat(seed, wanted, size):
    torch.manual_seed(seed)
    graph = Data(
        edge_index=torch.randint(15, (2, size)), y=torch.randint(-1, 3, (15,)), num_nodes=15
    )
    degrees = [
        distinct_edges(g).flatten().bincount(minlength=15) for g in (graph, rewired(graph, wanted))
    ]
    assert degrees[0].equal(degrees[1])


def test_the_groups_of_local_homophily_add_up_to_the_whole(blocks):
    graph = blocks(0.6)
    graph.update({name: graph[name][:, 0] for name in ("train_mask", "val_mask", "test_mask")})
    results = ot.compare([ot.RawFeatures(hops=3)], graph, task="node", store=False)
    groups = mixing.accuracy_by_homophily(results, graph)
    assert np.average(groups["score"], weights=groups["items"]) == pytest.approx(
        results["Accuracy"][0]
    )
    assert (groups["low"] <= groups["score"]).all()
