"""A fitted model on disk: JSON, safetensors and its text encoder. Nothing is pickled."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

from torch import Tensor

from overtone.method import Method, Training
from overtone.processes import by_first
from overtone.tensor_files import read_tensors, write_tensors
from overtone.text.pretrained import quiet_transformers

FORMAT_VERSION = 1
FACTS, WEIGHTS, ENCODER = "model.json", "weights.safetensors", "encoder"

M = TypeVar("M", bound=Method)


@dataclass(frozen=True)
class Saved(Generic[M]):
    method: M
    weights: dict[str, Tensor]  # Other than the encoder's.
    shape: dict[str, Any]  # What else is needed to build the network again.
    training: Training


def write_model(folder: str | Path, saved: Saved[Any], *encoder: Any) -> Path:
    """Write a whole new folder, or replace an earlier model. `encoder` is model and tokenizer."""
    return by_first(lambda: _write(Path(folder).expanduser().resolve(), saved, encoder))


def _write(folder: Path, saved: Saved[Any], encoder: tuple[Any, ...]) -> Path:
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if present and present - {ENCODER} != {FACTS, WEIGHTS}:
        raise FileExistsError(f"{folder} holds files that are no saved model. Choose a new folder.")
    facts = {
        "format": FORMAT_VERSION,
        "method": type(saved.method).__name__,
        "settings": saved.method.model_dump(mode="json"),
        "shape": saved.shape,
        "training": asdict(saved.training),
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, quiet_transformers():
        new = Path(scratch, "new")
        new.mkdir()
        (new / FACTS).write_text(json.dumps(facts, indent=1), encoding="utf-8")
        write_tensors(new / WEIGHTS, saved.weights, {})
        try:
            for part in encoder:
                part.save_pretrained(new / ENCODER)
        except Exception as error:  # safetensors and tokenizers each have their own full disk.
            raise OSError(f"Could not write the encoder to {folder}: {error}") from None
        _swap_in(new, folder)
    return folder


def read_model(folder: str | Path, cls: type[M]) -> Saved[M]:
    """What `write_model` wrote. The method's `encoder` is the copy in the folder."""
    folder = Path(folder).expanduser().resolve()
    if not (folder / FACTS).is_file():
        raise FileNotFoundError(f"{folder} has no {FACTS}. Give a folder that `save` wrote.")
    try:
        facts, weights = (
            json.loads((folder / FACTS).read_bytes()),
            read_tensors(folder / WEIGHTS)[0],
        )
    except ValueError as error:
        raise ValueError(f"The model in {folder} is damaged: {error}") from None
    if facts.get("format") != FORMAT_VERSION:
        raise ValueError(
            f"{folder} has format {facts.get('format')}, and this Overtone reads format "
            f"{FORMAT_VERSION}. Upgrade Overtone."
        )
    if (name := facts["method"]) != cls.__name__:
        raise TypeError(f"{folder} holds a model of {name}. Open it with {name}.load.")
    own = {"encoder": folder / ENCODER} if (folder / ENCODER).is_dir() else {}
    method = cls(**facts["settings"] | own)
    return Saved(method, weights, facts["shape"], Training(**facts["training"]))


def _swap_in(new: Path, folder: Path) -> None:
    """Two folders cannot trade places at once, so the old one waits in plain sight."""
    old = folder.with_name(f"{folder.name}.replaced{new.parent.name}")
    if folder.exists():
        folder.rename(old)
    new.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
