import math
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from hashcode_lib import losses, progcl
from overtone.infonce import weighted_info_nce

ALPHA, RADIUS, TEMPERATURE = 0.3, 2.0, 0.2


def cos(a, b):
    return float(a @ b / (a.norm() * b.norm()))


def naive_hfc(rows):
    """rows: (positive cosine, [(negative cosine, weight), ...]) for each anchor."""
    total = 0
    for positive, negatives in rows:
        total -= 2 * ALPHA * RADIUS**2 * positive
        if negatives:
            squares = sum(weight * (RADIUS**2 * s) ** 2 for s, weight in negatives)
            total += squares / sum(weight for _, weight in negatives)
    return total / len(rows)


def naive_info_nce(rows):
    total = 0
    for positive, negatives in rows:
        own = math.exp(positive / TEMPERATURE)
        total -= math.log(own / (own + sum(w * math.exp(s / TEMPERATURE) for s, w in negatives)))
    return total / len(rows)


@pytest.fixture(params=["hfc", "infonce"])
def contrasts(request):
    if request.param == "hfc":
        return partial(losses.hfc_loss, alpha=ALPHA, radius=RADIUS), naive_hfc
    return partial(weighted_info_nce, temperature=TEMPERATURE), naive_info_nce


@pytest.fixture(params=[1, 2, 9])
def views(request):
    size = request.param
    unrelated = (torch.rand(size, size) < 0.8).fill_diagonal_(False)
    return torch.randn(size, 6), torch.randn(size, 6), unrelated


def naive_rows(anchors, positives, negatives, allowed):
    return [
        (cos(a, positives[i]), [(cos(a, n), 1) for j, n in enumerate(negatives) if allowed[i, j]])
        for i, a in enumerate(anchors)
    ]


@pytest.mark.parametrize(
    "loss", [losses.subgraph_loss, losses.token_node_loss, losses.node_subgraph_loss]
)
def test_equations_5_6_and_7(loss, views, contrasts):
    (left, right, unrelated), (contrast, naive) = views, contrasts
    expected = naive(naive_rows(left, right, right, unrelated))
    assert loss(left, right, unrelated, contrast).item() == pytest.approx(expected, abs=1e-4)


def test_equation_3(views, contrasts):
    (spans, masked, selected), (contrast, naive) = views, contrasts
    expected = naive(naive_rows(spans, masked, spans, selected))
    found = losses.token_loss(spans, masked, selected, contrast)
    assert found.item() == pytest.approx(expected, abs=1e-4)


def test_equation_4(views, contrasts, monkeypatch):
    (texts, neighbours, unrelated), (contrast, naive) = views, contrasts
    # Falling "random" numbers pair the hardest negative with the last of the chosen, and so on.
    monkeypatch.setattr(torch, "rand_like", lambda x: torch.linspace(0.9, 0, x.shape[1]) + 0 * x)
    cosine = normalize(texts) @ normalize(neighbours).T
    hard = progcl.hardness(cosine, unrelated).tolist()
    rows = []
    for i, text in enumerate(texts):
        others = sorted(unrelated[i].nonzero().flatten().tolist(), key=lambda k: -hard[i][k])
        mean = sum(hard[i][k] for k in others) / max(1, len(others))
        negatives = [(cos(text, neighbours[k]), hard[i][k] / mean) for k in others]
        for p, q in zip(others[:3], others[:3][::-1], strict=True):
            share = hard[i][p] / (hard[i][p] + hard[i][q])
            mixed = share * normalize(neighbours)[p] + (1 - share) * normalize(neighbours)[q]
            negatives.append((float(normalize(texts)[i] @ mixed), 1))
        rows.append((cos(text, neighbours[i]), negatives))
    found = losses.node_loss(texts, neighbours, unrelated, contrast, mixed=3)
    assert found.item() == pytest.approx(naive(rows), abs=1e-4)


def test_equation_8():
    terms = {"tc": torch.tensor(2.0), "nc": torch.tensor(-3.0), "link": torch.tensor(5.0)}
    assert losses.total_loss(terms, {"link": 1, "nc": 0.5, "tc": 0.25}) == 4


@pytest.mark.parametrize("pairs", [1, 5])
def test_link_loss(pairs):
    ends = torch.randn(2 * pairs, 6)
    unrelated = (torch.rand(2 * pairs, 2 * pairs) < 0.7).fill_diagonal_(False)
    partners = [*ends[pairs:], *ends[:pairs]]
    expected = naive_info_nce(naive_rows(ends, partners, ends, unrelated))
    assert losses.link_loss(ends, unrelated, TEMPERATURE) == pytest.approx(expected, abs=1e-4)


