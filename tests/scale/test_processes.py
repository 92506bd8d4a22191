"""Two real processes against one."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist

import hashcode_lib as lib
import overtone as ot
from hashcode_lib.corpus import Corpus
from hashcode_lib.training import Trainer
from overtone import processes
from overtone.device import Hardware
from overtone.graph import distinct_edges
from overtone.launch import helpers

CPU = torch.device("cpu")
EXACT = {"trained_layers": None, "refresh_every": 0}
VARIANTS = [
    (lib.HashCode, {}),
    (lib.HashCode, {"trained_layers": 1, "anchors": 5, "batch_size": 7}),
    (lib.HashCode, EXACT),
    (lib.HashCode, {"tc_weight": 0, "link_weight": 0}),
    (lib.GraphFormers, EXACT),
    (lib.Heterformer, {}),
    (lib.BERTGAT, {}),
    (lib.BERT, {}),
]


def test_two_processes_give_one_processes_gradients_from_half_the_work_each(tiny, graph, shop):
    variants = VARIANTS  # A local function travels by value, so the helper needs no `tests`.

    def gradients(device):
        found = []
        for kind, settings in variants:
            Corpus.forget()
            # Users' empty texts tie as mixup's hardest negatives, and rounding would pick one.
            data = graph if kind is lib.HashCode else shop
            method, hardware = kind(**tiny | settings), Hardware.choose(device, "fp32")
            with hardware.seeded(0):
                model, edges, tokens = method.start(data, hardware), distinct_edges(data), []
                trainer = Trainer(method.task(model, data, edges, 0), edges, method, hardware, 0)
                model.network.encoder.layers[-1].register_forward_hook(
                    lambda _, inputs, __, seen=tokens: seen.append(inputs[0][..., 0].numel())
                )
                loss = sum(trainer.backpropagate().values())
            parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in trainer.weights]
            found.append((loss, torch.cat([part.flatten() for part in parts]), sum(tokens)))
        return found

    one = gradients(CPU)
    with helpers(2, CPU, gradients):
        two = gradients(CPU)
    for (loss, gradient, work), (shared_loss, shared, share) in zip(one, two, strict=True):
        torch.testing.assert_close(shared_loss, loss)
        assert (shared - gradient).norm() < 1e-5 * gradient.norm()
        # Independent copies would agree on the gradients too, and each do all the work.
        assert 0.3 * work < share < 0.75 * work
    assert not dist.is_initialized()


def test_fit_with_a_class_typed_here_is_watched_interrupted_and_leaves_nothing(tiny, graph):
    class Mine(lib.HashCode):
        pass

    def watch(moment):
        seen.append((moment.embed(np.arange(20))[:20], processes.count()))
        if moment.step == 5:
            raise KeyboardInterrupt

    threads, method, runs = torch.get_num_threads(), Mine(**tiny, validate_every=2), {}
    for count in (1, 2):
        seen = []
        with pytest.raises(ot.Interrupted) as stopped:
            method.fit(graph, device="cpu", watch=watch, processes=count)
        assert {processes_seen for _, processes_seen in seen} == {count}
        runs[count] = seen[-1][0], stopped.value.model.embed(graph)
    torch.testing.assert_close(runs[2], runs[1], atol=1e-3, rtol=0)
    assert (torch.get_num_threads(), dist.is_initialized()) == (threads, False)


def test_text_that_only_the_caller_has_encoded_is_shared_out_all_the_same(encoder, graph):
    method = lib.HashCodePlus.preset("smoke", encoder=encoder, precision="fp32")
    one, two = (method.fit(graph, device="cpu", processes=n).embed(graph) for n in (1, 2))
    torch.testing.assert_close(two, one, atol=1e-2, rtol=0)


def test_a_helpers_error_reaches_the_caller():
    def fail(device):
        raise MemoryError("no room in the helper")

    with pytest.raises(MemoryError, match="no room in the helper"), helpers(2, CPU, fail):
        processes.anywhere(np.zeros(3, bool))
    with pytest.raises(ValueError, match="whole number"), helpers(0, CPU, fail):
        pass


SCRIPT = """
import os, sys, torch
import overtone as ot
from hashcode_lib import HashCode

graph, settings = torch.load("given.pt", weights_only=False)
written = []
sys.addaudithook(lambda event, _: event == "os.rename" and written.append(event))
model = HashCode(**settings).fit(graph, checkpoints="checkpoints")
z = model.embed(graph, out="z.npy")
model.save("model")
ot.write_embeddings(z, graph, "z.parquet")
first, again = (ot.compare([HashCode(**settings)], graph, floors=False) for _ in range(2))
assert first["MRR"].equals(again["MRR"]) and "in 2 processes" in first["device"][0]
assert bool(written) == (os.environ["RANK"] == "0")
"""


def test_under_torchrun_they_train_and_embed_together_and_one_writes(tiny, graph, tmp_path):
    torch.save((graph, tiny), tmp_path / "given.pt")
    (tmp_path / "train.py").write_text(SCRIPT)
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launch += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    local = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}
    local |= {"OVERTONE_CHECKPOINT_SECONDS": "0", "PYTHONPATH": str(Path(ot.__file__).parents[1])}
    done = subprocess.run(
        [*launch, "--local-addr", "127.0.0.1", "train.py"],
        cwd=tmp_path,
        env=os.environ | local,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("Comparing on"), done.stderr.count(": stored")) == (2, 1)
    z = torch.from_numpy(np.load(tmp_path / "z.npy"))
    alone = lib.HashCode(**tiny).fit(graph, device="cpu").embed(graph)
    torch.testing.assert_close(z, alone, atol=1e-3, rtol=0)
    saved = lib.HashCode.load(tmp_path / "model", device="cpu")
    torch.testing.assert_close(saved.embed(graph), z, atol=1e-5, rtol=0)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_two_gpus_train_the_model_that_one_does(tiny, graph):
    one, two = (lib.HashCode(**tiny).fit(graph, processes=n).embed(graph) for n in (1, 2))
    torch.testing.assert_close(two, one, atol=1e-2, rtol=0)


def test_the_training_notebook_takes_processes(execute, encoder, graph, workspace):
    ot.write_graph(graph, workspace / "mine")
    given = {"dataset": "mine", "preset": "smoke", "device": "cpu", "processes": 2}
    execute("training", **given, encoder=encoder, methods="HASH-CODE")
    (model,) = workspace.glob("reports/*/model")
    assert lib.HashCode.load(model).training.steps == 4
    with pytest.raises(Exception, match="ASP trains in one process"):
        execute("training", **given, encoder=encoder, method="asp")
