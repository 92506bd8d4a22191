"""The README and the docs: their code runs, their commands exist and their links lead somewhere."""

import importlib.util
import json
import re
import shlex
from functools import partial

import pandas as pd
import pytest
import torch

import asp_lib
import hashcode_lib
import overtone as ot
from asp_lib import ASP, ASPPlus
from hashcode_lib import HashCode, HashCodePlus
from overtone import notebook
from tests.conftest import NOTEBOOKS, WORDS

ROOT = NOTEBOOKS.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def pages(selected):
    return pytest.mark.parametrize("page", selected, ids=lambda p: str(p.relative_to(ROOT)))


@pytest.fixture
def small_world(graph, blocks, encoder, monkeypatch, tmp_path):
    """Named data sets are toy graphs, and every method is capped and has the tiny encoder."""
    create, small = ot.Method.__init__, {"encoder": encoder, "steps": 2, "epochs": 2}

    def capped(self, **settings):
        known = {name: value for name, value in small.items() if name in type(self).model_fields}
        create(self, **settings | {k: v for k, v in known.items() if settings.get(k) != 0})

    monkeypatch.setattr(ot.Method, "__init__", capped)
    monkeypatch.setattr(ot, "load", lambda name: graph if name in ("dblp", "apidocs") else blocks())
    distributed = pytest.importorskip("distributed")
    in_threads = {"processes": False, "dashboard_address": None}
    monkeypatch.setattr(distributed, "Client", partial(distributed.Client, **in_threads))
    monkeypatch.chdir(tmp_path)
    ids = [f"{node:03}" for node in range(graph.num_nodes)]
    pd.DataFrame({"id": ids, "title": graph.text}).to_csv("nodes.csv", index=False)
    edges = pd.DataFrame(graph.edge_index.T.numpy(), columns=["source", "target"])
    edges.map(ids.__getitem__).to_csv("edges.csv", index=False)


@pages([page for page in PAGES if code(page, "python")])
def test_the_python_examples_run_in_order(page, small_world, graph):
    # What a page leaves to its reader.
    given = {"graph": graph, "settings": {}, "titles": WORDS}
    given["purchases"] = torch.stack([torch.arange(400) % 50, torch.randint(len(WORDS), [400])])
    if page.name == "scale.md":
        method = HashCode()
        given |= {"ot": ot, "HashCode": HashCode, "methods": [method], "model": method.fit(graph)}
    names = {"__name__": "__main__", **given}
    for block in code(page, "python"):
        exec(block.replace("processes=8", "processes=1"), names)  # tests/scale starts several.
    assert names.keys() - given.keys() > {"__name__", "__builtins__"}


@pages([page for page in PAGES if code(page, "sh")])
def test_the_shell_commands_name_things_that_exist(page):
    settings = {n for m in (ASP, ASPPlus, HashCode, HashCodePlus) for n in m.model_fields}
    for line in "".join(code(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program.endswith("papermill"):
            cells = json.loads((ROOT / words[0]).read_bytes())["cells"]
            valid = {*re.findall(r"(?m)^(\w+) =", "".join(cells[1]["source"])), *notebook.COMMON}
            assert set(re.findall(r"-p (\w+)", line)) <= valid | settings, line
        elif program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text(), line
        elif program == "python" and words[0] == "-m":
            assert importlib.util.find_spec(words[1]), line


def test_the_api_page_has_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8")))
    assert {*ot.__all__, *asp_lib.__all__, *hashcode_lib.__all__} <= listed


@pages([*PAGES, ROOT / "reports/README.md"])
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text(encoding="utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
