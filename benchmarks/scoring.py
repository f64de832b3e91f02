"""What the accuracy benchmarks share: their measures, their processes and their tables."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

#: The interval score charges 2/α for a miss, and these are 95% intervals.
_PENALTY = 40


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def geometric_mean(values, axis=None):
    return np.exp(np.mean(np.log(values), axis=axis))


def inside(low, high, truth):
    return (low <= truth) & (truth <= high)


def interval_score(low, high, truth):
    """The mean width, plus a penalty for each miss (Gneiting and Raftery, 2007). Less is better."""
    outside = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return float(np.mean(high - low + _PENALTY * outside))


def add_run_options(parser, seeds):
    parser.add_argument("--seeds", type=int, nargs="+", default=seeds, help="each makes a table")
    parser.add_argument("--jobs", type=int, default=1, help="processes, of one thread each")


def run(function, cases, jobs):
    """{case: function(*case)}."""
    cases, call = list(cases), partial(_on_one_thread, function)
    if jobs == 1:
        return dict(zip(cases, map(call, cases), strict=True))
    # libgomp hangs in a forked child.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        return dict(zip(cases, pool.map(call, cases), strict=True))


def _on_one_thread(function, case):
    # A fit is judged by its numbers, whether or not it warns.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*case)


def print_table(title, header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]]
    print(f"## {title}\n", *lines, "", sep="\n", flush=True)
