import pytest
import torch
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import erdos_renyi_graph, to_dense_adj

from overtone import sparse
from overtone.propagation import Propagation
from overtone.sparse import Pattern, SparseMatrix


@pytest.mark.parametrize("density", [0, 0.3])
@pytest.mark.parametrize("cached", [1, 10**6])
@pytest.mark.parametrize(("shape", "times"), [((9, 9), 0), ((9, 9), 6), ((70, 9), 1)])
def test_products_equal_dense_ones(density, cached, shape, times, device, monkeypatch):
    monkeypatch.setattr(sparse, "CACHED_ENTRIES", cached)
    dense = (torch.randn(shape) * (torch.rand(shape) < density)).double().to(device)
    x = torch.randn(9, 70, dtype=torch.float64, device=device, requires_grad=True)
    ours = SparseMatrix.from_dense(dense).power(times, x)
    plain = (dense if times == 1 else dense.matrix_power(times)) @ x
    weights = torch.randn_like(plain)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (ours, plain)))


def test_a_directed_graph_is_normalised_as_in_pyg(device):
    edges = erdos_renyi_graph(12, 0.2, directed=True).to(device)
    index, weights = gcn_norm(edges, num_nodes=14)
    expected = to_dense_adj(index, edge_attr=weights, max_num_nodes=14)[0].T
    torch.testing.assert_close(Propagation(edges, 14).matrix().to_dense(), expected)


def test_dropping_equals_building_the_graph_from_the_edges_that_are_left():
    edges = erdos_renyi_graph(80, 0.3)
    thinned = Propagation(edges, 80).matrix(0.25).to_dense()
    left = thinned.T.clone().fill_diagonal_(0).nonzero().T
    assert left.shape[1] / edges.shape[1] == pytest.approx(0.75, abs=0.04)
    torch.testing.assert_close(thinned, Propagation(left, 80).matrix().to_dense())


def test_dots_on_a_pattern_match_the_dense_product_with_its_gradients(device, monkeypatch):
    monkeypatch.setattr("overtone.sparse.CACHED_ENTRIES", 20)
    rows, columns = torch.randint(9, (40,)).sort().values, torch.randint(7, (40,))
    pattern = Pattern(rows.to(device), columns.to(device), (9, 7))
    a, b = (torch.randn(size, 4, device=device, requires_grad=True) for size in (9, 7))
    ours, plain = pattern.dots(a, b), (a @ b.T)[rows, columns]
    torch.testing.assert_close(ours, plain)
    found, expected = (torch.autograd.grad(dots.sin().sum(), [a, b]) for dots in (ours, plain))
    torch.testing.assert_close(found, expected)
