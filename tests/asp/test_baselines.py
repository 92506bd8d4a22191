import networkx as nx
import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from sklearn.manifold import Isomap
from torch.nn.functional import cosine_similarity, normalize
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import overtone as ot
from asp_lib import APPNP, BGRL, GCN, GRACE, GRACEMLP, SGC, GraphACL, PolyGCL, RoSA, paper
from asp_lib.baselines import geom_gcn, poly_gcl, transport
from asp_lib.baselines.rosa import rosa_loss
from asp_lib.baselines.walks import Walks, hops_between
from asp_lib.inputs import Inputs
from asp_lib.losses import contrast_views
from overtone.graph import distinct_edges
from overtone.infonce import RivalSums

every_method = pytest.mark.parametrize("method", paper.METHODS.values(), ids=list(paper.METHODS))


def fitted(method, graph, seed=0, device="cpu", split=0):
    options = {"split": split} if method.supervised else {}
    return method.fit(graph, seed=seed, device=device, **options)


def inputs_of(graph):
    return Inputs(graph.x, distinct_edges(graph))


@every_method
def test_training_lowers_the_loss_and_finds_the_classes(method, blocks, device):
    epochs = 80 if method is PolyGCL else 20  # Its loss starts on a plateau.
    settings = method(width=32, epochs=epochs, patience=None, learning_rate=0.01)
    losses = [row["loss"] for row in fitted(settings, blocks(), device=device).training.history]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    results = ot.compare([settings], blocks(), task="node", device=device, floors=False)
    assert results["Accuracy"][0] > 0.4  # Chance is 0.25.


@every_method
@pytest.mark.parametrize("words", [True, False])
def test_a_fit_depends_on_the_seed_and_not_on_hidden_labels(method, words, blocks):
    graph, settings = blocks(words=words), method.preset("smoke")
    before, state = graph.clone(), torch.get_rng_state()
    z = fitted(settings, graph).embed(graph)
    assert all(torch.equal(graph[name], before[name]) for name in before.to_dict())
    assert torch.equal(state, torch.get_rng_state())
    assert (z.dtype, z.shape) == (torch.float32, (120, 4 if method.supervised else 16))

    graph.y[graph.test_mask[:, 0] if method.supervised else slice(None)] = 9
    assert torch.equal(z, fitted(settings, graph).embed(graph))
    assert not torch.equal(z, fitted(settings, graph, seed=1).embed(graph))


@every_method
@pytest.mark.parametrize("edges", [[[], []], [[0], [1]]])
def test_five_nodes_with_few_edges_and_a_new_graph(method, edges, blocks):
    graph = Data(x=torch.eye(5, 80), edge_index=torch.tensor(edges).long(), y=torch.arange(5) % 2)
    model = fitted(method.preset("smoke"), graph)
    assert model.embed(graph).isfinite().all()
    assert len(model.embed(blocks())) == 120


@every_method
def test_kept_settings_and_search_spaces_are_valid(method):
    for dataset in paper.RELEASED:
        assert type(method.tuned(dataset)) is method
        assert paper.start(dataset, "paper", {}, method)
    for name, values in method.space.items():
        assert [getattr(method(**{name: value}), name) for value in values] == values


@pytest.mark.parametrize("dataset", paper.RELEASED)
def test_every_method_has_had_the_same_number_of_trials(dataset):
    skipped = ["PolyGCL"] if dataset == "citeseer" else []
    methods = [method for name, method in paper.METHODS.items() if name not in skipped]
    assert len({paper.kept_settings(method, dataset).trials for method in methods}) == 1


def test_a_supervised_method_needs_its_split_named_and_labels(blocks):
    with pytest.raises(ValueError, match="from split=0 to split=2"):
        GCN().fit(blocks())
    with pytest.raises(ValueError, match="Use task='node'"):
        ot.compare([GCN()], blocks(), task="link")


def test_a_supervised_method_keeps_its_best_validation_epoch(blocks):
    graph = blocks()
    model = fitted(GCN(epochs=60, patience=5), graph, split=1)
    is_right = model.embed(graph).argmax(dim=1) == graph.y
    best = max(row["validation"] for row in model.training.history)
    assert is_right[graph.val_mask[:, 1]].float().mean() == pytest.approx(best)


