"""Users and items, models that score pairs, sparse training, and Table 4's two tasks."""

import numpy as np
import pytest
import torch
from sklearn.metrics import ndcg_score
from sklearn.neural_network import MLPClassifier
from torch.nn.functional import normalize, one_hot
from torch_geometric.data import Data

import overtone as ot
from hashcode_lib import BERT, GraphFormers, Heterformer
from overtone import tables
from overtone.evaluation import tasks
from overtone.evaluation.mlp import Classifier, class_metrics
from overtone.graph import distinct_edges, user_mask
from overtone.runs import Runner


class Fixed:
    """Embeds a node by its id, and notes what it was shown."""

    def __init__(self, z, seen=None):
        self.z, self.note = z, (seen if seen is not None else []).append

    def __deepcopy__(self, memo):
        return self

    def fit(self, graph):
        self.note(graph)

    def embed(self, graph):
        return self.z[graph.node_id] if "node_id" in graph else self.z


class Pairs:
    def __init__(self, z, queries):
        self.z, self.scored_queries = z, queries

    def fit(self, graph):
        return self

    def score_pairs(self, graph, pairs):
        return self.z[pairs].double().prod(dim=0).sum(dim=1)


@pytest.fixture
def large():
    edges = torch.randint(900, (2, 7000))
    return Data(edge_index=edges, num_nodes=900, text=["w1"] * 900)


@pytest.mark.parametrize(
    "types",
    [[1, 0, 0, 0], [0, 5, 5, 5], ["User", "item", "item", "item"], ["buyer", "a", "b", "a"]],
)
def test_users_are_the_type_without_text_however_types_are_written(types):
    graph = Data(text=["", "a", "b", ""], node_type=types)
    assert user_mask(graph).tolist() == [True, False, False, False]
    assert not user_mask(Data(text=["a", "b"], node_type=torch.tensor([0, 1]))).any()


def test_users_ask_and_items_answer(shop):
    split = ot.split_links(shop)
    for queries, keys in (split.validation, split.test):
        assert queries.min() >= 160 > keys.max()


def test_the_frozen_floor_knows_a_user_by_its_items(encoder, graph, shop):
    floor = ot.FrozenText(encoder=encoder, precision="fp32").fit(shop)
    z, items = floor.embed(shop), floor.embed(graph)
    bought = shop.edge_index[0, shop.edge_index[1] == 170].unique()
    torch.testing.assert_close(z[:160], items)
    torch.testing.assert_close(z[170], normalize(items[bought].sum(0), dim=0))


@pytest.mark.parametrize("filtered", [True, False])
@pytest.mark.parametrize("queries", [7, 301, 10_000])
def test_scored_pairs_rank_as_embeddings_do(large, queries, filtered):
    z = torch.randn(900, 4).round()  # With many ties.
    results = ot.compare([Fixed(z), Pairs(z, queries)], large, filtered=filtered)
    embedded, scored = (ranks.values for ranks in results["ranks"])
    assert scored.tolist() == embedded[:queries].tolist()


def test_a_sampled_method_is_compared_on_its_own_sample_and_the_table_says_so(large):
    z = torch.randn(900, 8)
    results = ot.compare([Fixed(z), Pairs(z, 100)], large, seeds=2)
    summary = ot.summarise(results)
    whole, sample = summary[summary["metric"] == "MRR"].itertuples()
    assert (whole.score, sample.score) == pytest.approx(list(results["MRR"][::2]))
    assert (sample.difference, sample.difference_low, sample.difference_high) == (0, 0, 0)
    assert sample.low < sample.score < sample.high
    assert "Pairs scores each pair on its own, so it ranks a random 100" in str(
        tables.score_table(summary)
    )


def test_pair_scores_are_stored_and_can_be_tuned(tiny, graph, capsys):
    method = BERT(**tiny, scored_queries=6)
    first, again = (ot.compare([method], graph, floors=False) for _ in range(2))
    assert capsys.readouterr().err.count(": stored") == 1
    assert first["ranks"][0].values.tolist() == again["ranks"][0].values.tolist()
    assert ot.tune(method, graph, task="link", trials=2).trials["validation"].between(0.02, 1).all()


def test_a_smaller_share_of_training_edges_is_a_subset_and_the_test_stays(large):
    seen, z = [], torch.randn(900, 8)
    results = [ot.compare([Fixed(z, seen)], large, train_share=share) for share in (0.2, 0.6, 1)]
    few, more, everything = (set(map(tuple, distinct_edges(g).T.tolist())) for g in seen)
    assert few < more < everything
    assert len(few) == pytest.approx(0.2 * len(everything), abs=1)
    assert len({tuple(rows["ranks"][0].values) for rows in results}) == 1
    for options in ({"train_share": 0}, {"train_share": 20}, {"train_share": 0.5, "task": "node"}):
        with pytest.raises(ValueError, match="train_share"):
            ot.compare([Fixed(z)], large, **options)


