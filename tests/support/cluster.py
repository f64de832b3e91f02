"""A cluster on this machine, and runs over a partitioned data set."""

import os
import signal
from contextlib import contextmanager

import distributed
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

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
    with distributed.LocalCluster(host="127.0.0.1", **addresses, **workers) as cluster:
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
