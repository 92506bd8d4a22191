"""A large file, one line at a time, with errors that name the line."""

import fileinput
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from pydantic import ValidationError

from overtone.progress import progress_bar

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
LINES_PER_UPDATE = 10_000


def each_path(paths: Paths) -> list[PathLike]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise ValueError("No file was named.")
    return listed


@contextmanager
def lines_of(path: PathLike, *, needs_last_break: bool = False) -> Iterator[Iterator[str]]:
    """The lines that are not blank. A ValueError inside the block gains the file and the line.

    `needs_last_break` is for formats in which a line that was cut short may still parse.
    """
    path, number = Path(path).expanduser(), 0

    def lines() -> Iterator[str]:
        nonlocal number
        is_empty = True
        for number, raw in enumerate(file, start=1):
            if number % LINES_PER_UPDATE == 0:
                bar.update(LINES_PER_UPDATE)
            line = raw.decode("utf-8-sig")
            if not line or line.isspace():
                continue
            # A compressed file knows its own end.
            if needs_last_break and line[-1] != "\n" and isinstance(file, BufferedReader):
                raise ValueError(
                    "it has no line break, so the file may be cut short. If it is whole, add one"
                )
            is_empty = False
            yield line.rstrip("\r\n")
        if is_empty:
            raise ValueError("the file is empty")

    with (
        fileinput.hook_compressed(path, "rb") as file,
        progress_bar(path.name, None, "line") as bar,
    ):
        try:
            yield lines()
        except (EOFError, OSError, zlib.error) as error:
            cause = f"the file is cut short or damaged ({error})"
            raise ValueError(f"{path}, line {number + 1}: {cause}.") from None
        except ValueError as error:
            raise ValueError(f"{path}, line {max(1, number)}: {_cause(error)}.") from None


def _cause(error: ValueError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "this is not UTF-8 text. Save it as UTF-8, or give a compressed file its suffix"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        return f"{field}: {first['msg']}" if field else first["msg"].replace("line 1 ", "")
    return str(error)
