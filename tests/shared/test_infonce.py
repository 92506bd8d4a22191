import pytest
import torch
from torch.nn.functional import normalize

from overtone import infonce
from overtone.infonce import RivalSums, Stage, exact, linear, weighted_info_nce
from overtone.infonce.unit import unit_rows

PAIRS = [("a", "b"), ("b", "a"), ("a", "a"), ("b", "b")]


def clustered(nodes, width=16, spread=1.0, dtype=torch.float32, device="cpu"):
    """Two noisy views of nodes in five clusters."""
    centres = torch.randn(5, width, dtype=dtype)[torch.arange(nodes) % 5]
    noisy = {name: centres + spread * torch.randn_like(centres) for name in "ab"}
    return {name: view.to(device).requires_grad_() for name, view in noisy.items()}


def rival_logits(views, pair, temperature):
    logits = normalize(views[pair[0]]) @ normalize(views[pair[1]]).T / temperature
    return logits[~torch.eye(len(logits), dtype=torch.bool)].view(len(logits), -1)


def naive_sums(views, temperature):
    return {pair: rival_logits(views, pair, temperature).exp().sum(1) for pair in PAIRS}


def naive_gaussian_sums(views, temperature):
    logits = {pair: rival_logits(views, pair, temperature) for pair in PAIRS}
    return {
        pair: rows.shape[1] * (rows.mean(1) + rows.var(1, correction=0) / 2).exp()
        for pair, rows in logits.items()
    }


def cosines(views):
    return (normalize(views["a"]) * normalize(views["b"])).sum(1)


def our_sums(views, rivals):
    return rivals({name: unit_rows(view) for name, view in views.items()}, PAIRS, cosines(views))


def gradient(views, sums, temperature):
    """That of GRACE's loss."""
    rivals = torch.stack([sums["a", "b"] + sums["a", "a"], sums["b", "a"] + sums["b", "b"]])
    loss = infonce.info_nce(cosines(views) / temperature, rivals.log()).mean()
    return torch.cat(torch.autograd.grad(loss, list(views.values())))


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize("nodes", [2, 7, 8, 23])
@pytest.mark.parametrize("kept", [0, 150, 10**6])
def test_tiles_equal_the_dense_sums_whichever_are_kept(nodes, kept, device, monkeypatch):
    monkeypatch.setitem(exact.TILE_SIDE, device, 8)
    monkeypatch.setattr(exact, "KEPT_ENTRIES", kept)
    views = clustered(nodes, dtype=torch.float64, device=device)
    ours, naive = our_sums(views, RivalSums(0.4, "exact")), naive_sums(views, 0.4)
    torch.testing.assert_close(ours, naive)
    torch.testing.assert_close(gradient(views, ours, 0.4), gradient(views, naive, 0.4))


@pytest.mark.parametrize("nodes", [3, 40])
def test_the_linear_form_is_the_gaussian_of_each_anchors_rivals(nodes, device):
    views = clustered(nodes, dtype=torch.float64, device=device)
    ours, naive = our_sums(views, RivalSums(0.8, "linear")), naive_gaussian_sums(views, 0.8)
    torch.testing.assert_close(ours, naive)
    torch.testing.assert_close(gradient(views, ours, 0.8), gradient(views, naive, 0.8))


@pytest.mark.parametrize(
    ("temperature", "stage", "allowed"),
    [
        (1.2, Stage.LINEAR, 0.05),
        (0.35, Stage.EXACT, 1e-4),
        (0.1, Stage.EXACT, 1e-4),
        (0.02, Stage.EXACT, 1e-3),
    ],
)
def test_the_default_follows_the_exact_gradient(temperature, stage, allowed, device):
    views, rivals = clustered(700, device=device), RivalSums(temperature)
    ours = gradient(views, our_sums(views, rivals), temperature)
    assert error(ours, gradient(views, naive_sums(views, temperature), temperature)) < allowed
    assert rivals.stage == stage


