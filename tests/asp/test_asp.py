import math

import numpy as np
import pytest
import scipy.sparse
import torch
from torch.nn.functional import normalize
from torch_geometric.data import Data

import overtone as ot
from asp_lib import ASP, paper
from asp_lib.layers import dropout
from benchmarks.plain_asp import PlainASP
from overtone.graph import both_ways, distinct_edges
from overtone.homophily import feature_homophily
from overtone.infonce import Stage
from overtone.knn import knn_edges
from overtone.sparse import SparseMatrix

SMALL = {"width": 16, "k": 5, "epochs": 5, "precision": "fp32"}
MAPS = ("attribute_map", "original_map", "global_map")


def copy_weights(network, plain):
    for name in MAPS:
        ours = getattr(network, name)
        getattr(plain, name).load_state_dict({"weight": ours.weight.T, "bias": ours.bias})


def embedded(graph, **settings):
    return ASP(**SMALL | settings).fit(graph, device="cpu").embed(graph)


@pytest.mark.parametrize("words", [True, False])
@pytest.mark.parametrize(("hops", "far"), [(2, "original"), (0, "knn")])
def test_loss_gradients_and_embedding_equal_the_plain_version(blocks, words, hops, far, device):
    graph = blocks(words=words)
    method = ASP(**SMALL, hops=hops, global_graph=far, global_hops=3, structure_weight=0.7)
    model = method.fit(graph, device=device)
    x, network = model.inputs.dense, model.network.eval()
    plain = PlainASP(method, x, model.inputs.edges, knn_edges(x, 5)).eval()
    copy_weights(network, plain)

    network.zero_grad()
    losses = network.losses(model.inputs)["loss"], plain.loss()
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    for name in MAPS:
        ours, theirs = getattr(network, name), getattr(plain, name)
        torch.testing.assert_close(ours.weight.grad.T, theirs.weight.grad, atol=1e-5, rtol=1e-3)
    torch.testing.assert_close(model.embed(graph), normalize(sum(plain.views()[1:])).cpu())


def test_sparse_dropout_keeps_the_mean_and_drops_its_share():
    x = (torch.rand(300, 200) < 0.1).float()
    dropped = dropout(SparseMatrix.from_dense(x), 0.6).to_dense()
    assert dropped.unique().tolist() == [0, 2.5]
    assert not dropped[x == 0].any()
    assert dropped[x != 0].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("variant", "losses", "used"),
    [
        ("ASP", {"attribute", "structure", "cross"}, MAPS),
        ("w/o AP", {"structure"}, MAPS[1:]),
        ("w/o SP", {"attribute"}, MAPS[:1]),
        ("w/o cross loss", {"attribute", "structure"}, MAPS),
    ],
)
def test_an_ablated_module_leaves_the_loss_and_the_embedding(blocks, variant, losses, used):
    graph = blocks()
    model = paper.ablation(ASP(**SMALL))[variant].fit(graph)
    assert model.training.history[0].keys() - {"step", "loss", "infonce"} == losses
    for name in MAPS:
        before = model.embed(graph)
        getattr(model.network, name).weight.data.normal_()
        assert torch.equal(before, model.embed(graph)) == (name not in used)


@pytest.mark.parametrize("words", [True, False])
@pytest.mark.parametrize("homophily", [0.1, 0.25, 0.7, 0.9])
def test_feature_homophily_estimates_the_adjusted_homophily(blocks, words, homophily):
    graph = blocks(homophily, nodes=3000, words=words)
    sign = feature_homophily(graph.x, both_ways(distinct_edges(graph)))
    assert sign == pytest.approx((homophily - 0.25) / 0.75, abs=0.15)


def test_features_with_nothing_in_common_give_no_sign(blocks):
    edges = blocks().edge_index
    for x, links in [
        (torch.eye(120), edges),
        (torch.ones(120, 3), edges),
        (blocks().x, edges[:, :0]),
    ]:
        assert math.isnan(feature_homophily(x, links))


@pytest.mark.parametrize("words", [True, False])
@pytest.mark.parametrize(("homophily", "hops", "gain"), [(0.9, 2, 0.1), (0.2, 0, -0.1)])
def test_untuned_it_suits_both_kinds_of_graph(blocks, words, homophily, hops, gain, capsys):
    methods = {"ASP": ASP(width=64, epochs=40), "raw": ot.RawFeatures()}
    results = ot.compare(methods, blocks(homophily, 600, words), task="node", floors=False)
    assert f"hops={hops}" in capsys.readouterr().err
    assert results["Accuracy"][0] > results["Accuracy"][1] + gain


def test_the_label_free_sign_sorts_the_named_graphs_as_their_labels_do(mirror):
    for name in ("cora", "citeseer", "pubmed", "cornell", "texas", "wisconsin", "actor"):
        decided = ASP().decided(ASP().read(ot.load(name), torch.device("cpu")))
        assert decided.global_graph == ASP.tuned(name).global_graph, name


def test_early_stopping_keeps_the_weights_of_the_lowest_loss(blocks):
    graph, method = blocks(), ASP(**SMALL | {"epochs": 500}, patience=3, learning_rate=0.05)
    model = method.fit(graph, device="cpu")
    best = np.argmin([row["loss"] for row in model.training.history])
    assert model.training.steps == best + 4 < 500
    assert not model.training.still_improving
    stopped = method.replace(epochs=int(best), patience=None).fit(graph, device="cpu")
    assert torch.equal(model.embed(graph), stopped.embed(graph))


