import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, laplacian
from torch_geometric.data import Data

import overtone as ot
from hashcode_lib import lemma
from hashcode_lib.losses import hfc_loss
from overtone.evaluation.probe import standardise
from overtone.graph import adjacency, both_ways, distinct_edges
from overtone.regions import dense_region
from overtone.runs import Runner
from overtone.spectral import EstimatedSpectrum, ExactSpectrum, Laplacian, signals
from overtone.spectral.spectrum import BINS

small_graphs = st.integers(1, 12).flatmap(
    lambda n: st.lists(st.tuples(st.integers(0, n - 1), st.integers(0, n - 1)), max_size=20).map(
        lambda edges: Data(edge_index=torch.tensor(edges).long().view(-1, 2).T, num_nodes=n)
    )
)


@given(small_graphs)
def test_the_laplacian_is_scipys_and_each_component_adds_a_zero(graph):
    links = adjacency(distinct_edges(graph), graph.num_nodes).astype(float)
    ours = Laplacian.of(graph)
    np.testing.assert_allclose(ours.to_dense(), laplacian(links, normed=True).toarray(), atol=1e-6)
    assert (ExactSpectrum(ours).eigenvalues < 1e-4).sum() == connected_components(links)[0]


@pytest.mark.parametrize("kind", [ExactSpectrum, EstimatedSpectrum])
@given(graph=small_graphs)
def test_bands_lose_nothing_even_with_isolated_nodes(kind, graph):
    spectrum, x = kind(Laplacian.of(graph)), torch.randn(graph.num_nodes, 3)
    torch.testing.assert_close(spectrum.bands(x).sum(dim=0), x, atol=1e-4, rtol=0)
    assert spectrum.energy(x).totals().sum() == pytest.approx(float(x.square().sum()), rel=1e-3)
    assert not spectrum.energy(0 * x).shares().any()


def test_a_filter_multiplies_each_frequency_by_its_gain(graph):
    spectrum, x = ExactSpectrum(Laplacian.of(graph)), torch.randn(160, 2)
    filtered, expected = spectrum.laplacian.filtered(x, 0.7, 3), spectrum.energy(x).filtered(0.7, 3)
    np.testing.assert_allclose(spectrum.energy(filtered).totals(), expected.totals(), rtol=1e-3)
    mean = np.average(expected.frequencies, weights=expected.weights)
    assert spectrum.laplacian.dirichlet_energy(filtered) == pytest.approx(mean, rel=1e-3)


def test_the_estimates_are_within_5_percent_on_cora(mirror):
    cora = ot.load("cora")
    exact, estimated = (kind(Laplacian.of(cora)) for kind in (ExactSpectrum, EstimatedSpectrum))
    np.testing.assert_allclose(
        estimated.density.totals(BINS), exact.density.totals(BINS), rtol=0.05
    )
    labels, features = signals.label_signal(cora), standardise(cora.x[:, :200])
    for x in (labels, features):
        np.testing.assert_allclose(
            estimated.energy(x).totals(), exact.energy(x).totals(), rtol=0.05
        )
    error = estimated.bands(labels) - exact.bands(labels)
    assert error[0].norm() < 0.05 * labels.norm()


def test_the_low_band_holds_the_classes_only_where_edges_are_homophilous(blocks):
    runner, best = Runner("cpu", store=False), {}
    for homophily in (0.95, 0.0):
        graph = blocks(homophily, nodes=240, words=False)
        energy = signals.band_energy(ExactSpectrum(Laplacian.of(graph)), graph, {})
        best[homophily] = energy[energy["signal"] == "Labels"]["share"].argmax()
    assert best[0.95] == 0
    assert best[0.0] >= 3
    graph = blocks(0.95, nodes=240, words=False)
    scores = signals.band_accuracy(graph, {"x": graph.x}, runner)["score"]
    assert scores[0] > scores.iloc[-1] > scores[3]
    assert signals.smoothing(graph, graph.x, [0.5], runner)["energy"].is_monotonic_decreasing


@given(small_graphs, st.integers(1, 12))
def test_a_region_has_its_size_and_any_graph_can_be_drawn(graph, size):
    nodes = dense_region(distinct_edges(graph), graph.num_nodes, size)
    assert len(nodes.unique()) == len(nodes) == min(size, graph.num_nodes)
    drawn = signals.drawn_signal(
        ExactSpectrum(Laplacian.of(graph)), torch.randn(graph.num_nodes, 3)
    )
    assert np.isfinite(drawn.positions).all()
    assert np.isfinite(drawn.values(0.8, 5)).all()


def test_the_lemmas_loss_is_the_trained_one_and_differs_from_eq_10_by_the_norms(graph):
    edges = lemma.small_graphs(graph)["Data graph"]
    nodes, alpha, ends = int(edges.max()) + 1, torch.tensor(0.4), both_ways(edges)
    smoother, shares = (
        Laplacian(edges, nodes).smoother.to_dense(),
        ends[0].bincount() / len(ends[0]),
    )
    f = torch.randn(nodes, 5)
    factor, dots = shares.sqrt()[:, None] * f, f @ f.T
    trained = hfc_loss(dots[*ends], dots[ends[0]], shares.expand(len(ends[0]), -1), alpha=0.4)
    torch.testing.assert_close(lemma.population_loss(factor, smoother, alpha), trained)
    constant = lemma.factorisation_loss(0 * factor, smoother, alpha)
    expected = trained - 2 * 0.6 * factor.square().sum() + constant
    torch.testing.assert_close(lemma.factorisation_loss(factor, smoother, alpha), expected)


def test_gradient_descent_finds_the_eigenvectors_and_alpha_only_scales_eq_2(blocks):
    rows = lemma.trial(blocks(nodes=40), alphas=[0.3, 1.0])
    np.testing.assert_allclose(rows["learned"], rows["predicted"], atol=0.01)
    assert rows["aligned"].min() > 0.999
    highest = lemma.verdicts(rows).loc["Data graph", "Highest λ kept"].unstack()
    factorised, trained = (highest.loc[loss] for loss in lemma.LOSSES)
    assert factorised[0.3] > 1.3
    assert trained[0.3] == trained[1.0] == factorised[1.0] < 1
