import pytest
import torch
from torch_geometric.data import Data

import overtone as ot
from hashcode_lib import GraphFormers, HashCode, paper, training
from overtone.evaluation.links import LinkSplit
from overtone.graph import with_edges


def same_weights(left, right):
    pairs = zip(left.network.parameters(), right.network.parameters(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("method", [GraphFormers, HashCode])
def test_training_beats_the_untrained_model(tiny, graph, method, precision, device):
    settings = {"steps": 120, "learning_rate": 3e-3, "precision": precision, "patience": 10}
    results = ot.compare([method(**tiny | settings)], graph, device=device, store=False)
    scores = results.set_index("method")["MRR"]
    assert scores[method.__name__] > 1.2 * scores["Untrained"]


@pytest.mark.parametrize(
    "settings",
    [{}, {"precision": "bf16"}, {"trained_layers": None, "refresh_every": 0, "dropout": True}],
)
def test_one_seed_gives_one_result_on_cpu(tiny, graph, settings):
    method, results = HashCode(**tiny | settings), []
    for outside, seed in enumerate([3, 3, 4]):
        state = torch.manual_seed(outside).get_state()
        results.append(method.fit(graph, seed=seed, device="cpu").embed(graph))
        assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(results[0], results[1])
    assert not torch.equal(results[0], results[2])


def test_altering_test_edges_or_labels_changes_no_trained_weight(tiny, graph, monkeypatch):
    models = []

    class Watched:
        def fit(self, graph, **options):
            models.append(HashCode(**tiny).fit(graph, **options))
            return models[-1]

    split = ot.split_links(graph)
    ot.compare([Watched()], graph, device="cpu")
    relabelled = graph.clone()
    relabelled.y = graph.y.flip(0)
    ot.compare([Watched()], relabelled, device="cpu")
    altered = LinkSplit(split.train, split.validation, torch.randint(160, (2, 70)))
    monkeypatch.setattr("overtone.evaluation.tasks.link.split_links", lambda _: altered)
    ot.compare([Watched()], graph, device="cpu")
    assert same_weights(models[0], models[1])
    assert same_weights(models[0], models[2])


def test_fit_reads_no_labels_and_changes_no_input(tiny, graph):
    before = graph.clone()
    unlabelled = with_edges(graph, graph.edge_index)
    models = [HashCode(**tiny).fit(data, device="cpu") for data in (graph, unlabelled)]
    assert same_weights(*models)
    assert graph.keys() == before.keys()
    assert graph.text == before.text
    assert torch.equal(graph.edge_index, before.edge_index)


def test_validation_edges_left_in_the_graph_are_not_trained_on(tiny, graph):
    split = ot.split_links(graph)
    leaky = with_edges(graph, torch.cat([split.train.edge_index, split.validation], dim=1))
    fit = HashCode(**tiny).fit
    models = [fit(g, validation=split.validation, device="cpu") for g in (split.train, leaky)]
    assert same_weights(*models)


def test_hash_code_without_its_five_losses_is_graphformers(tiny, graph):
    zeros = {f"{name}_weight": 0 for name in ("tc", "nc", "sc", "tnc", "nsc")}
    methods = HashCode(**tiny, **zeros), GraphFormers(**tiny)
    assert same_weights(*(method.fit(graph, device="cpu") for method in methods))


def test_every_ablation_changes_one_setting_and_the_result(tiny, graph):
    variants = paper.ablation(HashCode(**tiny))
    full = variants["HASH-CODE"]
    for name, variant in variants.items():
        changed = [key for key, value in variant if value != getattr(full, key)]
        assert len(changed) == (name not in ("HASH-CODE", "GraphFormers"))
    sums = {variant.fit(graph).embed(graph).double().sum().item() for variant in variants.values()}
    assert len(sums) == len(variants) == 10


@pytest.mark.parametrize(
    ("scores", "steps", "still_improving"),
    [([0.1, 0.3, 0.2, 0.25, 0.9], 8, False), ([0.1, 0.05, 0.2, 0.3, 0.4], 10, True)],
)
def test_early_stopping_keeps_the_best_weights(
    tiny, graph, monkeypatch, capsys, scores, steps, still_improving
):
    seen = []

    def scripted(trainer, pairs):
        seen.append(trainer.objective.network.graph_attention.value.weight.clone())
        return {"P@1": scores[len(seen) - 1], "MRR": 0}

    monkeypatch.setattr(training.Trainer, "validate", scripted)
    model = GraphFormers(**tiny | {"steps": 10}, validate_every=2, patience=2).fit(graph)
    best = max(scores[: len(seen)])
    assert (model.training.steps, model.training.still_improving) == (steps, still_improving)
    assert model.training.validation == best
    assert torch.equal(model.network.graph_attention.value.weight, seen[scores.index(best)])
    assert ("still improving" in capsys.readouterr().err) == still_improving


def test_without_a_cap_it_stops_by_itself_at_its_reported_score(tiny, graph):
    split = ot.split_links(graph)
    model = GraphFormers(**tiny | {"steps": None}).fit(split.train, validation=split.validation)
    assert not model.training.still_improving
    again = LinkSplit(split.train, split.validation, split.validation)
    assert (again.rank_test(model.embed(split.train)) == 1).mean() == model.training.validation


@pytest.mark.parametrize(
    ("edges", "texts"),
    [
        ([[0, 1, 2], [1, 2, 0]], ["w1", "w2", "w3"]),
        ([[0, 2, 4, 6], [1, 3, 5, 7]], [""] * 8),
        ([[0] * 300, list(range(1, 301))], ["w1 [MASK] 图 " * 50] * 302),
    ],
    ids=["triangle", "empty texts", "star with one long text"],
)
@pytest.mark.parametrize("settings", [{}, {"refresh_every": 0, "contrast": "infonce"}])
def test_odd_graphs_give_finite_embeddings(tiny, graph, edges, texts, settings, device):
    odd = Data(edge_index=torch.tensor(edges), text=texts)
    model = HashCode(**tiny, **settings).fit(odd, device=device)
    for data in (odd, graph):  # The second has only unseen nodes.
        torch.testing.assert_close(model.embed(data).norm(dim=1), torch.ones(len(data.text)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alhpa": 0.3}, "Did you mean 'alpha'"),
        ({"alpha": 0}, "alpha"),
        ({"tc_weight": float("nan")}, "tc_weight"),
        ({"steps": -1}, "steps"),
        ({f"{n}_weight": 0 for n in ("link", "tc", "nc", "sc", "tnc", "nsc")}, "nothing to train"),
    ],
)
def test_bad_settings_fail_at_once(settings, message):
    with pytest.raises(ValueError, match=message):
        HashCode(**settings)
    with pytest.raises(ValueError, match=message):
        HashCode().replace(**settings)


def test_settings_are_immutable():
    with pytest.raises(ValueError, match="frozen"):
        HashCode().alpha = 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": None}, "Set graph.text"),
        ({"text": ["w1"] * 3}, "3 entries for 160 nodes"),
        ({"text": ["w1"] * 159 + [float("nan")]}, r"text\[159\] is nan"),
        ({"edge_index": torch.tensor([[0], [160]])}, "names node 160"),
        ({"edge_index": torch.zeros(5, 2).long()}, r"shape \[2, edges\]"),
        ({"edge_index": torch.tensor([[0], [1]])}, "too few edges"),
    ],
)
def test_bad_graphs_name_the_cause(tiny, graph, fields, message):
    for name, value in fields.items():
        graph[name] = value
    with pytest.raises((ValueError, TypeError), match=message):
        HashCode(**tiny).fit(graph)
