import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

from overtone import knn
from overtone.knn import knn_edges, nearest_neighbours

METRICS = ["cosine", "jaccard"]


def assert_matches_scikit_learn(x, k, metric, device="cpu"):
    """Among ties any neighbour is right, so the distances must agree and be the true ones."""
    found, distances = (t.cpu() for t in nearest_neighbours(torch.tensor(x).to(device), k, metric))
    rows = x != 0 if metric == "jaccard" else x
    search = NearestNeighbors(n_neighbors=min(k, len(x) - 1), metric=metric, algorithm="brute")
    np.testing.assert_allclose(distances, search.fit(rows).kneighbors()[0], atol=1e-5)
    true = np.take_along_axis(pairwise_distances(rows, metric=metric), found.numpy(), axis=1)
    np.testing.assert_allclose(distances, true, atol=1e-5)
    for node, neighbours in enumerate(found.tolist()):
        assert len({node, *neighbours}) == len(neighbours) + 1


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("density", [0.05, 0.6])
@pytest.mark.parametrize("k", [1, 10, 149, 150, 1000])
def test_ties_duplicates_zero_rows_and_large_k(metric, density, k, device, monkeypatch):
    monkeypatch.setitem(knn.BLOCK_ENTRIES, device, 1)
    rng = np.random.default_rng(0)
    x = (rng.random((150, 30)) < density) * rng.integers(1, 3, (150, 30)).astype(np.float32)
    x[10:30], x[-4:] = x[0], 0
    assert_matches_scikit_learn(x, k, metric, device)


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(2, 12), st.integers(1, 5)),
        elements=st.sampled_from([0, 0, 1, 2, -1]),
    ),
    st.integers(1, 14),
    st.sampled_from(METRICS),
)
def test_any_small_matrix(x, k, metric):
    assert_matches_scikit_learn(x, k, metric)


def test_without_ties_the_neighbours_are_scikit_learns():
    x = torch.randn(300, 20)
    expected = NearestNeighbors(n_neighbors=5, metric="cosine").fit(x).kneighbors()[1]
    assert np.array_equal(nearest_neighbours(x, 5)[0], expected)


@pytest.mark.parametrize("metric", METRICS)
def test_ties_do_not_give_away_the_order_of_the_rows(metric):
    found, _ = nearest_neighbours(torch.ones(400, 3), 40, metric)
    assert 0.25 < (found < 200).float().mean() < 0.75


@pytest.mark.parametrize("metric", METRICS)
def test_rows_that_share_nothing_are_not_linked(metric):
    x = torch.tensor([[1.0, 0], [2, 0], [0, 1], [0, 0], [0, 0]])
    assert knn_edges(x, 3, metric).tolist() == [[0, 1], [1, 0]]
    assert knn_edges(x[:1], 3, metric).shape == (2, 0)


def test_bad_arguments_name_the_cause():
    with pytest.raises(ValueError, match="Did you mean 'jaccard'"):
        nearest_neighbours(torch.eye(3), 1, "jacard")
    with pytest.raises(ValueError, match="at least 1"):
        nearest_neighbours(torch.eye(3), 0)
