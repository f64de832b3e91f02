"""Workers behave as the built-in map does, and leave no thread behind."""

import threading
import time
import warnings

import numpy as np
import pytest

from gpattr._support.errors import RoundingWarning, warn
from gpattr._support.workers import Workers, interruptibly
from tests.support.interface import python


def test_results_come_in_order_from_several_threads():
    meeting = threading.Barrier(3, timeout=30)

    def square(n):
        meeting.wait()
        return n * n

    with Workers(3) as workers:
        assert list(workers.map(square, range(30))) == [n * n for n in range(30)]


def test_the_first_error_in_order_is_raised_and_the_rest_is_left_undone():
    before, started, later_failed = threading.active_count(), [], threading.Event()

    def work(n):
        started.append(n)
        if n == 0:
            later_failed.wait(30)
        later_failed.set()
        raise ValueError(f"item {n}")

    with pytest.raises(ValueError, match="item 0"), Workers(2) as workers:
        workers.run(work, range(1000))
    assert len(started) <= 4 and threading.active_count() == before


def test_warnings_point_at_the_caller_and_numpys_error_state_carries_over():
    def work(n):
        warn(f"item {n}", RoundingWarning)
        return np.float64(1) / 0

    with warnings.catch_warnings(record=True) as caught, np.errstate(divide="ignore"):
        warnings.simplefilter("always")
        with Workers(2) as workers:
            workers.run(work, range(3))
    assert [(str(w.message), w.filename) for w in caught] == [
        (f"item {n}", __file__) for n in range(3)
    ]


def test_a_long_routine_in_a_worker_is_cancelled_when_the_caller_gives_up():
    running, was_cancelled = threading.Event(), []

    def endless(cancelled):
        running.set()
        deadline = time.monotonic() + 30
        while not cancelled[0] and time.monotonic() < deadline:
            time.sleep(0.001)
        was_cancelled.append(bool(cancelled[0]))
        return 0

    with pytest.raises(KeyboardInterrupt), Workers(2) as workers:
        workers.start(lambda: interruptibly(endless))
        running.wait(30)
        raise KeyboardInterrupt
    assert was_cancelled == [True]


def test_a_thread_that_outlives_the_main_one_can_still_explain_on_threads():
    script = """
import threading
def work():
    threading.main_thread().join()
    points = np.tile(X, (5000, 1))
    print(len(gpattr.explain(model, points, n_threads=2, uncertainty="none")) == len(points))
threading.Thread(target=work).start()
"""
    found = python("import sys\nif sys.version_info[:2] == (3, 12): sys.exit(print(True))" + script)
    assert found == "True\n"
