import numpy as np
import pandas as pd
import pytest
import torch
from optuna.distributions import FloatDistribution
from sklearn.linear_model import LogisticRegression
from torch_geometric.data import Data

import overtone as ot
from asp_lib import ASP, SGC
from overtone import tables
from overtone.comparison import best_on_validation
from overtone.evaluation.labels import Labels, split_masks
from overtone.evaluation.probe import STRENGTHS, classify, fit_probe, standardise
from overtone.per_split import PerSplit

RAW = [ot.RawFeatures(hops=hops) for hops in range(3)]
SMALL = ASP(width=8, epochs=2, k=5)


@pytest.mark.parametrize(("nodes", "dim"), [(200, 10), (30, 100)])
def test_the_probe_is_scikit_learns_logistic_regression(nodes, dim):
    y = torch.arange(2 * nodes) % 3
    z = standardise(torch.randn(2 * nodes, dim) + torch.eye(3, dim)[y])
    chances = fit_probe(z[:nodes], y[:nodes]).logits(z[nodes:]).softmax(dim=2)
    for column, strength in enumerate(STRENGTHS):
        plain = LogisticRegression(C=1 / strength, tol=1e-8, max_iter=5000)
        expected = plain.fit(z[:nodes].double(), y[:nodes]).predict_proba(z[nodes:].double())
        np.testing.assert_allclose(chances[:, column], expected, atol=0.02)


@pytest.mark.parametrize("trained", [[0, 7], [7]])
def test_a_class_without_training_nodes_is_never_predicted(trained):
    y = torch.tensor([0, 3, 7] * 10)
    train = torch.isin(y, torch.tensor(trained)) & (torch.arange(30) < 15)
    labels = Labels.of(y, train, torch.arange(30) >= 15)
    predicted = classify(standardise(torch.eye(8)[y]), labels)
    assert set(predicted.tolist()) == set(trained)
    assert (predicted == y)[torch.isin(y, torch.tensor(trained))].all()


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_constant_embeddings_predict_the_commonest_class(value):
    y, first = torch.tensor([2, 2, 1] * 4), torch.arange(12) < 6
    assert (
        classify(standardise(torch.full((12, 5), value)), Labels.of(y, first, ~first)) == 2
    ).all()


def test_accuracy_is_the_mean_over_splits_and_methods_see_no_labels(blocks):
    graph, seen = blocks(), []

    class Mine:
        def fit(self, graph):
            seen.append(sorted(graph.keys()))

        def embed(self, graph):
            return graph.x

    results = ot.compare([Mine()], graph, task="node")
    each = []
    for train, validation, test in split_masks(graph):
        predicted = classify(standardise(graph.x), Labels.of(graph.y, train, validation))
        each.append((predicted == graph.y)[test].double().mean())
    summary = ot.summarise(results).iloc[0]
    assert seen == [["edge_index", "num_nodes", "x"]]
    assert results["Accuracy"][0] == pytest.approx(np.mean(each)) == summary.score
    assert summary.spread == pytest.approx(np.std(each))


def test_a_supervised_method_sees_no_test_label_and_is_stored_per_split(blocks, workspace):
    graph, seen = blocks(), []

    class Spy(SGC):
        def fit(self, graph):
            seen.append(graph)
            return super().fit(graph)

    ot.compare([Spy(epochs=1)], graph, task="node", floors=False)
    for given, test in zip(seen, graph.test_mask.T, strict=True):
        assert "test_mask" not in given
        assert torch.equal(given.y, graph.y.where(~test, -1))
    for count, labels in [(3, graph.y), (3, graph.y), (6, 3 - graph.y)]:
        graph.y = labels
        ot.compare([SGC(epochs=1)], graph, task="node", floors=False)
        assert len(list((workspace / "runs").iterdir())) == count


def test_repeating_a_split_does_not_narrow_the_interval(blocks):
    widths = []
    for copies in (1, 10):
        graph = blocks()
        for name in ("train_mask", "val_mask", "test_mask"):
            graph[name] = graph[name][:, :1].repeat(1, copies)
        row = ot.summarise(ot.compare(RAW[:1], graph, task="node")).iloc[0]
        widths.append(row.high - row.low)
    assert widths[0] == pytest.approx(widths[1])


def test_without_masks_the_labelled_nodes_are_split_once():
    graph = Data(x=torch.eye(120), y=torch.cat([torch.arange(100) % 3, torch.full([20], -1)]))
    (masks,) = split_masks(graph)
    assert masks.sum(dim=1).tolist() == [60, 20, 20]
    assert torch.equal(masks.any(dim=0), graph.y >= 0)
    assert torch.equal(masks, split_masks(graph)[0])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("y", None, "needs labels"),
        ("y", torch.ones(120, 3), "one class for each"),
        ("y", torch.rand(120), "class numbers"),
        ("val_mask", None, "lacks val_mask"),
        ("val_mask", torch.arange(120), "must be boolean"),
        ("val_mask", torch.ones(120, dtype=torch.bool), "is in two of"),
        ("val_mask", torch.zeros(120, dtype=torch.bool), "no labelled node for its val_mask"),
        ("val_mask", torch.zeros(120, 2, dtype=torch.bool), "different numbers of splits"),
    ],
)
def test_bad_labels_and_masks_name_the_cause(blocks, name, value, message):
    graph = blocks()
    graph[name] = value
    with pytest.raises(ValueError, match=message):
        ot.compare(RAW, graph, task="node")


