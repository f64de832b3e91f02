"""Ctrl-C, Python threads and forks. Scripts run in a process of their own, in case they hang."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpattr
from gpattr._backends.native import _core
from gpattr._support.threads import MAX_THREADS, default_thread_count
from tests.support.interface import X, fit, python

needs_openmp = pytest.mark.skipif(not _core.HAS_OPENMP, reason="built without OpenMP")

BLAS = """
import threadpoolctl
def blas_threads():
    return {i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"}
threadpoolctl.threadpool_limits(3, "blas")
before = blas_threads()
"""

# Python runs a signal's handler only between native calls, so the longest gap between handlers
# is the longest wait for Ctrl-C. It is counted in CPU time, which a busy machine does not stretch.
INTERRUPTED = """
import signal, time
def longest_wait(shape, n_baselines=0, **options):
    model, X = fit(*shape)
    if n_baselines:
        options["background"] = X[:n_baselines]
    explainer, points = gpattr.Explainer(model, **options), np.tile(X, (300000 // len(X), 1))
    ticks = [time.process_time()]
    def tick(*_):
        ticks.append(time.process_time())
        if ticks[-1] - ticks[0] > 0.5:
            signal.signal(signal.SIGVTALRM, signal.SIG_IGN)
            signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGVTALRM, tick)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
    try:
        explainer(points, n_threads=1)
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        assert blas_threads() == before
        assert np.isfinite(gpattr.explain(model, X[:1], "mean").std).all()
        assert time.process_time() - ticks[-1] < 1, "the work was not cancelled"
        return np.diff(ticks).max()
    raise AssertionError("the work ended before Ctrl-C")
"""


def test_ctrl_c_answers_within_a_second_and_leaves_all_in_order():
    calls = [
        "(2000, 20), n_baselines=8, uncertainty='none'",
        "(2000, 20), n_baselines=8, uncertainty='covariance'",
        "(1000, 10, Matern(2.5)), n_baselines=1000",
        "(1000, 100, SquaredExponential(9.0)), n_baselines=1000",
        "(1000, 10, Matern(2.5) * Periodic(3.0)), n_baselines=1000, uncertainty='none'",
        "(1000, 10), baseline='mean', backend='reference'",
        "(1000, 10), n_baselines=1000, backend='reference'",
    ]
    script = "".join(f"print(longest_wait({call}))\n" for call in calls)
    waits = dict(zip(calls, map(float, python(BLAS + INTERRUPTED + script).split()), strict=True))
    assert max(waits.values()) < 1, waits


def test_python_threads_share_an_explainer():
    explainer, batches = gpattr.Explainer(fit()), [np.tile(X + k, (9, 1)) for k in range(16)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda batch: explainer(batch, n_threads=2), batches))
    for result, batch in zip(results, batches, strict=True):
        assert_array_equal(result.std, explainer(batch, n_threads=1).std)


def test_many_callers_neither_hang_nor_change_the_blas_thread_count():
    script = """
from concurrent.futures import ThreadPoolExecutor
explainer, points = gpattr.Explainer(model), np.tile(X, (4, 1))
def work(n):
    if n % 5 == 0:
        gpattr.GaussianProcess(n_draws=1).fit(X[:20], X[:20, 0])
    return explainer(points, n_threads=1000 if n % 7 == 0 else 2).std
with ThreadPoolExecutor(12) as pool:
    results = list(pool.map(work, range(15)))
assert all((result == results[0]).all() for result in results)
print(blas_threads() == before)
"""
    assert python(BLAS + script) == "True\n"


def test_the_blas_limit_nests_even_when_every_caller_is_taken():
    script = """
import threading
from gpattr._support.threads import MAX_THREADS, single_threaded_blas
meeting = threading.Barrier(2)
def work():
    with single_threaded_blas(MAX_THREADS // 2):
        meeting.wait()
        with single_threaded_blas(MAX_THREADS), single_threaded_blas():
            seen.append(blas_threads())
        seen.append(blas_threads())
seen, threads = [], [threading.Thread(target=work) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(seen == [{1}] * 4, blas_threads() == before)
"""
    assert python(BLAS + script) == "True True\n"


IN_CHILD = """
import os, signal, warnings
def in_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(work(), *{w.category.__name__ for w in caught}, flush=True)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


@needs_openmp
def test_a_child_of_a_parent_that_used_openmp_gives_the_same_bits_and_warns():
    script = """
explainer, points = gpattr.Explainer(model), np.tile(X, (20, 1))
expected = explainer(points, n_threads=2).std
for n_threads in (2, 1):
    in_child(lambda: (explainer(points, n_threads=n_threads).std == expected).all())
in_child(gpattr.show_config)
"""
    printed = python(IN_CHILD + script)
    assert printed.startswith("True SlowPathWarning\nTrue\n")
    assert "1 (OpenMP would hang in this forked process)" in printed


@needs_openmp
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of an earlier fork")
def test_a_child_may_import_gpattr_after_its_parent_used_openmp_through_torch():
    pytest.importorskip("torch")
    script = """
import numpy as np, torch
torch.set_num_threads(2)
torch.ones(10**6).exp().sum()
def work():
    import gpattr
    X = np.random.default_rng(0).normal(size=(500, 3))
    model = gpattr.BayesianLinearRegression(noise_variance=0.1).fit(X, X[:, 0])
    return gpattr.explain(model, X, n_threads=2).std.shape
in_child(work)
"""
    assert python(IN_CHILD + script, prelude="") == "(500, 3) SlowPathWarning\n"


def test_a_child_gets_back_the_blas_threads_that_another_thread_was_holding():
    script = """
import threading
from gpattr._support.threads import MAX_THREADS, single_threaded_blas
holding, forked = threading.Event(), threading.Event()
def hold():
    with single_threaded_blas(MAX_THREADS):
        holding.set()
        forked.wait()
threading.Thread(target=hold, daemon=True).start()
holding.wait()
in_child(lambda: (len(gpattr.explain(model, X, n_threads=1)), blas_threads() == before))
forked.set()
"""
    assert python(BLAS + IN_CHILD + script) == "(64, True)\n"


@pytest.mark.parametrize(("setting", "count"), [("5", 5), ("3,2", 3), ("999", MAX_THREADS)])
def test_the_default_thread_count_follows_omp_num_threads(setting, count, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert default_thread_count() == count


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_otherwise_it_follows_cpu_affinity():
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
gpattr.show_config()
"""
    assert "threads:         1 " in python(script, OMP_NUM_THREADS="")


@needs_openmp
def test_threadpool_limits_lower_the_default_but_not_a_given_count():
    script = """
import os, threadpoolctl
def threads_started(**options):
    before = len(os.listdir("/proc/self/task"))
    gpattr.Explainer(model, uncertainty="none", **options)(np.tile(X, (50, 1)))
    return len(os.listdir("/proc/self/task")) - before
with threadpoolctl.threadpool_limits(1):
    print(threads_started(), threads_started(n_threads=2))
print(threads_started())
"""
    assert python(script, OMP_NUM_THREADS="4").split() == ["0", "1", "2"]
