import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

import overtone as ot
from hashcode_lib import GraphFormers, HashCode
from overtone.store import Store

ROOT = Path(__file__).parents[2]


def stored(workspace):
    return set((workspace / "runs").glob("*.safetensors"))


def test_results_are_tidy_and_carry_floors(tiny, graph, workspace):
    methods = [GraphFormers(**tiny), HashCode(**tiny), HashCode(**tiny, alpha=1)]
    results = ot.compare(methods, graph, task="link", seeds=[4, 7])
    assert list(results["method"].unique()) == [
        "GraphFormers",
        "HashCode(alpha=0.5)",
        "HashCode(alpha=1.0)",
        "Untrained",
        "Frozen text",
        "Frozen text, propagated",
    ]
    assert list(results["seed"]) == [4, 7] * 6
    assert list(results["role"]) == ["method"] * 6 + ["floor"] * 6
    assert len(stored(workspace)) == 10  # Frozen text runs once for both seeds.


def test_the_untrained_floor_is_the_method_at_zero_steps(tiny, graph):
    method = HashCode(**tiny, neighbours=2, pooling="cls")
    floor, itself = method.floors()["Untrained"], method.replace(steps=0)
    assert torch.equal(floor.fit(graph).embed(graph), itself.fit(graph).embed(graph))


def test_a_method_typed_in_a_notebook_gets_training_edges_only(graph, workspace):
    split, given = ot.split_links(graph), []

    class Mine:
        def fit(self, graph, seed):
            given.append((seed, sorted(graph.keys()), graph.edge_index.clone()))
            graph.edge_index.zero_()

        def embed(self, graph):
            return torch.randn(graph.num_nodes, 4)

    results = ot.compare([Mine(), Mine()], graph, seeds=2, device="cpu")
    assert list(results["method"].unique()) == ["Mine", "Mine #2"]
    assert results["MRR"][0] == results["MRR"][2] != results["MRR"][1]
    for (seed, names, edges), expected_seed in zip(given, [0, 1, 0, 1], strict=True):
        assert (seed, names) == (expected_seed, ["edge_index", "num_nodes", "text"])
        assert torch.equal(edges, split.train.edge_index)
    assert not stored(workspace)


def test_a_subclass_typed_in_a_notebook_is_not_stored(tiny, graph, workspace):
    class Mine(HashCode):
        pass

    assert len(ot.compare([Mine(**tiny)], graph, floors=False)) == 1
    assert not stored(workspace)


def test_a_rerun_trains_nothing_and_gives_the_same_rows(tiny, graph, monkeypatch):
    first = ot.compare([HashCode(**tiny)], graph)
    monkeypatch.setattr(GraphFormers, "fit", lambda *_, **__: pytest.fail("trained again"))
    again = ot.compare([HashCode(**tiny)], graph)
    pd.testing.assert_frame_equal(first.drop(columns="ranks"), again.drop(columns="ranks"))


def test_whatever_decides_a_run_is_in_its_key(tiny, graph, workspace, make_encoder, tmp_path):
    folder = shutil.copytree(tiny["encoder"], tmp_path / "encoder")
    method = GraphFormers(**tiny | {"encoder": folder, "steps": 1})
    other_text, other_edges = graph.clone(), graph.clone()
    other_text.text = ["w9", *graph.text[1:]]
    other_edges.edge_index = graph.edge_index[:, 5:]
    cases = [
        (method, graph, 1),
        (method, graph, [1]),
        (method, other_text, 1),
        (method, other_edges, 1),
        (method.replace(neighbours=2), graph, 1),
        (method.replace(precision="bf16"), graph, 1),
    ]
    for count, (variant, data, seeds) in enumerate(cases, start=1):
        ot.compare([variant], data, seeds=seeds, floors=False)
        assert len(stored(workspace)) == count
    shutil.copytree(make_encoder(seed=1), folder, dirs_exist_ok=True)
    ot.compare([method], graph, floors=False)
    assert len(stored(workspace)) == len(cases) + 1