def test_each_split_is_scored_by_its_own_method(blocks):
    methods = {**dict(zip("abc", RAW, strict=True)), "mixed": PerSplit((RAW[2], RAW[0], RAW[2]))}
    a, _, c, mixed = (
        hits.accuracies for hits in ot.compare(methods, blocks(), task="node")["hits"]
    )
    assert list(mixed) == [c[0], a[1], c[2]]
    with pytest.raises(ValueError, match="for 2 splits, not 3"):
        ot.compare([PerSplit(tuple(RAW[:2]))], blocks(), task="node")


def test_the_best_variant_and_the_search_choose_within_each_split(blocks):
    graph = blocks(homophily=0.4)
    results = ot.compare(dict(zip("abc", RAW, strict=True)), graph, task="node", seeds=2)
    hits = list(results["hits"][::2])
    winners = np.argmax([run.validation for run in hits], axis=0)
    assert len(set(winners)) > 1
    best = best_on_validation(results, ["a", "b", "c"], "best")
    expected = [hits[winner].accuracies[split] for split, winner in enumerate(winners)]
    assert list(best["Accuracy"][:2]) == [np.mean(expected)] * 2

    found = ot.tune(RAW[0], graph, trials=10, space={"hops": [0, 1, 2]})
    assert len(found.trials) == 3  # The space ran out.
    chosen = ot.compare([found.chosen], graph, task="node")["hits"][0]
    assert list(chosen.validation) == list(np.max([run.validation for run in hits], axis=0))
    assert found.best == found.trials["method"][found.trials["validation"].idxmax()]


@pytest.mark.parametrize("splits", [1, 3])
def test_a_splits_test_labels_change_nothing_in_its_search(blocks, splits):
    outcomes = []
    for scramble in (False, True):
        graph = blocks()
        for name in ("train_mask", "val_mask", "test_mask"):
            graph[name] = graph[name][:, :splits]
        if scramble:
            graph.y = graph.y.where(~graph.test_mask[:, 0], torch.randint(4, [120]))
        space = {"temperature": FloatDistribution(0.5, 2), "k": [3, 9]}
        found = ot.tune(SMALL, graph, trials=13, space=space)
        first = found.chosen.methods[0] if isinstance(found.chosen, PerSplit) else found.chosen
        outcomes.append((list(found.trials["method"]), first))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][0][0] == SMALL
    assert len(set(outcomes[0][0])) == 13


def test_links_are_tuned_without_labels_and_dense_features_without_jaccard(blocks):
    graph = blocks(words=False)
    del graph.y
    found = ot.tune(SMALL, graph, trials=6, task="link")
    assert set(found.trials["metric"]) == {"cosine"}
    assert found.chosen == found.best
    assert found.trials["validation"].between(0.05, 1).all()


def test_a_diverging_trial_loses_and_the_search_goes_on(blocks):
    found = ot.tune(SGC(epochs=5), blocks(), trials=2, space={"learning_rate": [3e37]})
    assert list(found.trials["validation"].isna()) == [False, True]
    assert found.chosen == SGC(epochs=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "count from 1"),
        ({"space": {"widht": [1]}}, "Did you mean 'width'"),
        ({"space": {"k": [5, -1]}}, "greater than 0"),
        ({"method": ot.RawFeatures()}, "Say what to try"),
        ({"method": ASP}, "such as ASP"),
    ],
)
def test_a_bad_search_fails_before_any_training(blocks, options, message, workspace):
    with pytest.raises((ValueError, TypeError), match=message):
        ot.tune(**{"method": SMALL, "graph": blocks()} | options)
    assert not workspace.exists()


def test_node_tables_are_in_percent_with_published_figures_beside_them(blocks):
    summary = ot.summarise(ot.compare({"a|b": RAW[0], "c": RAW[2]}, blocks(), task="node"))
    detail = tables.score_table(summary, published={"c": {"Accuracy": 0.816}})
    assert list(detail.cells["Published Accuracy (%)"]) == ["", "81.6"]
    overview = tables.overview_table({"one": detail, "two": tables.score_table(summary)})
    expected = [f"{100 * row.score:.1f} ± {100 * row.spread:.1f}" for row in summary.itertuples()]
    columns = {"Method": ["a|b", "c"], "one": expected, "one, published": ["", "81.6"]}
    pd.testing.assert_frame_equal(overview.cells, pd.DataFrame(columns | {"two": expected}))
    assert r"(\%)" in overview.latex()
