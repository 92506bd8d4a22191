import pytest
import torch

import overtone as ot
from benchmarks import convergence
from hashcode_lib import BERT, GraphFormers, HashCode, MeanSAGE, efficiency, paper
from hashcode_lib.network import Network
from overtone.costs import peak_bytes


def test_the_paper_preset_is_section_5_1_3():
    for name, method in paper.line_up("paper").items():
        assert method.encoder == "google-bert/bert-base-uncased"
        assert (method.batch_size, method.learning_rate, method.patience) == (64, 1e-5, 2)
        assert (method.max_tokens, method.steps, method.validate_every) == (32, None, None)
        assert method.trained_layers == (0 if name in ("GAT", "MeanSAGE") else None)
    assert {m.max_tokens for m in paper.line_up("paper", dataset="wiki").values()} == {64}


def test_a_setting_reaches_the_methods_that_share_it():
    methods = paper.line_up("quick", alpha=0.2, steps=7, trained_layers=3, neighbours=9)
    assert {method.steps for method in methods.values()} == {7}
    assert methods["HASH-CODE"].alpha == 0.2
    assert (methods["AdsGNN"].trained_layers, methods["AdsGNN"].neighbours) == (3, 9)
    assert methods["MeanSAGE"] == MeanSAGE.preset("quick", steps=7, neighbours=9)
    assert methods["BERT"] == BERT.preset("quick", steps=7, trained_layers=3)
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        paper.line_up(alhpa=1)


def test_quick_is_each_methods_best_trial_and_the_two_rivals_had_as_many():
    for method in paper.METHODS.values():
        trials = sorted(method.trials(), key=lambda trial: -trial["validation"])
        assert len(trials) >= 3
        assert method.preset("quick").replace(**trials[0]["settings"]) == method.preset("quick")
    assert len(HashCode.trials()) == len(GraphFormers.trials())
    assert paper.swept(HashCode.preset("quick"))["GraphFormers"] == GraphFormers.preset("quick")


def test_the_published_scores_give_the_published_improvements():
    printed = {("link", "dblp"): 2.17, ("link", "beauty"): 4.96, ("inductive", "dblp"): 2.50}
    for (task, dataset), percent in printed.items():
        scores = {name: row["P@1"] for name, row in paper.published(dataset, task).items()}
        assert scores.keys() == paper.METHODS.keys()
        gain = scores.pop("HASH-CODE") / max(scores.values()) - 1
        assert 100 * gain == pytest.approx(percent, abs=0.005)


@pytest.mark.parametrize("work", efficiency.WORK)
def test_every_measured_batch_reads_all_its_distinct_texts_afresh(tiny, work, monkeypatch):
    bench, lengths, trunk = efficiency.Bench(GraphFormers(**tiny), "cpu"), [], Network.trunk

    def counted(network, tokens):
        lengths.extend(tokens.lengths)
        return trunk(network, tokens)

    monkeypatch.setattr(Network, "trunk", counted)
    bench.measure(work, 7, repeats=2)
    # Encoding takes 7 of a centre's 8 neighbours, which may include another centre.
    assert set(lengths) == {16}
    assert len(lengths) == (1 + 2 + 1) * 32 * (7 + 1)


def test_memory_grows_with_the_neighbours_and_a_size_that_cannot_fit_is_skipped(
    tiny, device, monkeypatch
):
    methods = {"exact": HashCode(**tiny, refresh_every=0)}
    sizes = efficiency.Sizes(neighbours=[2, 20], repeats=1)
    few, many = efficiency.measure(methods, sizes, device=device)["GiB"][2:]
    assert 2 < many / few < 10
    monkeypatch.setattr(efficiency, "available_bytes", lambda device: 1)
    assert (
        list(efficiency.measure(methods, sizes, device=device)["GiB"].isna()) == [False, True] * 2
    )


def test_peak_bytes_is_the_peak_and_not_the_sum(device):
    def work():
        for _ in range(3):
            torch.empty(2**20, device=device)

    assert peak_bytes(work, torch.device(device)) == 4 * 2**20


def test_long_runs_are_cut_to_equal_steps_and_chosen_on_validation(tiny, graph):
    method, split = GraphFormers(**tiny, validate_every=2), ot.split_links(graph)
    found = convergence.long_run(method, split, seed=0, minutes=60)
    model = method.fit(split.train, validation=split.validation)
    kept = [row["ranks"] for row in found if "ranks" in row][-1]
    assert len(kept) == split.test.shape[1]
    assert [row["step"] for row in found] == [row["step"] for row in model.training.history]

    def run(*ranks):
        facts = {"seconds": 1, "device": "cpu"}
        return [facts | {"step": step + 1, "ranks": r} for step, r in enumerate(ranks)]

    runs = {("GraphFormers", 0): run([1, 2, 2, 2], [1] * 4), ("HASH-CODE", 0): run([1, 1, 2, 2])}
    gains = [convergence.gain(runs, equal_steps=flag)["Relative gain"] for flag in (True, False)]
    assert [gain.split()[0] for gain in gains] == ["+100.0%", "-50.0%"]
