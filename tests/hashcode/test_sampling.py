import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hashcode_lib.neighbours import NeighbourSampler
from hashcode_lib.pagerank import RESTART, TOLERANCE, important_nodes
from hashcode_lib.spans import mask_spans
from hashcode_lib.subgraphs import SubgraphEncoder, SubgraphSampler
from overtone.graph import adjacency
from overtone.text.tokens import Tokens

seeds = st.integers(0, 10_000)


def links_of(network):
    return adjacency(torch.tensor(list(network.edges)).T, len(network))


def dense_pagerank(links):
    dense = links.toarray().astype(float)
    walk = dense / dense.sum(axis=0).clip(min=1)
    return RESTART * np.linalg.inv(np.eye(len(dense)) - (1 - RESTART) * walk)


@given(seeds, st.integers(1, 80))
def test_pagerank_agrees_with_the_dense_inverse(seed, edges):
    links = links_of(nx.gnm_random_graph(25, edges, seed))
    exact = dense_pagerank(links)
    nodes, scores = important_nodes(links, np.arange(25), 6, tolerance=1e-10)
    for i in range(25):
        found = nodes[i][nodes[i] >= 0]
        assert found[0] == i
        np.testing.assert_allclose(scores[i, : len(found)], exact[i, found], atol=1e-7)
        np.testing.assert_allclose(scores[i, 1:], -np.sort(-np.delete(exact[i], i))[:5], atol=1e-7)


def test_pagerank_keeps_its_error_bound_at_the_default_tolerance():
    links = links_of(nx.barabasi_albert_graph(400, 3, 0))
    nodes, scores = important_nodes(links, np.arange(400), 10)
    shortfall = np.take_along_axis(dense_pagerank(links), nodes, 1) - scores
    assert shortfall.min() > -1e-12
    assert (shortfall <= TOLERANCE * links.sum(axis=1)[:, None]).all()


def test_a_hub_and_its_leaves_get_subgraphs():
    nodes, _ = important_nodes(links_of(nx.star_graph(50_000)), np.array([0, 7]), 4)
    assert (nodes[0] >= 0).all()
    assert list(nodes[1, :2]) == [7, 0]


def test_subgraphs_are_induced_and_encoded_by_a_gcn_layer_and_a_mean():
    network = nx.disjoint_union(nx.barabasi_albert_graph(20, 2, 0), nx.path_graph(2))
    sampler, x = SubgraphSampler(links_of(network), 5), torch.randn(22, 4)
    encoder = SubgraphEncoder(4)
    for weight in encoder.parameters():
        torch.nn.init.normal_(weight)
    members = sampler.members(np.array([3, 21, 3, 0]))
    induced = torch.tensor(sampler.induced_adjacency(members))
    found = encoder(x[members], induced, torch.tensor(members >= 0))
    for row, summary in zip(members, found, strict=True):
        real = list(row[row >= 0])
        a = torch.tensor(nx.to_numpy_array(network, real) + np.eye(len(real))).float()
        a = a / torch.outer(a.sum(0), a.sum(0)).sqrt()
        hidden = a @ encoder.convolution.lin(x[real]) + encoder.convolution.bias
        torch.testing.assert_close(summary, encoder.activation(hidden).mean(0))


@given(seeds, st.integers(0, 6))
def test_sampled_neighbours_are_distinct_real_and_never_the_target(seed, count):
    network = nx.gnm_random_graph(15, 35, seed)
    sampler = NeighbourSampler(links_of(network), count)
    nodes, hidden = np.array(list(network.to_directed().edges)).T
    drawn = sampler.sample(nodes, hidden, np.random.default_rng(seed))
    for node, target, row, fixed in zip(nodes, hidden, drawn, sampler.fixed(nodes), strict=True):
        for found, allowed in [(row, {*network[node]} - {target}), (fixed, {*network[node]})]:
            real = list(found[found >= 0])
            assert len(real) == len({*real}) == min(count, len(allowed))
            assert {*real} <= allowed


def test_every_neighbour_is_equally_likely():
    sampler = NeighbourSampler(links_of(nx.star_graph(8)), 3)
    drawn = sampler.sample(np.zeros(7000, int), np.full(7000, 4), np.random.default_rng(0))
    expected = [0, *[3 / 7] * 3, 0, *[3 / 7] * 4]
    assert np.bincount(drawn.ravel()) / 7000 == pytest.approx(expected, abs=0.02)


@given(seeds, st.lists(st.integers(0, 12), min_size=1), st.integers(1, 5))
def test_a_span_is_one_run_of_words(seed, words, longest):
    lengths = np.array(words) + 2
    tokens = Tokens(np.arange(lengths.sum()), lengths)
    masked, in_span = mask_spans(tokens, longest, -1, np.random.default_rng(seed))
    assert (masked.ids == np.where(in_span, -1, tokens.ids)).all()
    for count, flags in zip(words, np.split(in_span, tokens.starts[1:]), strict=True):
        assert not flags[[0, -1]].any()
        assert min(1, count) <= flags.sum() <= min(longest, (count + 1) // 2)
        assert (np.diff(np.flatnonzero(flags)) == 1).all()