def test_at_a_low_temperature_the_linear_form_alone_would_not():
    views = clustered(700)
    forced = gradient(views, our_sums(views, RivalSums(0.1, "linear")), 0.1)
    assert error(forced, gradient(views, naive_sums(views, 0.1), 0.1)) > 0.5


@pytest.mark.parametrize("temperature", [0.5, 0.8, 1.5])
def test_the_check_measures_the_real_error(temperature):
    views, rivals = clustered(700), RivalSums(temperature)
    our_sums(views, rivals)
    forced = gradient(views, our_sums(views, RivalSums(temperature, "linear")), temperature)
    real = error(forced, gradient(views, naive_sums(views, temperature), temperature))
    assert real / 2 < rivals.error < real * 2


def test_embeddings_that_drift_out_of_range_are_caught_and_never_let_back():
    rivals, easy, hard = RivalSums(0.5), clustered(700, 64, spread=30), clustered(700, spread=0.3)
    for _ in range(11):
        our_sums(easy, rivals)
    assert rivals.stage == Stage.LINEAR
    for views in [hard] * infonce.CHECK_EVERY + [easy] * infonce.CHECK_EVERY:
        our_sums(views, rivals)
    assert rivals.stage == Stage.EXACT


def test_a_large_graph_is_corrected_and_the_correction_removes_the_bias(monkeypatch, device):
    monkeypatch.setattr(infonce, "CORRECTED_FROM_NODES", 600)
    views, rivals = clustered(700, spread=0.6, device=device), RivalSums(0.5)
    draws = [gradient(views, our_sums(views, rivals), 0.5) for _ in range(60)]
    forced = gradient(views, our_sums(views, RivalSums(0.5, "linear")), 0.5)
    true = gradient(views, naive_sums(views, 0.5), 0.5)
    assert rivals.stage == Stage.CORRECTED
    assert error(torch.stack(draws).mean(0), true) < error(forced, true) / 3


def test_correcting_with_every_row_gives_the_exact_mean_log_sum():
    views = {name: normalize(view) for name, view in clustered(50, dtype=torch.float64).items()}
    ours = linear.corrected_sums(views, PAIRS, 0.5, torch.float64, torch.arange(50))
    for pair, sums in naive_sums(views, 0.5).items():
        torch.testing.assert_close(ours[pair].log().mean(), sums.log().mean())


@pytest.mark.parametrize("form", ["exact", "linear"])
def test_bf16_stays_near_fp32(form, device):
    views = clustered(700, device=device)
    full = gradient(views, our_sums(views, RivalSums(1.0, form)), 1.0)
    with torch.autocast(device, torch.bfloat16):
        sums = our_sums(views, RivalSums(1.0, form))
    assert 0 < error(gradient(views, sums, 1.0), full) < 0.01


@pytest.mark.parametrize("form", ["exact", "linear"])
def test_nothing_is_n_by_n(form, monkeypatch):
    monkeypatch.setattr(exact, "KEPT_ENTRIES", 0)
    views = clustered(2000)
    with torch.profiler.profile(profile_memory=True) as profile:
        gradient(views, our_sums(views, RivalSums(1.0, form)), 1.0)
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 2000**2


def test_a_zero_row_stays_zero_and_gets_no_gradient():
    x = torch.tensor([[0.0, 0.0], [3.0, 4.0]], requires_grad=True)
    unit = unit_rows(x)
    unit[:, 0].sum().backward()
    torch.testing.assert_close(unit, torch.tensor([[0, 0], [0.6, 0.8]]))
    torch.testing.assert_close(x.grad, torch.tensor([[0, 0], [0.128, -0.096]]))


def test_an_anchor_without_negatives_costs_nothing():
    positive, negative = torch.ones(1, requires_grad=True), torch.ones(1, 3, requires_grad=True)
    loss = weighted_info_nce(positive, negative, torch.zeros(1, 3), temperature=0.1)
    loss.backward()
    assert loss == 0
    assert not positive.grad.any()
    assert not negative.grad.any()
