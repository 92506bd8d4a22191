"""The Planetoid and Geom-GCN graphs: our pinned files, through PyG's parsers."""

import io
import shutil
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from torch_geometric.data import Data, Dataset
from torch_geometric.datasets import Actor, Planetoid, WebKB

from overtone.datasets.download import GITHUB, Source, checksums, fetch, pinned

PLANETOID = f"{GITHUB}/kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"
GEOM_GCN = f"{GITHUB}/bingzhewei/geom-gcn/1124af17444d7fd09686504ec46caa3f39f4f632"
# Before 2022, Cornell's features and labels were a copy of Texas's.
GEOM_GCN_2020 = f"{GITHUB}/bingzhewei/geom-gcn/1c4c04f93fa6ada91976cda8d7577eec0e3e5cce"


def load_planetoid(name: str) -> Data:
    return _parse(name, partial(Planetoid, name=name), f"{name}/raw")


def load_webkb(name: str) -> Data:
    university = name.removesuffix("-2020")
    return _parse(name, partial(WebKB, name=university), f"{university}/raw")


def load_actor() -> Data:
    return _parse("actor", Actor, "raw")


def sources(name: str) -> list[Source]:
    files = [file for dataset, file in checksums() if dataset == name]
    return [pinned(name, file, _folder_url(name, file)) for file in files]


def _folder_url(name: str, file: str) -> str:
    if file.startswith("ind."):
        return PLANETOID
    base = GEOM_GCN_2020 if name == "cornell-2020" else GEOM_GCN
    folder = {"actor": "film", "cornell-2020": "cornell"}.get(name, name)
    return f"{base}/splits" if file.endswith(".npz") else f"{base}/new_data/{folder}"


def _parse(name: str, parser: Callable[[str], Dataset], raw_folder: str) -> Data:
    """PyG wants a folder that it can write to, and downloads nothing if the files are there."""
    with TemporaryDirectory() as root:
        raw = Path(root, raw_folder)
        raw.mkdir(parents=True)
        for source in sources(name):
            shutil.copyfile(fetch(source), raw / source.file)
        with redirect_stderr(io.StringIO()):  # "Processing... Done!"
            return parser(root)[0]
