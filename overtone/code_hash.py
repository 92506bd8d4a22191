"""A hash of the code behind a method that ignores comments, docstrings and layout."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

Code = TypeVar("Code", bound=Callable[..., Any])

# Each file's syntax when a class or function that needs it was defined: what this process runs.
_AS_IMPORTED: dict[Path, str] = {}


class UntrackedCodeError(Exception):
    """The running code is not the code on disk, so no hash describes it."""


def remember_code(code: Code) -> Code:
    """Note a class or function as it is now, so that a later edit in a live kernel is noticed."""
    for path in _sources(code).values():
        _AS_IMPORTED.setdefault(path, _parse(path.read_bytes())[0])
    return code


def code_hash(code: Callable[..., Any], *more_modules: str) -> str:
    """A hash of the modules that define `code`, `more_modules`, and all the code they import.

    Installed third-party packages are left out.
    """
    if "<locals>" in code.__qualname__ or code.__module__ not in _sources(code):
        raise UntrackedCodeError("its class is not defined in an importable module")
    digest = hashlib.sha256()
    for name, path in sorted(_sources(code, *more_modules).items()):
        syntax = _parse(path.read_bytes())[0]
        if _AS_IMPORTED.setdefault(path, syntax) != syntax:
            raise UntrackedCodeError(f"{path.name} changed after its import. Restart Python")
        if name in sys.modules and _is_patched(sys.modules[name]):
            raise UntrackedCodeError(f"{name} was patched from a notebook or script")
        digest.update(f"{name} {syntax}".encode())
    return digest.hexdigest()


def _sources(code: Callable[..., Any], *more_modules: str) -> dict[str, Path]:
    bases = getattr(code, "__mro__", [code])
    defining = [base.__module__ for base in bases if base not in BaseModel.__mro__]
    own_packages = {name.partition(".")[0] for name in defining}
    found: dict[str, Path] = {}
    pending = [*defining, *more_modules]
    while pending:
        name = pending.pop()
        if name in found or (path := _source_file(name, own_packages)) is None:
            continue
        found[name] = path
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        pending += [resolve_name(target, package) for target in _parse(path.read_bytes())[1]]
    return found


def _source_file(name: str, own_packages: set[str]) -> Path | None:
    top, *parts = name.split(".")
    root = _root(top)
    if root is None or (
        top not in own_packages and {"site-packages", "dist-packages"} & {*root.parts}
    ):
        return None
    stem = root.joinpath(*parts)
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)


@cache
def _root(top: str) -> Path | None:
    """A top-level package's folder, or a module's file without `.py`."""
    try:
        spec = None if top in sys.stdlib_module_names or top == "__main__" else find_spec(top)
    except ValueError:  # A module made at run time.
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin).with_suffix("") if spec.origin else None


@cache
def _parse(source: bytes) -> tuple[str, list[str]]:
    """The syntax tree without docstrings, and every module that it might import."""
    tree = ast.parse(source)
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            separator = "." if node.module else ""
            imports += [base, *(f"{base}{separator}{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                line
                for line in node.body
                if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]
    return ast.dump(tree), imports


def _is_patched(module: object) -> bool:
    members = list(vars(module).values())
    members += [inner for m in members if isinstance(m, type) for inner in vars(m).values()]
    functions = [getattr(member, "func", member) for member in members if callable(member)]
    return any(getattr(function, "__module__", None) == "__main__" for function in functions)
