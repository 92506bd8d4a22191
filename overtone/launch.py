"""Start further processes on this machine, from a script or a notebook, for one piece of work."""

import os
import signal
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.distributed as dist

from overtone import processes
from overtone.features import forget_encoded
from overtone.progress import say

Work = Callable[[torch.device], object]
GRACE_SECONDS = 5


@contextmanager
def helpers(count: int, device: torch.device, work: Work) -> Iterator[None]:
    """Be the first of `count` processes. The others call `work` with their device.

    The block must do the same work. On a CPU the processes divide this one's threads.
    """
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"processes is a whole number from 1, not {count!r}.")
    if count == 1:
        yield
        return
    if processes.count() > 1:
        raise ValueError("A launcher has started several processes already. Leave out `processes`.")
    from loky import ProcessPoolExecutor  # It carries classes typed in a notebook too.

    devices, threads = _devices(count, device), torch.get_num_threads()
    forget_encoded()  # The others would wait for this one's share of texts that it has already.
    say(f"Starting {count} processes.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        stack.callback(torch.set_num_threads, threads)
        pool = ProcessPoolExecutor(count - 1, initializer=_ignore_interrupts)
        plan = (folder, devices, max(1, threads // count))
        jobs = [pool.submit(_help, work, rank, *plan) for rank in range(1, count)]
        # Once the group is closed they end by themselves, unless they are in a long computation.
        stack.callback(lambda: pool.shutdown(kill_workers=bool(wait(jobs, GRACE_SECONDS).not_done)))
        # Meeting a process that failed to start would take until the timeout.
        while len([*folder.glob("ready-*")]) < len(jobs):
            _raise_failure(jobs, 0.05)
        stack.enter_context(_group(0, *plan))
        try:
            yield
        except RuntimeError:  # A broken connection only says that another process failed.
            _raise_failure(jobs, GRACE_SECONDS)
            raise


def _devices(count: int, first: torch.device) -> list[torch.device]:
    if first.type == "cpu":
        return [first] * count
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    if count > len(gpus):
        raise ValueError(f"{count} processes need {count} GPUs, and there are {len(gpus)}.")
    return sorted(gpus, key=lambda gpu: gpu != first)[:count]


def _ignore_interrupts() -> None:
    """Jupyter interrupts them all. The first keeps its model, and then ends the others."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _help(work: Work, rank: int, folder: Path, devices: list[torch.device], threads: int) -> None:
    (folder / f"ready-{rank}").touch()
    with _group(rank, folder, devices, threads):
        work(devices[rank])


@contextmanager
def _group(rank: int, folder: Path, devices: list[torch.device], threads: int) -> Iterator[None]:
    torch.set_num_threads(threads)
    on_gpu = devices[rank].type == "cuda"
    with ExitStack() as stack:
        if on_gpu:
            stack.enter_context(torch.cuda.device(devices[rank]))
        # Loopback, so that no other machine can reach the ports.
        for name in {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} - os.environ.keys():
            os.environ[name] = socket.if_indextoname(1)
            stack.callback(os.environ.pop, name)
        meeting = (folder / "meeting").as_uri()
        dist.init_process_group(
            "nccl" if on_gpu else "gloo", meeting, world_size=len(devices), rank=rank
        )
        stack.callback(dist.destroy_process_group)
        yield


def _raise_failure(jobs: list[Future[None]], seconds: float) -> None:
    for job in wait(jobs, seconds, FIRST_EXCEPTION).done:
        job.result()
