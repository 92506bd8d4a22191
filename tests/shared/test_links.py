import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

import overtone as ot
from overtone.evaluation.links import link_metrics


def random_graph(nodes, edges, seed=0):
    pairs = np.random.default_rng(seed).integers(nodes, size=(2, edges))
    return Data(edge_index=torch.tensor(pairs), num_nodes=nodes, y=torch.zeros(nodes))


def undirected(edges):
    return {frozenset(edge) for edge in edges.T.tolist() if edge[0] != edge[1]}


@given(st.integers(0, 1000), st.integers(20, 400))
def test_the_split_is_a_partition_that_ignores_order_and_direction(seed, edges):
    graph = random_graph(30, edges, seed)
    split = ot.split_links(graph)
    parts = [undirected(e) for e in (split.train.edge_index, split.validation, split.test)]
    assert set.union(*parts) == undirected(graph.edge_index)
    assert sum(map(len, parts)) == len(undirected(graph.edge_index))
    assert "y" not in split.train

    graph.edge_index = graph.edge_index.flip(0, 1).repeat(1, 2)
    assert torch.equal(ot.split_links(graph).test, split.test)


def test_the_split_is_85_5_10_with_random_directions():
    graph = random_graph(2000, 10_000)
    split, total = ot.split_links(graph), len(undirected(graph.edge_index))
    assert split.test.shape[1] == pytest.approx(0.10 * total, abs=1)
    assert split.validation.shape[1] == pytest.approx(0.05 * total, abs=1)
    assert (split.test[0] < split.test[1]).float().mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("filtered", [True, False])
@pytest.mark.parametrize("edges", [300, 7000])
def test_ranks_equal_a_naive_loop(edges, filtered):
    graph = random_graph(400, edges)
    split, known = ot.split_links(graph), undirected(graph.edge_index)
    z = torch.randint(-2, 3, (400, 4)).float()  # Small integers, so that ties are common.
    scores, (queries, keys) = (z @ z.T).tolist(), split.test.tolist()
    size, expected = min(300, len(keys)), []
    for i, (query, key) in enumerate(zip(queries, keys, strict=True)):
        start = i // size * size
        if not filtered and start + size > len(keys):
            break
        rivals = [keys[j % len(keys)] for j in range(start, start + size) if j != i]
        if filtered:
            rivals = [r for r in rivals if r != query and frozenset((query, r)) not in known]
        expected.append(1 + sum(scores[query][r] >= scores[query][key] for r in rivals))
    assert split.rank_test(z, filtered=filtered).tolist() == expected


def test_metrics():
    found = link_metrics(np.array([1, 3, 15]))
    assert {name: values.tolist() for name, values in found.items()} == {
        "P@1": [1, 0, 0],
        "MRR": [1, 1 / 3, 1 / 15],
        "NDCG": [1, 0.5, 0.25],
        "NDCG@10": [1, 0.5, 0],
    }


class Fixed:
    def __init__(self, z):
        self.z = z

    def fit(self, graph):
        return self

    def embed(self, graph):
        return self.z


def test_a_constant_model_is_no_better_than_chance_and_an_oracle_scores_1():
    graph = random_graph(1000, 5000)
    test = ot.split_links(graph).test
    oracle = torch.zeros(1000, test.shape[1])
    oracle[test, torch.arange(test.shape[1])] = 1
    methods = {
        "oracle": Fixed(oracle),
        "constant": Fixed(torch.randn(384).repeat(1000, 1)),
        "zero": Fixed(np.zeros((1000, 3))),
    }
    scores = ot.compare(methods, graph).set_index("method")
    assert (scores.loc["oracle", ["P@1", "MRR", "NDCG", "NDCG@10"]] == 1).all()
    assert (scores.loc[["constant", "zero"], "P@1"] == 0).all()
    assert (scores.loc[["constant", "zero"], "MRR"] <= np.mean(1 / np.arange(1, 301))).all()


@pytest.mark.parametrize(
    ("z", "message"), [(torch.full((50, 2), torch.nan), "NaN"), (torch.ones(49, 2), "shape")]
)
def test_broken_embeddings_get_no_score(z, message):
    with pytest.raises(ValueError, match=message):
        ot.compare([Fixed(z)], random_graph(50, 200))