def test_node_temperature():
    tokens, nodes, owner = torch.randn(7, 6), torch.randn(2, 6), torch.tensor([0] * 3 + [1] * 4)
    expected = [
        sum((t / t.norm() - node / node.norm()).norm() for t in own)
        / (len(own) * math.log(len(own) + 10))
        for node, own in zip(nodes, [tokens[:3], tokens[3:]], strict=True)
    ]
    torch.testing.assert_close(losses.node_temperature(tokens, owner, nodes), torch.stack(expected))


def test_selection_keeps_the_candidates_that_least_belong_to_the_node(views):
    spans, nodes, unrelated = views
    temperature = 0.2 + torch.rand(len(nodes))
    selected = losses.select_negatives(spans, nodes, temperature, unrelated, share=0.5)

    def belongs(j, i):
        terms = [math.exp(cos(spans[j], v) / t) for v, t in zip(nodes, temperature, strict=True)]
        return terms[i] / sum(terms)

    for i in range(len(nodes)):
        ranked = sorted(unrelated[i].nonzero().flatten().tolist(), key=partial(belongs, i=i))
        assert {*selected[i].nonzero().flatten().tolist()} == {
            *ranked[: math.ceil(len(ranked) / 2)]
        }


def population_loss(f, joint, alpha, radius=1.0):
    """Eq. 2 over a whole view graph: positives drawn from `joint`, negatives independently."""
    weight, dots = joint.sum(1), f @ f.T
    positive = (joint * dots).sum()[None]
    pairs = torch.outer(weight, weight).reshape(1, -1)
    return losses.hfc_loss(positive, dots.reshape(1, -1), pairs, alpha=alpha, radius=radius)


@pytest.fixture
def joint():
    raw = torch.rand(8, 8, dtype=torch.double)
    return (raw + raw.T) / (2 * raw.sum())


@pytest.mark.parametrize("alpha", [0.1, 0.5, 1.0])
def test_alpha_only_rescales_free_embeddings(joint, alpha):
    f = torch.randn(8, 3, dtype=torch.double)
    torch.testing.assert_close(
        population_loss(alpha**0.5 * f, joint, alpha), alpha**2 * population_loss(f, joint, 1)
    )


@pytest.mark.parametrize("alpha", [0.1, 0.5, 1.0])
def test_equation_2_factorises_the_hfc_kernel_up_to_a_norm_term(joint, alpha):
    f, weight = torch.randn(8, 3, dtype=torch.double), joint.sum(1)
    laplacian = torch.eye(8) - joint / torch.outer(weight, weight).sqrt()
    kernel, rows = torch.eye(8) - alpha * laplacian, weight.sqrt()[:, None] * f
    norm_term = 2 * (1 - alpha) * (weight * f.square().sum(1)).sum()
    torch.testing.assert_close(
        (kernel - rows @ rows.T).square().sum(),
        kernel.square().sum() + population_loss(f, joint, alpha) - norm_term,
    )


def test_on_a_sphere_only_alpha_over_the_squared_radius_counts(joint):
    f = normalize(torch.randn(8, 3, dtype=torch.double))
    torch.testing.assert_close(
        population_loss(f, joint, 0.25, radius=3), 0.25**2 * population_loss(f, joint, 1, radius=6)
    )


def test_the_beta_mixture_equals_plain_em_and_finds_false_negatives():
    from scipy.stats import beta

    rng = np.random.default_rng(0)
    s = np.concatenate([rng.beta(8, 12, 900), rng.beta(30, 4, 100)])
    shapes, shares = [(1, 2), (2, 1)], [0.95, 0.05]
    for _ in range(11):
        joint = np.array([p * beta.pdf(s, *ab) for p, ab in zip(shares, shapes, strict=True)])
        posterior = joint / joint.sum(0)
        shares, shapes = posterior.mean(1), []
        for weights in posterior:
            mean = np.average(s, weights=weights)
            a = mean * (mean * (1 - mean) / np.average((s - mean) ** 2, weights=weights) - 1)
            shapes.append((a, a * (1 - mean) / mean))

    # Entries that are not valid, such as positives, must not move the fit.
    padded = torch.tensor(np.concatenate([s, np.full(200, 0.99)]))
    found = progcl.true_negative_probability(padded, torch.arange(1200) < 1000)[:1000].numpy()
    np.testing.assert_allclose(found, posterior[0], atol=1e-6)
    assert found[:900].mean() > 0.9
    assert found[900:].mean() < 0.1


@pytest.mark.parametrize("value", [-1.0, 0.0, 1.0])
def test_hardness_stays_finite_when_all_similarities_are_equal(value):
    valid = ~torch.eye(4, dtype=torch.bool)
    weights = progcl.reweight(progcl.hardness(torch.full((4, 4), value), valid))
    torch.testing.assert_close(weights, valid.float())
