"""The "See Also" graph of the installed scientific Python stack. It needs no download."""

import inspect
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.utils import remove_isolated_nodes, to_undirected

PACKAGES = ("numpy", "scipy", "pandas", "scikit-learn", "networkx")
SUBPACKAGES = {
    "numpy": "fft linalg ma polynomial random",
    "scipy": "fft integrate interpolate linalg ndimage optimize signal sparse spatial "
    "special stats",
    "pandas": "",
    "sklearn": "cluster decomposition ensemble feature_selection linear_model manifold metrics "
    "model_selection neighbors preprocessing",
    "networkx": "",
}
NAMESPACES = [
    name
    for package, parts in SUBPACKAGES.items()
    for name in (package, *(f"{package}.{part}" for part in parts.split()))
]
SEE_ALSO = re.compile(r"^See Also\n-+\n(.*?)(?=^\S[^\n]*\n-{3,}$|\Z)", re.M | re.S | re.I)
# A package path in a summary would give the label away.
PACKAGE_PATH = re.compile(rf"\b(?:{'|'.join(SUBPACKAGES)}|np|pd|nx)\.(?:\w+\.)*(?=\w)")


@dataclass(frozen=True)
class Entry:
    namespace: str
    name: str  # "svd", or "DataFrame.merge"
    doc: str


def load_apidocs() -> Data:
    """Public functions, classes and methods, linked by their "See Also" sections.

    Text is the name and the docstring's summary, and the label is the subpackage. Objects
    without links are dropped. `versions` records the packages that were read.
    """
    entries: list[Entry] = []
    by_object: dict[int, int] = {}
    by_path: dict[str, int] = {}
    with warnings.catch_warnings(action="ignore"):  # Deprecated names warn when looked up.
        found = [(space, *member) for space in NAMESPACES for member in _members(space)]
    for namespace, name, member in found:
        # An object that goes by several names is one node, under the first.
        if id(member) not in by_object:
            by_object[id(member)] = len(entries)
            entries.append(Entry(namespace, name, inspect.cleandoc(member.__doc__)))
        by_path[f"{namespace}.{name}"] = by_object[id(member)]

    links = [
        (node, other)
        for node, entry in enumerate(entries)
        for other in _references(entry, by_path)
        if other != node
    ]
    edges, _, linked = remove_isolated_nodes(torch.tensor(links).T, num_nodes=len(entries))
    kept = [entry for entry, keep in zip(entries, linked.tolist(), strict=True) if keep]
    classes = sorted({entry.namespace for entry in kept})
    return Data(
        edge_index=to_undirected(edges, num_nodes=len(kept)),
        num_nodes=len(kept),
        text=[_text(entry) for entry in kept],
        y=torch.tensor([classes.index(entry.namespace) for entry in kept]),
        node_id=[f"{entry.namespace}.{entry.name}" for entry in kept],
        class_names=classes,
        versions=", ".join(f"{name} {version(name)}" for name in PACKAGES),
    )


def _members(namespace: str) -> Iterator[tuple[str, Any]]:
    for name, member in _documented(import_module(namespace)):
        yield name, member
        if inspect.isclass(member):
            yield from ((f"{name}.{inner}", method) for inner, method in _documented(member))


def _documented(owner: Any) -> Iterator[tuple[str, Any]]:
    for name in sorted(getattr(owner, "__all__", dir(owner))):
        try:
            member = None if name.startswith("_") else getattr(owner, name)
        except (AttributeError, ImportError):  # scikit-learn lists experimental names too.
            continue
        if callable(member) and isinstance(member.__doc__, str):
            yield name, member


def _references(entry: Entry, by_path: dict[str, int]) -> Iterator[int]:
    """The nodes that "See Also" names, looked up from the innermost scope outwards."""
    section = SEE_ALSO.search(entry.doc)
    path = f"{entry.namespace}.{entry.name}".split(".")
    scopes = [path[:depth] for depth in range(len(path) - 1, -1, -1)]
    for line in section[1].splitlines() if section else []:
        if line[:1].isspace():  # A description that runs on.
            continue
        for item in re.sub(r":\w+:|[`~]", "", line).partition(":")[0].split(","):
            options = (".".join([*scope, item.strip(" .()")]) for scope in scopes)
            if target := next((option for option in options if option in by_path), None):
                yield by_path[target]


def _text(entry: Entry) -> str:
    """The name and the first paragraph that is no call signature."""
    opening = re.split(r"^\S[^\n]*\n-{3,}$", entry.doc, maxsplit=1, flags=re.M)[0]
    paragraphs = (" ".join(paragraph.split()) for paragraph in opening.split("\n\n"))
    summary = next((p for p in paragraphs if p and not re.match(r"[\w.]+\(", p)), "")
    return f"{entry.name}: {PACKAGE_PATH.sub('', summary)}".removesuffix(": ")