def test_a_run_that_hits_its_cap_says_so(blocks, capsys):
    assert ASP(**SMALL).fit(blocks()).training.still_improving
    assert "still improving at its cap of 5" in capsys.readouterr().err


def test_features_may_come_in_any_container(blocks):
    graph = blocks()
    expected, dense = embedded(graph), graph.x
    containers = [dense.to_sparse(), dense.to_sparse_csr(), dense.double(), dense.bool()]
    for x in [*containers, dense.numpy(), scipy.sparse.csr_array(dense.numpy())]:
        other = Data(x=x, edge_index=graph.edge_index.flip(0), y=graph.y)
        assert torch.equal(embedded(other), expected)
        assert len(ot.compare([ASP(**SMALL)], other, task="node")) == 4


def test_a_new_graph_is_embedded_from_its_own_views(blocks):
    graph, order = blocks(words=False), torch.randperm(120)
    model = ASP(**SMALL).fit(graph)
    shuffled = Data(x=graph.x[order], edge_index=order.argsort()[graph.edge_index])
    torch.testing.assert_close(model.embed(shuffled), model.embed(graph)[order])
    assert model.embed(blocks(nodes=40, words=False)).shape == (40, 16)
    with pytest.raises(ValueError, match="trained on 32 features, and this graph has 80"):
        model.embed(blocks())


def test_a_model_is_unmoved_by_later_edits_to_its_training_graph(blocks):
    graph = blocks()
    model = ASP(**SMALL, scaling="none").fit(graph, device="cpu")
    untouched = ASP(**SMALL, scaling="none").fit(blocks(), device="cpu")
    graph.x[:60] = graph.x[60:]
    assert torch.equal(model.embed(graph), untouched.embed(graph))


def test_text_is_encoded_into_features(graph, encoder):
    method = ASP(**SMALL, encoder=encoder)
    first, cached = (method.fit(graph, device="cpu").embed(graph) for _ in range(2))
    assert torch.equal(first, cached)
    nodes, links = (ot.compare([method], graph, task=task) for task in ("node", "link"))
    assert nodes["Accuracy"][0] > 0.7
    assert links["MRR"][0] > 0.2


def test_a_feature_graph_needs_no_encoder(blocks):
    assert len(ot.compare([ASP(**SMALL, encoder="no/such-model")], blocks(), task="node")) == 4


@pytest.mark.parametrize("infonce", ["auto", "linear"])
@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
@pytest.mark.parametrize(
    ("x", "edges"),
    [
        (torch.eye(1, 2), [[], []]),
        (torch.eye(3), [[0, 0, 1], [0, 1, 0]]),
        (torch.eye(5), [[], []]),
        (torch.zeros(4, 3), [[0], [1]]),
    ],
)
def test_tiny_and_empty_graphs_give_finite_embeddings(x, edges, metric, infonce):
    graph = Data(x=x, edge_index=torch.tensor(edges, dtype=torch.long))
    assert embedded(graph, metric=metric, infonce=infonce).isfinite().all()


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (torch.tensor([[1, 0], [torch.nan, 1]]), {}, r"graph.x\[1, 0\] is nan"),
        (torch.ones(2), {}, "must have shape"),
        (None, {}, "Set graph.x or graph.text"),
        (torch.ones(2, 2), {"metric": "jaccard"}, "Use metric='cosine'"),
        (torch.eye(2), {"attribute_weight": 0, "structure_weight": 0}, "needs a module"),
        (torch.eye(2), {"temperature": 0.001}, "temperature"),
        (torch.eye(2), {"temprature": 1}, "Did you mean 'temperature'"),
    ],
)
def test_bad_input_names_the_cause(x, settings, message):
    with pytest.raises(ValueError, match=message):
        embedded(Data(x=x, edge_index=torch.tensor([[0], [1]]), num_nodes=2), **settings)


def test_on_cora_the_default_is_linear_and_trains_as_the_exact_loss_does(mirror):
    graph, method = ot.load("cora"), ASP(epochs=15, learning_rate=0.01, width=64, precision="fp32")
    default, exact = (method.replace(infonce=form).fit(graph) for form in ("auto", "exact"))
    for ours, true in zip(default.training.history, exact.training.history, strict=True):
        assert (ours["infonce"], true["infonce"]) == (Stage.LINEAR, Stage.EXACT)
        assert ours["loss"] == pytest.approx(true["loss"], abs=0.02)
    assert (default.embed(graph) * exact.embed(graph)).sum(dim=1).mean() > 0.99


def test_at_a_temperature_of_a_tenth_the_default_follows_the_exact_gradient(blocks):
    graph, method = (
        blocks(nodes=800),
        ASP(**SMALL, temperature=0.1, hops=2, global_graph="original"),
    )
    model = method.fit(graph, device="cpu")
    network, inputs = model.network.eval(), model.inputs
    plain = PlainASP(method, inputs.dense, inputs.edges, knn_edges(inputs.dense, 5)).eval()
    copy_weights(network, plain)
    (ours,) = torch.autograd.grad(network.losses(inputs)["loss"], network.global_map.weight)
    (true,) = torch.autograd.grad(plain.loss(), plain.global_map.weight)
    assert (ours.T - true).norm() < 1e-3 * true.norm()
