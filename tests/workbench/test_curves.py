"""Watching, interrupting and saving a fit."""

import json
import shutil

import pytest
import torch

import asp_lib.paper
import hashcode_lib.paper
import overtone as ot
from asp_lib import ASP, DGI, ASPPlus
from hashcode_lib import GraphFormers, HashCode, HashCodePlus
from overtone import collapse
from overtone.curves import Curves
from overtone.evaluation.probe import classify_splits
from overtone.runs import Runner


@pytest.fixture(params=["text", "features", "text plus", "features plus"])
def case(request, graph, blocks, tiny):
    if request.param == "text":
        return HashCode(**tiny | {"steps": 12}, validate_every=4, dropout=True), graph, "link"
    if request.param == "text plus":
        sizes = {"steps": 12, "validate_every": 4, "structure_dim": 16, "precision": "fp32"}
        return HashCodePlus(encoder=tiny["encoder"], **sizes), graph, "link"
    if request.param == "features plus":
        return ASPPlus(epochs=12, width=16, patience=20), blocks(), "node"
    return ASP(epochs=12, width=16, k=5, precision="fp32"), blocks(), "node"


def interrupt_at(step):
    def watch(moment):
        if moment.step == step:
            raise KeyboardInterrupt

    return watch


def test_watching_changes_nothing_and_a_rerun_is_read_from_the_store(case, monkeypatch):
    method, graph, task = case
    curves = Curves(graph, task, Runner("cpu", store=True))
    curves.train({"it": method}, [3])
    z = curves.model.embed(curves.given.graph)
    assert z.equal(Runner("cpu", store=False).run(method, curves.given, 3).output)
    assert len(curves.frame("losses")) == 12
    assert curves.frame("checks")["step"][0] == 0

    monkeypatch.setattr(torch.optim.Adam, "step", lambda *_: pytest.fail("It trained again."))
    again = Curves(graph, task, Runner("cpu", store=True))
    again.train({"it": method}, [3])
    assert again.runs == curves.runs
    assert again.model.embed(curves.given.graph).equal(z)


def test_curves_never_read_test_labels(blocks):
    graph, scores = blocks(), []
    graph.update({name: graph[name][:, 0] for name in ("train_mask", "val_mask", "test_mask")})
    for _ in range(2):
        curves = Curves(graph, "node", Runner("cpu", store=False))
        curves.train({"ASP": ASP(epochs=3, width=8, k=5)}, [0])
        scores.append((curves.runs, curves.floors))
        graph.y = (graph.y + graph.test_mask) % 4
    assert scores[0] == scores[1]


def test_an_interrupted_fit_raises_and_holds_the_best_weights_so_far(case):
    method, graph, task = case
    seen = {}

    def watch(moment):
        seen[moment.step] = moment.embed(torch.arange(graph.num_nodes).numpy())
        interrupt_at(10)(moment)

    held = {}
    if task == "link":
        split = ot.split_links(graph)
        graph, held = split.train, {"validation": split.validation}
    with pytest.raises(ot.Interrupted) as caught:
        method.fit(graph, watch=watch, **held)
    model = caught.value.model
    best = max(
        model.training.history, key=lambda row: (row["P@1"], row["MRR"]) if held else -row["loss"]
    )
    torch.testing.assert_close(model.embed(graph), seen[best["step"]], atol=1e-5, rtol=0)


def test_an_interrupt_ends_the_curves_and_nothing_partial_is_stored(case, tmp_path):
    method, graph, task = case
    curves = Curves(graph, task, Runner("cpu", store=True))

    def on_change():
        if len(curves.frame("losses")) == 2:
            raise KeyboardInterrupt

    curves.train({"first": method, "second": method}, [0], on_change)
    assert list(curves.runs) == [("first", 0)]
    assert curves.save_model(tmp_path).name == "model-interrupted"
    curves.train({"first": method}, [0])
    assert (curves.model.training.steps, curves.interrupted) == (12, False)


@pytest.mark.parametrize("kind", [*asp_lib.paper.METHODS.values(), ASPPlus])
def test_every_feature_model_loads_as_it_was_saved(kind, blocks, tmp_path, device):
    graph, other = blocks(), blocks(seed=1)
    method = kind.preset("smoke", precision="fp32")
    model = method.fit(graph, device=device, **({"split": 0} if kind.supervised else {}))
    loaded = kind.load(model.save(tmp_path / "model"), device="cpu")
    torch.testing.assert_close(loaded.embed(other), model.embed(other), atol=1e-4, rtol=0)
    assert loaded.training == model.training


@pytest.mark.parametrize("kind", [*hashcode_lib.paper.METHODS.values(), HashCodePlus, ASP])
def test_every_text_model_loads_without_its_first_encoder(kind, shop, encoder, tmp_path, device):
    copy = shutil.copytree(encoder, tmp_path / "encoder")
    model = kind.preset("smoke", encoder=copy, precision="fp32").fit(shop, device=device)

    def output(model):
        return (
            model.embed(shop)
            if hasattr(model, "embed")
            else model.score_pairs(shop, shop.edge_index)
        )

    expected, folder = output(model), model.save(tmp_path / "model")
    shutil.rmtree(copy)
    kind.load(folder).save(folder)
    moved = folder.rename(tmp_path / "moved")
    torch.testing.assert_close(output(kind.load(moved, device="cpu")), expected, atol=1e-4, rtol=0)
    assert {path.suffix for path in moved.rglob("*.*")} == {".json", ".safetensors"}


def test_saving_harms_no_other_file_and_loading_names_the_fault(blocks, tmp_path):
    model = ASP.preset("smoke").fit(blocks())
    folder = model.save(tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="no saved model"):
        model.save(folder)
    assert (folder / "notes.txt").read_text() == "mine"
    for kind in (DGI, GraphFormers):
        with pytest.raises(TypeError, match=r"ASP\.load"):
            kind.load(folder)
    with pytest.raises(FileNotFoundError, match=r"no model\.json"):
        ASP.load(tmp_path)
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="format 99"):
        ASP.load(folder)
    (folder / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(ValueError, match="damaged"):
        ASP.load(folder)


def test_a_derived_value_is_stored_under_its_arguments(blocks, workspace):
    graph, runner = blocks(), Runner("cpu", store=True)
    masks = torch.stack([graph.train_mask.T, graph.val_mask.T], dim=1)
    for y in (graph.y, graph.y, graph.y.flip(0)):
        stored = runner.derive(classify_splits, graph.x, y, masks)
        assert stored.equal(classify_splits(graph.x, y, masks))
    assert len(list((workspace / "runs/derived").iterdir())) == 2


def test_the_signs_of_collapse():
    axes = torch.cat([torch.eye(4, 9), -torch.eye(4, 9)])
    assert collapse.effective_rank(axes) == pytest.approx(4, abs=1e-3)
    assert collapse.mean_cosine(axes) == pytest.approx(-1 / 7)
    assert collapse.effective_rank(torch.ones(5, 3)) == 0
    assert collapse.mean_cosine(torch.ones(5, 3)) == pytest.approx(1)