def test_a_damaged_run_is_repeated(tiny, graph, workspace):
    first = ot.compare([GraphFormers(**tiny)], graph, floors=False, device="cpu")
    (path,) = stored(workspace)
    path.write_bytes(path.read_bytes()[:-100])
    again = ot.compare([GraphFormers(**tiny)], graph, floors=False, device="cpu")
    assert again["MRR"][0] == first["MRR"][0]


def test_a_run_of_format_1_opens(tmp_path):
    from safetensors.torch import save_file

    facts = (
        '{"training": {"steps": 2, "still_improving": true, "validation": 0.5, '
        '"history": [{"step": 2, "P@1": 0.5}]}, "seconds": 1.5, "device": "cpu"}'
    )
    store = Store(tmp_path)
    save_file({"embeddings": torch.eye(2)}, store.path({}), {"format": "1", "run": facts})
    run = store.get({})
    assert torch.equal(run.output, torch.eye(2))
    assert (run.seconds, run.device, run.training.history[0]["P@1"]) == (1.5, "cpu", 0.5)


EDITS = """
from pathlib import Path
import hashcode_lib.losses
from hashcode_lib import HashCode
from overtone import FrozenText, code_hash as tracker

def hashes(restart=True):
    if restart:
        tracker._AS_IMPORTED.clear()
    try:
        return [tracker.code_hash(c, "overtone.runs") for c in (HashCode, FrozenText)]
    except tracker.UntrackedCodeError as reason:
        return str(reason)

def edit(file, old, new):
    text = Path(file).read_text(encoding="utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), encoding="utf-8")

first = hashes(restart=False)
edit("hashcode_lib/losses.py", "Eq. 2:", "Equation 2:")
edit("hashcode_lib/losses.py", "import torch\\n", "# A comment.\\n\\nimport torch\\n")
edit("overtone/plots/theme.py", "simple_white", "plotly_dark")
assert hashes(restart=False) == first

edit("hashcode_lib/losses.py", "-2 * alpha", "-3 * alpha")
assert "Restart" in hashes(restart=False)
second = hashes()
assert second[0] != first[0] and second[1] == first[1]

edit("overtone/text/packing.py", "(flat) /", "(flat) *")
assert not {*hashes()} & {*second}

hashcode_lib.losses.hfc_loss = lambda *args, **options: 0
assert "patched" in hashes()
"""


def test_editing_a_loss_changes_the_key_and_editing_a_comment_or_plot_does_not(tmp_path):
    for package in ("overtone", "hashcode_lib"):
        shutil.copytree(ROOT / package, tmp_path / package)
    done = subprocess.run([sys.executable, "-c", EDITS], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_training_and_benchmarks_need_no_plotting_or_notebook_library(encoder, graph, tmp_path):
    torch.save(graph, tmp_path / "graph.pt")
    script = f"""
import sys
absent = ["plotly", "umap", "ipywidgets", "papermill", "IPython", "optuna"]
sys.modules.update(dict.fromkeys(absent))
import torch, benchmarks.asp, benchmarks.graphformers, overtone as ot
from hashcode_lib import HashCode
graph = torch.load({str(tmp_path / "graph.pt")!r}, weights_only=False)
print(len(ot.summarise(ot.compare([HashCode(encoder={encoder!r}, steps=2)], graph))))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ, capture_output=True, text=True
    )
    assert done.stdout.strip() == "16", done.stderr
    assert "HashCode on c" in done.stderr  # Every run names its device.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "distinct"),
        ({"seeds": 1.5}, "seeds"),
        ({"task": "links"}, "Did you mean 'link'"),
        ({"device": "cuda:99"}, "not available"),
        ({"methods": [HashCode]}, "not a method"),
        ({"methods": HashCode()}, "list of methods"),
    ],
)
def test_bad_arguments_name_the_cause(graph, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ot.compare(**{"methods": [HashCode()], "graph": graph} | options)
