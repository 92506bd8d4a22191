from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import pandas as pd
import pytest
import torch

import overtone as ot
from asp_lib import ASP, GCN

METHODS = [ASP.preset("smoke", epochs=10), GCN.preset("smoke")]


@contextmanager
def dask_cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client.get_executor()


@pytest.mark.parametrize(
    "pool",
    [
        lambda: ThreadPoolExecutor(4),
        lambda: ProcessPoolExecutor(2, get_context("fork")),
        dask_cluster,
    ],
    ids=["threads", "forks", "dask"],
)
def test_an_executor_gives_the_same_rows_and_fills_the_store(pool, blocks, capsys):
    graph, options = blocks(), {"task": "node", "seeds": 3, "device": "cpu"}
    here = ot.compare(METHODS, graph, store=False, **options)
    with pool() as executor:
        there = ot.compare(METHODS, graph, executor=executor, **options)
    columns = ["method", "role", "seed", "Accuracy", "validation", "steps", "data"]
    pd.testing.assert_frame_equal(there[columns], here[columns])
    capsys.readouterr()
    assert ot.compare(METHODS, graph, **options)["seconds"].equals(there["seconds"])
    assert capsys.readouterr().err.count(": stored") == 11


def test_a_failure_is_raised_and_anything_else_than_an_executor_is_refused(blocks):
    class Broken:
        def fit(self, graph):
            return self

        def embed(self, graph):
            return torch.zeros(3, 3)

    with ThreadPoolExecutor(1) as executor, pytest.raises(ValueError, match="Expected embeddings"):
        ot.compare([Broken()], blocks(), task="node", seeds=4, executor=executor)
    with pytest.raises(TypeError, match="get_executor"):
        ot.compare([Broken()], blocks(), task="node", executor=2)
