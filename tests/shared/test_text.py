import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer, GPT2Config

import overtone as ot
from overtone.graph import adjacency, distinct_edges
from overtone.text.encoder import TextEncoder
from overtone.text.packing import Packing

CPU = torch.device("cpu")


@given(st.lists(st.integers(2, 40), min_size=1, max_size=60), st.booleans())
def test_packing_keeps_every_token_and_keeps_texts_apart(lengths, slots):
    has_slot = np.arange(len(lengths)) % 2 == 0
    packing = Packing(np.array(lengths), CPU, has_slot if slots else None, int(slots))
    tokens = torch.randn(sum(lengths), 3)
    hidden = packing.pack(tokens)
    if slots:
        hidden = packing.fill_slots(hidden, torch.randn(len(lengths), 1, 3))
    assert torch.equal(packing.unpack(hidden), tokens)
    means = torch.stack([text.mean(0) for text in tokens.split(lengths)])
    torch.testing.assert_close(packing.pool(hidden, "mean"), means)
    visible = packing.unpack((packing.attention_mask[:, 0] == 0).sum(-1, keepdim=True))
    assert visible.flatten().tolist() == np.repeat(lengths + has_slot * slots, lengths).tolist()


def test_little_of_a_packed_batch_is_padding():
    lengths = np.random.default_rng(0).poisson(12, 128) + 2
    assert lengths.sum() / np.prod(Packing(lengths, CPU).shape) > 0.93


@pytest.mark.parametrize("hops", [0, 3])
def test_the_frozen_floors_equal_a_dense_version(encoder, graph, hops, device):
    inputs = AutoTokenizer.from_pretrained(encoder)(graph.text, padding=True, return_tensors="pt")
    with torch.no_grad():
        hidden = AutoModel.from_pretrained(encoder)(**inputs).last_hidden_state
    words = inputs["attention_mask"][..., None]
    x = (hidden * words).sum(1) / words.sum(1)
    x = normalize(x - x.mean(0))
    walk = normalize(torch.tensor(adjacency(distinct_edges(graph), 160).toarray()).float(), p=1)
    expected = normalize(sum(walk.matrix_power(hop) @ x for hop in range(hops + 1)))
    floor = ot.FrozenText(encoder=encoder, hops=hops, precision="fp32").fit(graph, device=device)
    torch.testing.assert_close(floor.embed(graph), expected, atol=1e-4, rtol=0)


def test_special_tokens_in_a_text_stay_text(encoder):
    loaded = TextEncoder(ot.FrozenText(encoder=encoder), CPU)
    assert loaded.tokenizer.mask_token_id not in loaded.tokenize(["w1 [MASK] w2"]).ids


@pytest.mark.parametrize(
    ("settings", "message"), [({"layers": 9}, "has 3 layers"), ({"max_tokens": 999}, "reads 512")]
)
def test_settings_beyond_the_encoder_name_its_limit(encoder, settings, message):
    with pytest.raises(ValueError, match=message):
        TextEncoder(ot.FrozenText(encoder=encoder, **settings), CPU)


def test_unusable_folders_name_the_cause(encoder, tmp_path):
    def load(folder):
        TextEncoder(ot.FrozenText(encoder=folder), CPU)

    with pytest.raises(OSError, match="is no folder"):
        load(tmp_path / "absent")

    GPT2Config().save_pretrained(tmp_path / "decoder")
    with pytest.raises(ValueError, match="gpt2 model"):
        load(tmp_path / "decoder")

    ignore = shutil.ignore_patterns("token*", "vocab*")
    with pytest.raises(OSError, match="no vocabulary"):
        load(shutil.copytree(encoder, tmp_path / "wordless", ignore=ignore))

    config = Path(shutil.copytree(encoder, tmp_path / "short")) / "config.json"
    config.write_text(config.read_text().replace('layers": 3', 'layers": 4'))
    with pytest.raises(OSError, match="lacks 16 weights"):
        load(config.parent)
