"""Run a measurement in a process of its own, so that caches are cold and the peak is its own."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

T = TypeVar("T")


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    # Forked from a server that has only imported, which saves each some seconds.
    context = get_context("forkserver")
    context.set_forkserver_preload(
        ["asp_lib", "hashcode_lib", "transformers.models.bert.modeling_bert"]
    )
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(function, *arguments).result()


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