def test_class_metrics_match_scikit_learn():
    scores, y = torch.randn(2, 50, 6), torch.rand(50, 6) < 0.3
    y[:, 0] |= ~y.any(dim=1)
    found = class_metrics(scores, y)
    assert found["NDCG"].mean() == pytest.approx(np.mean([ndcg_score(y, s) for s in scores]))
    top = [[y[node, s[node].argmax()] for node in range(50)] for s in scores]
    assert found["P@1"].tolist() == np.mean(top, axis=0).tolist()


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_mlp_is_as_good_as_scikit_learns_where_no_line_separates(multi_label, device):
    z = normalize(torch.randn(2000, 4))
    signs = torch.stack([z[:, 0] * z[:, 1] > 0, z[:, 2] * z[:, 3] > 0], dim=1)
    y = (
        torch.cat([signs, ~signs.any(1, keepdim=True)], 1)
        if multi_label
        else one_hot(signs.sum(1)).bool()
    )
    ours = Classifier(z[:1400].to(device), 3, multi_label=multi_label)
    ours.fit(*(part.to(device) for part in (z[:1400], y[:1400], z[1400:1600], y[1400:1600])))
    scores = ours.scores(z[1600:].to(device)).cpu()
    theirs = MLPClassifier((200,), learning_rate_init=0.01, random_state=0, tol=1e-2)
    expected = torch.tensor(theirs.fit(z[:1400], y[:1400]).predict_proba(z[1600:]))[None]
    precision = [class_metrics(s, y[1600:])["P@1"].mean() for s in (scores, expected)]
    assert precision[0] > max(0.8, precision[1] - 0.02)
    assert len(scores.flatten(1).unique(dim=0)) == 5


@pytest.mark.parametrize("task", ["transductive", "inductive"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_nodes_are_split_7_1_2_and_informative_embeddings_win(graph, task, multi_label):
    z = one_hot(graph.y).float()
    graph.node_id = list(range(160))
    graph.y = (z + z.roll(1, dims=1)) if multi_label else graph.y
    graph.y[150:] = -1
    problem = tasks.make_task(task, graph)
    assert [int(m.sum()) for m in (problem.train, problem.held, problem.is_test)] == [105, 15, 30]
    line_up = {"labels": Fixed(z), "noise": Fixed(torch.randn(160, 8))}
    summary = ot.summarise(ot.compare(line_up, graph, task=task))
    assert list(summary["metric"][:2]) == ["P@1", "NDCG"]
    assert list(summary["score"][:2]) == pytest.approx([1, 1])
    assert list(summary["verdict"][2:]) == ["lower", "lower"]
    assert f"30 test nodes, {task}" in str(tables.score_table(summary))


def test_inductive_training_is_shown_no_test_node_and_none_of_its_edges(graph):
    graph.node_id, seen = list(range(160)), []
    ot.compare([Fixed(torch.randn(160, 4), seen)], graph, task="inductive")
    is_test, (shown,) = tasks.make_task("inductive", graph).is_test, seen
    assert shown.node_id == (~is_test).nonzero()[:, 0].tolist()
    assert shown.text == [graph.text[node] for node in shown.node_id]
    assert "y" not in shown
    edges = distinct_edges(graph)
    kept = edges[:, ~is_test[edges].any(dim=0)]
    assert torch.equal(torch.tensor(shown.node_id)[distinct_edges(shown)], kept)


@pytest.mark.parametrize("method", [GraphFormers, Heterformer])
def test_an_inductive_test_node_changes_nothing_that_was_learned(method, tiny, shop):
    """Not the encoder and not the classifier, whatever its text, edges and label are."""
    is_test = tasks.make_task("inductive", shop).is_test
    altered = shop.clone()
    altered.text = [
        "w0" if hidden else text for text, hidden in zip(shop.text, is_test, strict=True)
    ]
    altered.y = shop.y.where(~is_test, 0)
    extra = torch.stack([is_test.nonzero()[:, 0], torch.full([int(is_test.sum())], 165)])
    altered.edge_index = torch.cat([shop.edge_index[:, ~is_test[shop.edge_index[0]]], extra], 1)

    def validation_scores(task):
        problems = [tasks.make_task(task, data) for data in (shop, altered)]
        return [p.attempt(method(**tiny), 0, Runner("cpu", False)).output[:, :16] for p in problems]

    assert torch.equal(*validation_scores("inductive"))
    assert not torch.equal(*validation_scores("transductive"))


def test_the_wrong_task_for_the_labels_is_named(graph, blocks):
    z = torch.randn(160, 4)
    with pytest.raises(ValueError, match="takes one split, not 3"):
        ot.compare([Fixed(z)], blocks(), task="inductive")
    with pytest.raises(TypeError, match="cannot classify"):
        ot.compare([Pairs(z, 5)], graph, task="transductive")
    graph.y = one_hot(graph.y)
    with pytest.raises(ValueError, match="task='transductive'"):
        ot.compare([Fixed(z)], graph, task="node")


def test_the_improvement_is_over_the_best_rival_and_floors_are_none(large):
    truth = torch.zeros(900, 900).index_put_(tuple(large.edge_index), torch.tensor(1.0))
    truth = truth + truth.T + torch.eye(900)
    noise = {"ours": 0.05, "near": 0.12, "far": 1, "floor": 0}
    results = ot.compare(
        {k: Fixed(truth + n * torch.randn(900, 900)) for k, n in noise.items()}, large
    )
    results.loc[3, "role"] = "floor"
    published = {"ours": {"P@1": 0.6}, "near": {"P@1": 0.4}, "far": {"P@1": 0.5}}
    scores = tables.score_table(ot.summarise(results), published=published)
    table = tables.improvement_table({"g": scores.data})
    row = table.data.iloc[0]
    assert (row["Over"], row["Verdict"]) == ("near", "higher")
    assert row["Improvement"] == pytest.approx(results["P@1"][0] / results["P@1"][1] - 1)
    assert row["low"] < row["Improvement"] < row["high"]
    assert list(table.cells["Published improvement"]) == ["+20.0%", "", "", ""]