def test_the_sparse_layers_equal_pygs_own(blocks):
    graph = blocks()
    models = (fitted(method.preset("smoke"), graph) for method in (GCN, SGC, APPNP))
    (gcn, gcn_out), (sgc, sgc_out), (appnp, appnp_out) = (
        (m.network, m.embed(graph)) for m in models
    )
    x, edges = normalize(graph.x, p=1), inputs_of(graph).edges

    plain = pyg.GCN(80, 16, 2, 4)
    for theirs, ours in zip(plain.convs, (gcn.first, gcn.second), strict=True):
        theirs.load_state_dict({"lin.weight": ours.lin.weight.T, "bias": ours.bias})
    torch.testing.assert_close(gcn_out, plain(x, edges))
    plain = pyg.SGConv(80, 4, K=2)
    plain.load_state_dict({"lin.weight": sgc.weights.weight.T, "lin.bias": sgc.bias})
    torch.testing.assert_close(sgc_out, plain(x, edges))
    logits = appnp.second(appnp.first(x).relu())
    torch.testing.assert_close(appnp_out, pyg.APPNP(10, 0.1)(logits, edges))


def test_graces_loss_row_by_row():
    u, v = torch.randn(2, 6, 4)
    rows = []
    for i in range(6):
        across, within = (torch.exp(cosine_similarity(u[i], other) / 0.4) for other in (v, u))
        rows.append(-torch.log(across[i] / (across.sum() + within.sum() - within[i])))
    (loss,) = contrast_views({"u": u, "v": v}, [("u", "v")], RivalSums(0.4), both_intra=False)
    torch.testing.assert_close(loss, torch.stack(rows).mean())


@pytest.mark.parametrize(("method", "ignores"), [(GRACE, False), (GRACEMLP, True)])
def test_only_the_mlp_variant_ignores_edges(method, ignores, blocks):
    graph = blocks()
    model = fitted(method.preset("smoke"), graph)
    rewired = Data(x=graph.x, edge_index=graph.edge_index[:, ::2])
    assert torch.equal(model.embed(graph), model.embed(rewired)) == ignores


def test_bgrls_target_trails_the_online_encoder(blocks):
    start, end = (fitted(BGRL(width=8, epochs=n), blocks()).network for n in (0, 20))
    first, online, target = (
        encoder.layers[0].lin.weight for encoder in (start.online, end.online, end.target.encoder)
    )
    assert 0 < (target - first).norm() < 0.2 * (online - first).norm()


def test_graph_acls_loss_edge_by_edge(blocks):
    graph = blocks(nodes=12)
    model = fitted(GraphACL(width=8, epochs=3, temperature=0.5, precision="fp32"), graph)
    network, inputs = model.network, model.inputs
    v, p = normalize(network(inputs)), normalize(network.predictor(network(inputs)))
    u = normalize(network.target(inputs.x, inputs.graph.matrix()))
    rows = []
    for i in range(12):
        positives = torch.exp(u[[i, *inputs.edges[1, inputs.edges[0] == i].tolist()]] @ p[i] / 0.5)
        rows.append(-torch.log(positives / (positives + torch.exp(v @ v[i] / 0.5).sum())).mean())
    torch.testing.assert_close(network.losses(inputs)["loss"], torch.stack(rows).mean())


def test_graph_acls_sampled_form_sees_only_the_neighbours():
    graph = Data(x=torch.eye(2), edge_index=torch.tensor([[0], [1]]))
    model = fitted(GraphACL(width=8, depth=1, epochs=2, samples=5, scaling="none"), graph)
    changed = model.embed(Data(x=torch.tensor([[0.0, 5], [0, 1]]), edge_index=graph.edge_index))
    assert (changed == model.embed(graph)).all(dim=1).tolist() == [True, False]


def test_poly_gcls_filters_take_their_values_at_the_chebyshev_nodes():
    increments = torch.tensor([[0.5, -1, 0.25, 1], [0.5, 0.5, -3, 0.25]])
    nodes = torch.cos((torch.arange(4, -1, -1) + 0.5) * torch.pi / 5)
    matrix = poly_gcl.SparseMatrix.from_dense(nodes.diag())
    responses = (
        poly_gcl.chebyshev_weights(increments)
        @ poly_gcl.chebyshev_basis(matrix, torch.ones(5, 1), 4)[..., 0]
    )
    torch.testing.assert_close(
        responses, torch.tensor([[0, 0.5, 0.5, 0.75, 1.75], [2, 1.5, 1, 1, 0.75]])
    )


def naive_similarity(x, y, scale=1.0):
    cost = (1 - normalize(x) @ normalize(y).T) * scale
    with torch.no_grad():
        r, c = ((a @ b.mean(0)).clamp(min=1e-8) for a, b in ((x, y), (y, x)))
        r, c, kernel, u = r / r.sum(), c / c.sum(), torch.exp(-20 * cost), torch.ones(len(y))
        for _ in range(5):
            v = r / (kernel @ u)
            u = c / (kernel.T @ v)
    return 2 - 2 * (v[:, None] * kernel * u * cost).sum()


