"""Pinned, hash-checked files, from a local mirror or from their publisher."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from overtone.workspace import home

GITHUB = "https://raw.githubusercontent.com"
# Seconds to connect and between two chunks, so that a dead network fails fast.
TIMEOUT = (3, 15)


class DataError(OSError):
    """A data file is missing or is not the published one."""


@dataclass(frozen=True)
class Source:
    dataset: str
    file: str
    url: str
    sha256: str


@cache
def checksums() -> dict[tuple[str, ...], str]:
    """The SHA-256 of every published file, by data set and file name."""
    listing = (files(__package__) / "files.sha256").read_text(encoding="ascii")
    entries = map(str.split, listing.splitlines())
    return {tuple(path.split("/")): sha256 for sha256, path in entries}


def pinned(dataset: str, file: str, folder_url: str) -> Source:
    return Source(dataset, file, f"{folder_url}/{file}", checksums()[dataset, file])


def fetch(source: Source) -> Path:
    """The path of a verified copy: from `OVERTONE_MIRROR`, from `data/`, or downloaded there."""
    target = home() / "data" / source.dataset / source.file
    places = [target]
    if mirror := os.environ.get("OVERTONE_MIRROR"):
        # A relative mirror means the same from JupyterLab, whose kernels start in notebooks/.
        places.insert(0, home() / Path(mirror).expanduser() / source.dataset / source.file)
    for place in places:
        if place.is_file():
            return _verified(place, source)

    import pooch

    try:
        pooch.retrieve(
            source.url,
            source.sha256,
            fname=target.name,
            path=target.parent,
            downloader=pooch.HTTPDownloader(timeout=TIMEOUT),
        )
    except (OSError, ValueError) as error:
        raise DataError(
            f"Could not get {source.dataset}/{source.file} from {source.url}\n"
            f"Download it elsewhere and put it at {' or '.join(map(str, places))}, or set "
            f"OVERTONE_MIRROR to a folder that holds {source.dataset}/{source.file}.\n"
            f"Cause: {error}"
        ) from None
    return target


def _verified(path: Path, source: Source) -> Path:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != source.sha256:
        raise DataError(
            f"{path} is not the published file: its sha256 is {found}, not {source.sha256}. "
            f"Remove it, or replace it with {source.url}"
        )
    return path
