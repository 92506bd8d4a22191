"""Kills, damaged files, full disks and diverging losses."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import save_file

import asp_lib.paper
import hashcode_lib
import overtone as ot
from asp_lib import ASP, ASPPlus
from hashcode_lib import HashCode, HashCodePlus
from overtone import tensor_files
from overtone.curves import Curves
from overtone.method import Training
from overtone.runs import Given, Runner
from overtone.store import Run, Store
from overtone.synthetic import block_model


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def checkpoint_every_step(monkeypatch):
    monkeypatch.setenv("OVERTONE_CHECKPOINT_SECONDS", "0")


def cut_off(method, graph, folder, step, **options):
    def watch(moment):
        if moment.step == step:
            raise Killed

    with pytest.raises(Killed):
        method.fit(graph, watch=watch, checkpoints=folder, device="cpu", **options)
    (path,) = folder.iterdir()
    return path


def assert_resumes(method, graph, folder, step, **options):
    whole, steps = method.fit(graph, device="cpu", **options), []
    cut_off(method, graph, folder, step, **options)
    resumed = method.fit(graph, checkpoints=folder, watch=steps.append, device="cpu", **options)
    assert steps[0].step == step
    assert resumed.training == whole.training
    embed = "embed" if hasattr(whole, "embed") else "node_vectors"
    assert getattr(resumed, embed)(graph).equal(getattr(whole, embed)(graph))
    assert not list(folder.iterdir())


@pytest.mark.parametrize("kind", [*asp_lib.paper.METHODS.values(), ASPPlus])
def test_every_feature_method_resumes_exactly(kind, blocks, tmp_path):
    split = {"split": 1} if kind.supervised else {}
    assert_resumes(kind.preset("smoke", epochs=6), blocks(), tmp_path, 3, **split)


def test_the_linear_infonce_resumes_exactly(blocks, tmp_path):
    assert_resumes(ASP(epochs=12, width=8, k=5), blocks(nodes=600), tmp_path, 5)


@pytest.mark.parametrize(
    ("kind", "settings", "step"),
    [
        (HashCode, {"dropout": True, "steps": 16}, 7),
        (HashCode, {"refresh_every": 0, "trained_layers": None}, 5),  # Just before a validation.
        (hashcode_lib.Heterformer, {}, 6),
        (hashcode_lib.BERT, {"scored_queries": 4}, 3),
        (HashCodePlus, {"structure_dim": 8}, 9),
    ],
)
def test_text_methods_resume_exactly(kind, settings, step, shop, tiny, tmp_path):
    given = tiny | {"steps": 10, "validate_every": 4} | settings
    method = kind(**{name: value for name, value in given.items() if name in kind.model_fields})
    assert_resumes(method, shop, tmp_path, step)


def test_a_resumed_curve_has_its_beginning(blocks):
    graph, method = blocks(), {"ASP": ASP.preset("smoke", epochs=8)}
    whole, cut, resumed = (
        Curves(graph, "node", Runner("cpu", store)) for store in (False, True, True)
    )
    whole.train(method, [0])

    def kill():
        if len(cut.frame("losses")) == 5:
            raise Killed

    with pytest.raises(Killed):
        cut.train(method, [0], kill)
    changes = []
    resumed.train(method, [0], lambda: changes.append(None))
    assert resumed.runs == whole.runs
    assert len(changes) < 8


KILLED_SCRIPT = """
import os, signal, sys
import overtone as ot
from asp_lib import ASP
from overtone.synthetic import block_model

written = []
def die_before_the_fourth_file_lands(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith(".safetensors"):
        written.append(path := arguments[0])
        if len(written) == 4:
            os.truncate(path, os.path.getsize(path) // 2)
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die_before_the_fourth_file_lands)
ot.compare([ASP.preset("smoke", epochs=8)], block_model(0.8, nodes=100), task="node", device="cpu")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_after_sigkill_in_the_middle_of_a_write_a_rerun_resumes(workspace, capsys):
    assert subprocess.run([sys.executable, "-c", KILLED_SCRIPT]).returncode == -signal.SIGKILL
    graph, method = block_model(0.8, nodes=100), ASP.preset("smoke", epochs=8)
    ot.compare([method], graph, task="node", device="cpu", floors=False)
    assert "Resuming from the checkpoint at step 3" in capsys.readouterr().err
    (stored,) = (workspace / "runs").glob("*.safetensors")
    z = tensor_files.read_tensors(stored)[0]["embeddings"]
    assert z.equal(method.fit(graph, device="cpu").embed(graph))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)


def test_a_damaged_or_foreign_checkpoint_is_not_resumed_from(blocks, tmp_path, capsys):
    graph, method = blocks(), ASP.preset("smoke", epochs=6)
    path = cut_off(method, graph, tmp_path, 3)
    method.fit(graph, seed=1, checkpoints=tmp_path, device="cpu")
    method.replace(k=9).fit(graph, checkpoints=tmp_path, device="cpu")
    flip_a_byte(path)
    z = method.fit(graph, checkpoints=tmp_path, device="cpu").embed(graph)
    messages = capsys.readouterr().err
    assert "Resuming" not in messages
    assert "training starts again" in messages
    assert z.equal(method.fit(graph, device="cpu").embed(graph))


def test_one_wrong_bit_in_the_store_is_noticed(blocks, workspace, capsys):
    runner, given = Runner("cpu", store=True), Given(blocks())
    first = runner.run(ot.RawFeatures(), given, 0)
    flip_a_byte(*(workspace / "runs").iterdir())
    assert runner.run(ot.RawFeatures(), given, 0).output.equal(first.output)
    assert "checksum differs" in capsys.readouterr().err


def test_a_full_disk_costs_no_result_and_no_saved_model(blocks, workspace, monkeypatch, capsys):
    graph, method = blocks(), ASP.preset("smoke")
    model = method.fit(graph)
    folder, expected = model.save(workspace / "model"), ot.compare([method], graph, task="node")
    before = {path: path.read_bytes() for path in workspace.rglob("*.*")}

    def fill_up(tensors, path, metadata):
        save_file(tensors, path, metadata)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tensor_files, "save_file", fill_up)
    results = ot.compare([method], graph, task="node", seeds=2)
    assert results["Accuracy"][0] == expected["Accuracy"][0]
    assert "a rerun will have to compute it again" in capsys.readouterr().err
    with pytest.raises(OSError, match="No space left"):
        method.fit(graph, seed=1).save(folder)
    assert {path: path.read_bytes() for path in workspace.rglob("*.*")} == before


def test_a_diverging_loss_names_the_setting_and_stores_nothing(graph, tiny, workspace):
    method = HashCode(**tiny, learning_rate=1e30, graph_learning_rate=1e30)
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        ot.compare([method], graph, floors=False)
    assert not list(workspace.glob("runs/*.safetensors"))


def test_writers_and_readers_of_one_entry_never_see_half_of_it(tmp_path):
    store = Store(tmp_path)

    def write_then_read(number):
        store.put({}, Run(torch.full((500, 100), float(number)), Training(number), 0, "cpu"))
        run = store.get({})
        return bool((run.output == run.training.steps).all())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_then_read, range(1000)))