@pytest.mark.parametrize("topology", [False, True])
def test_rosas_loss_pair_by_pair(topology, monkeypatch):
    monkeypatch.setitem(transport.GROUP_SIZE, "cpu", 2)
    sizes = torch.tensor([[3, 1, 4, 2, 4], [2, 4, 1, 1, 3]])
    real = torch.arange(4)[:, None] < sizes[:, None]
    both = (torch.rand(2, 4, 5, 6) * real[..., None]).requires_grad_()
    scale = torch.rand(4, 4, 5) if topology else None
    x, y = ([both[side, : sizes[side, i], i] for i in range(5)] for side in (0, 1))
    rows = []
    for i in range(5):
        own = scale[: len(x[i]), : len(y[i]), i] if topology else 1.0
        positive = naive_similarity(x[i], y[i], own) * (2 if topology else 1)
        others = [k for k in range(5) if k != i]
        for pairs in (
            [(x[i], side[k]) for k in others for side in (x, y)],
            [pair for k in others for pair in ((y[i], y[k]), (x[k], y[i]))],
        ):
            rivals = torch.stack([naive_similarity(*pair) for pair in pairs])
            rows.append((rivals / 0.4).logsumexp(0) - positive / 0.4)
    losses = rosa_loss(*both, *real, scale, 0.4), torch.stack(rows).mean()
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, both) for loss in losses))


def test_walks_are_connected_pieces_of_the_graph_and_their_hops_are_shortest_paths(blocks):
    graph = blocks(nodes=40)
    graph.edge_index = graph.edge_index[:, (graph.edge_index != 0).all(0)]  # Node 0 is isolated.
    whole = nx.Graph(distinct_edges(graph).T.tolist())
    pair = [Walks.draw(inputs_of(graph), torch.arange(40), 8, 0.3) for _ in range(2)]
    hops = hops_between(*pair)
    for centre in range(40):
        members, union = [], nx.Graph()
        for walks in pair:
            nodes = walks.padded(walks.nodes)[walks.real[:, centre], centre].tolist()
            own = walks.real.nonzero()[walks.edges[0], 1] == centre
            piece = nx.Graph(walks.nodes[walks.edges[:, own]].T.tolist())
            piece.add_node(centre)
            assert nodes[0] == centre
            assert sorted(nodes) == sorted(piece)
            assert nx.is_connected(piece)
            assert all(whole.has_edge(*edge) for edge in piece.edges)
            members.append(nodes)
            union.update(piece)
        expected = [[nx.shortest_path_length(union, a, b) for b in members[1]] for a in members[0]]
        assert hops[: len(members[0]), : len(members[1]), centre].tolist() == expected


def test_rosas_options_change_its_training(blocks, device):
    options = [{}, {"topology": True}, {"adversarial": True}]
    models = [fitted(RoSA.preset("smoke", **option), blocks(), device=device) for option in options]
    assert len({float(model.embed(blocks()).sum()) for model in models}) == 3


def test_geom_gcns_latent_space_is_isomaps():
    tree = nx.random_labeled_tree(30, seed=0)
    isomap = Isomap(n_neighbors=29, metric="precomputed", eigen_solver="dense")
    expected = isomap.fit_transform(nx.floyd_warshall_numpy(tree))
    places = geom_gcn.latent_places(from_networkx(tree).edge_index, 30)
    np.testing.assert_allclose(pdist(places), pdist(expected), atol=1e-3)
    near = geom_gcn.closest_pairs(places, 29).numpy()
    lengths = np.linalg.norm(places[near[0]] - places[near[1]], axis=1)
    np.testing.assert_allclose(np.sort(lengths), np.sort(pdist(places))[:29])


def test_geom_gcn_gives_each_neighbour_one_channel(blocks):
    inputs = inputs_of(blocks(nodes=40))
    matrix = geom_gcn.channel_matrix(inputs).to_dense().view(40, 9, 40, 9)
    channels = matrix.diagonal(dim1=1, dim2=3)
    assert channels.count_nonzero() == matrix.count_nonzero()
    assert channels.count_nonzero(dim=2).max() == 1
    assert channels.flatten(0, 1).any(dim=0).all()
    merged = channels.sum(dim=2)
    degree = merged.count_nonzero(dim=1)
    assert merged[inputs.edges[0], inputs.edges[1]].all()
    torch.testing.assert_close(merged, (merged > 0) / (degree[:, None] * degree).sqrt())
