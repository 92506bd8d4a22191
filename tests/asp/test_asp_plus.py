import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torch_geometric.data import Data

import overtone as ot
from asp_lib import ASPPlus
from asp_lib.losses import covariance_loss
from benchmarks.graphs import feature_graph
from hashcode_lib.losses import hfc_loss
from overtone.synthetic import block_model


def verdicts(graph):
    results = ot.compare([ASPPlus()], graph, task="node", store=False)
    return ot.summarise(results).set_index("method")["verdict"]


def test_the_covariance_form_is_the_loss_over_all_pairs():
    h, positives = torch.randn(2, 30, 5)
    plain = hfc_loss((h * positives).sum(dim=1), h @ h.T, torch.ones(30, 30), alpha=1)
    torch.testing.assert_close(
        covariance_loss((h * positives).sum(1).mean(), h.T @ h / len(h)), plain
    )


@pytest.mark.parametrize("gamma", [-0.5, 0.5])
def test_the_bands_are_the_dense_formulas(blocks, gamma, device):
    graph = blocks(words=False, nodes=40)
    model = ASPPlus(gamma=gamma, epochs=3, k=4, size_weight=0).fit(graph, device=device)
    x, weight = normalize(graph.x), model.network.weight.detach().cpu()
    x = x - x.mean(dim=0)
    _, values, axes = torch.linalg.svd(weight)
    h = normalize(x @ weight @ (axes.T * values) @ axes)
    nearest = (normalize(x) @ normalize(x).T).fill_diagonal_(-2).topk(4).indices
    links = torch.zeros(40, 40).index_put_(tuple(graph.edge_index), torch.ones(1))
    links = (links + links.T).sign().fill_diagonal_(0)
    a, s = (m / (m.sum(0) * m.sum(1)[:, None]).sqrt() for m in (links, links + torch.eye(40)))
    system = torch.eye(40) - gamma * (s / s.sum(1, keepdim=True) if gamma > 0 else a)
    filtered = torch.linalg.solve(system, h + 0.5 * h[nearest].mean(dim=1))
    fade = 0.75 if gamma > 0 else 1
    bands = [(1, filtered), (0.7 * fade, x), (0.5 * fade, a @ h), (0.5 * fade, a @ a @ h)]
    plain = normalize(torch.cat([w * normalize(band) for w, band in bands], dim=1))
    torch.testing.assert_close(model.embed(graph), plain, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("homophily", "sign"), [(0.0, -1), (0.9, 1)])
def test_it_picks_its_filter_without_labels_and_beats_raw_features(homophily, sign):
    graph = block_model(homophily)
    model = ASPPlus().fit(Data(x=graph.x, edge_index=graph.edge_index))
    assert model.network.gamma * sign > 0.5
    assert model.embed(graph).equal(ASPPlus().fit(graph).embed(graph))
    found = verdicts(graph)
    assert found["Raw features"] == "lower"
    assert found["Raw features, propagated"] != "higher"


def test_hubs_do_not_put_it_below_propagated_features():
    assert verdicts(feature_graph(6000, "power-law"))["Raw features, propagated"] != "higher"


def test_training_earns_its_cost_on_words(blocks):
    graph = blocks(0.5, nodes=600)
    graph.x = torch.cat([graph.x, torch.rand(600, 800) < 0.03], dim=1)
    assert verdicts(graph)["Untrained ASPPlus"] == "lower"


def test_a_class_that_only_one_quiet_feature_shows_is_not_lost():
    graph = block_model(0.25, nodes=1500, classes=2, features=300, signal=0)
    graph.edge_index = torch.randint(1500, (2, 5000))
    graph.x[:, :20] += 3 * torch.randn(1500, 1)
    graph.x[:, -1] = 0.7 * (2 * graph.y - 1)
    assert verdicts(graph)["Raw features"] != "higher"


@given(
    st.integers(1, 9), st.integers(1, 5), st.integers(0, 12), st.sampled_from([0, 1, 1e-20, 1e12])
)
def test_any_small_graph_gets_finite_embeddings(nodes, features, edges, scale):
    x = scale * torch.randint(3, (nodes, features)).float()
    graph = Data(x=x, edge_index=torch.randint(nodes, (2, edges)))
    assert ASPPlus(epochs=3).fit(graph).embed(graph).isfinite().all()
