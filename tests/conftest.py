import asyncio
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import torch
from hypothesis import settings
from torch_geometric.data import Data

from hashcode_lib import HashCode
from overtone.text.pretrained import encoder_revision

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
TOPICS, WORDS_PER_TOPIC = 8, 6
WORDS = [f"w{number}" for number in range(TOPICS * WORDS_PER_TOPIC)]


def unavailable(reason):
    """Skip on a developer's machine. In CI nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("OVERTONE_HOME", str(tmp_path / "workspace"))
    torch.manual_seed(0)
    return tmp_path / "workspace"


@pytest.fixture
def mirror(monkeypatch):
    folder = Path(os.environ.get("OVERTONE_MIRROR", "")).resolve()
    if not (folder / "dblp").is_dir():
        unavailable("set OVERTONE_MIRROR to a folder that holds dblp/")
    monkeypatch.setenv("OVERTONE_MIRROR", str(folder))


@pytest.fixture
def hub():
    def require(name):
        try:
            encoder_revision(name)
        except OSError:
            unavailable(f"{name} is not cached and cannot be downloaded")
        return name

    return require


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Folders with a tiny random encoder of any family, and a vocabulary of WORDS."""
    from transformers import AutoConfig, AutoModel, BertTokenizer

    def make(family="bert", seed=0):
        folder = tmp_path_factory.mktemp(family)
        names = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
        BertTokenizer(vocab={name: i for i, name in enumerate(names)}).save_pretrained(folder)
        shape = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
        inner = {"hidden_dim" if family == "distilbert" else "intermediate_size": 64}
        config = AutoConfig.for_model(
            family, vocab_size=len(names), pad_token_id=1, initializer_range=0.1, **shape, **inner
        )
        torch.manual_seed(seed)
        AutoModel.from_config(config).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def encoder(make_encoder):
    return make_encoder()


@pytest.fixture
def tiny(encoder):
    """Settings for a run of a fraction of a second, with a frozen layer and two nested ones."""
    fast = {"steps": 6, "batch_size": 16, "precision": "fp32"}
    return {"encoder": encoder, "trained_layers": 2, **fast}


@pytest.fixture
def graph():
    """160 nodes in 8 topics. Texts use their topic's words, and edges stay inside a topic."""
    rng = np.random.default_rng(0)
    topic = np.arange(160) % TOPICS
    vocabulary = np.reshape(WORDS, (TOPICS, -1))
    texts = [" ".join(rng.choice(vocabulary[t], rng.integers(1, 12))) for t in topic]
    sources = rng.integers(150, size=500)
    targets = (sources + TOPICS * rng.integers(1, 8, size=500)) % 152  # The last 8 are isolated.
    return Data(
        edge_index=torch.tensor(np.stack([sources, targets])),
        text=texts,
        y=torch.tensor(topic),
        num_nodes=160,
    )


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def blocks():
    """Block models in 4 classes with three splits, whose features are words or Gaussian."""

    def make(homophily=0.9, nodes=120, words=True, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(nodes) % 4
        if words:
            x = rng.random((nodes, 80)) < np.where(np.arange(80) % 4 == y[:, None], 0.2, 0.06)
        else:
            x = rng.normal(size=(nodes, 32)) + 1.3 * np.eye(4, 32)[y]
        sources = rng.integers(nodes, size=4 * nodes)
        other = rng.integers(1, 4, size=len(sources)) * (rng.random(len(sources)) > homophily)
        targets = 4 * rng.integers(nodes // 4, size=len(sources)) + (y[sources] + other) % 4
        part = torch.tensor(rng.choice(3, size=(nodes, 3), p=[0.4, 0.3, 0.3]))
        return Data(
            x=torch.tensor(x, dtype=torch.float32),
            edge_index=torch.tensor(np.stack([sources, targets])),
            y=torch.tensor(y),
            train_mask=part == 0,
            val_mask=part == 1,
            test_mask=part == 2,
        )

    return make


@pytest.fixture
def shop(graph):
    """The same 160 nodes as items, and 120 users without text who each buy within one topic."""
    rng = np.random.default_rng(0)
    users = np.arange(120).repeat(6)
    items = users % TOPICS + TOPICS * rng.integers(20, size=len(users))
    return Data(
        edge_index=torch.tensor(np.stack([items, 160 + users])),
        text=graph.text + [""] * 120,
        y=torch.cat([graph.y, torch.full([120], -1)]),
        node_type=(torch.arange(280) >= 160).long(),
        num_nodes=280,
    )


@pytest.fixture
def page():
    playwright, lab = map(pytest.importorskip, ["playwright.sync_api", "benchmarks.lab"])
    with ExitStack() as stack:
        try:
            page = stack.enter_context(lab.browser_page())
        except playwright.Error:
            unavailable("install chromium, or set BROWSER_PATH")
        yield page


@pytest.fixture
def papermill(tmp_path, hub):
    """The command, as users type it."""
    pytest.importorskip("papermill")
    hub(HashCode().encoder)

    def run(name, **parameters):
        command = [sys.executable, "-m", "papermill", NOTEBOOKS / f"{name}.ipynb"]
        command.append("out.ipynb")
        for key, value in parameters.items():
            command += ["-p", key, value]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def kernel():
    manager = pytest.importorskip("jupyter_client").AsyncKernelManager()
    asyncio.run(manager.start_kernel())
    yield manager
    asyncio.run(manager.shutdown_kernel(now=True))


@pytest.fixture
def execute(kernel, tmp_path):
    """papermill on one emptied kernel for all tests, since importing takes longer than most."""
    papermill, nbformat = map(pytest.importorskip, ["papermill", "nbformat"])

    def run(name, **parameters):
        own = {key: value for key, value in os.environ.items() if key.startswith("OVERTONE_")}
        notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
        reset = nbformat.v4.new_code_cell(f"import os; os.environ.update({own!r})\n%reset -f")
        notebook.cells.insert(0, reset)
        # Two clients with one identity would take each other's replies.
        kernel.session.session = uuid4().hex
        options = {"km": kernel, "progress_bar": False, "execution_timeout": 300}
        papermill.execute_notebook(notebook, tmp_path / "out.ipynb", parameters, **options)

    return run
