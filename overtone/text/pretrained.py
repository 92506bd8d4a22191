"""Find, identify and load a Hugging Face encoder, by name or by folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from overtone.workspace import find_folder

# Families whose layers take only hidden states and a mask, with absolute positions.
SUPPORTED = ("bert", "camembert", "distilbert", "roberta", "xlm-roberta")


def encoder_revision(encoder: str) -> str:
    """The commit of a named encoder, or a hash of a folder's files."""
    folder = find_folder(encoder)
    if folder is None:
        return _commit(encoder)
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def encoder_shape(encoder: str, layers: int | None = None) -> tuple[int, int]:
    """Its width, and how many layers are used, without loading its weights."""
    from transformers import AutoConfig

    folder = find_folder(encoder)
    where = {} if folder else {"revision": _commit(encoder), "local_files_only": True}
    with quiet_transformers():
        config = AutoConfig.from_pretrained(str(folder or encoder), **where)
    return config.hidden_size, layers or config.num_hidden_layers


def load_pretrained(encoder: str) -> tuple[Any, Any]:
    """The float32 model and its tokenizer. A cached encoder needs no network."""
    if folder := find_folder(encoder):
        return _load(str(folder))
    revision = _commit(encoder)
    try:
        return _load(encoder, revision=revision, local_files_only=True)
    except OSError:
        return _load(encoder, revision=revision)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Without the bar and the table of unused heads that every load would print."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _load(source: str, **where: Any) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    with quiet_transformers():
        config = AutoConfig.from_pretrained(source, **where)
        if config.model_type not in SUPPORTED or getattr(config, "is_decoder", False):
            raise ValueError(
                f"{source} is a {config.model_type} model. "
                f"Choose an encoder of one of these families: {', '.join(SUPPORTED)}."
            )
        model, report = AutoModel.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, **where
        )
        tokenizer = AutoTokenizer.from_pretrained(source, **where)
    # transformers fills both gaps silently: with random weights, and with [UNK] for every word.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise OSError(f"{source} lacks {len(missing)} weights, among them {missing[0]}.")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise OSError(f"{source} has no vocabulary. Save the tokenizer beside the model.")
    if not tokenizer.is_fast:
        raise ValueError(f"{source} has no tokenizer from the `tokenizers` library.")
    model.pooler = None
    return model, tokenizer


def _commit(name: str) -> str:
    import huggingface_hub as hub

    try:
        config = hub.try_to_load_from_cache(name, "config.json")
        if not isinstance(config, str):
            # Fails at once without a network, where the download would retry for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"), timeout=10)
            config = hub.hf_hub_download(name, "config.json")
    except Exception as error:  # The hub's HTTP client has error classes of its own.
        raise OSError(
            f"The encoder {name!r} is no folder, and huggingface.co/{name} could not be read. "
            "Check the name and the network, or pass a folder written by save_pretrained.\n"
            f"Cause: {error}"
        ) from None
    return Path(config).parent.name
