"""A cluster on this machine, and runs over a partitioned data set.

What workers unpickle is defined here, so that they need not import a test module and its libraries.
"""

import os
import signal
import time
from contextlib import contextmanager

import dask
import distributed
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import gpattr
from gpattr._cli.cluster import explain_dataset
from gpattr._support.atomic import replacing


def assert_close(found, expected):
    """A point's answer depends on its batch only through rounding."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, rtol=1e-9, atol=1e-12, equal_nan=False)


N_PARTS = 8


@contextmanager
def local_cluster(**workers):
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    # A fork server imports Dask and pandas once, for all workers and those that replace them.
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        distributed.LocalCluster(host="127.0.0.1", **addresses, **workers) as cluster,
    ):
        yield cluster


def assert_frame_holds(frame, result):
    assert_close(frame["prediction"].to_numpy(), result.prediction)
    for statistic in ("mean", "std"):
        columns = [f"{name}_{statistic}" for name in result.feature_names]
        assert_close(frame[columns].to_numpy(), getattr(result, statistic))


class KillOnce(distributed.WorkerPlugin):
    """Kills the first worker that begins its fourth task, which is midway through any run here."""

    name = "kill-once"

    def __init__(self, marker):
        self.marker, self.begun = marker, 0

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.begun == 4:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def explain_file(explainer, source, target, n_threads):
    result = explainer(pd.read_parquet(source), n_threads=n_threads)
    with replacing(target) as temporary:
        pd.DataFrame({"prediction": result.prediction}).to_parquet(temporary)
    return source.name


def run(client, dataset, explainer, output=None, explain_file=explain_file, **options):
    """The names of the partitions that were written."""
    parts, output = sorted(dataset.rglob("*.parquet")), output or dataset.with_name("out")
    address, fingerprint = client.scheduler.address, {"model": "abc", **options}
    return explain_dataset(address, explainer, parts, output, explain_file, fingerprint, False)


def explain_and_edit(explainer, source, target, n_threads):
    explain_file(explainer, source, target, n_threads)
    pd.read_parquet(source)[:3].to_parquet(source)


class Gate(distributed.WorkerPlugin):
    """Once two partitions are written, holds up each worker until it is opened."""

    name = "gate"

    def __init__(self, out, opened):
        self.out, self.opened = out, opened

    def transition(self, key, start, finish, **_):
        if finish == "memory" and len(list(self.out.glob("*.parquet"))) >= 2:
            wait_until(self.opened.exists)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Watched(gpattr.Explainer):
    """Notes which processes receive it, and how many threads each call may use."""

    def note(self, event):
        with open(self.log, "a") as log:
            print(os.getpid(), event, file=log)

    def __setstate__(self, state):
        vars(self).update(state)
        self.note("received")

    def __call__(self, X, **options):
        self.note(f"threads={options.get('n_threads')}")
        return super().__call__(X, **options)
