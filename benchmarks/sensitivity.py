"""The error of Sobol' indices against the number of simulator runs, and how often intervals hold.

Run it as: python -m benchmarks.sensitivity
SALib runs on the simulator itself. gpattr and PyApprox fit a GP to a Latin hypercube of its runs.
"""

import argparse
import time
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import gpattr
from benchmarks import scoring
from benchmarks import sensitivity_peers as peers
from benchmarks.functions import BOREHOLE_RANGES, borehole, ishigami, sobol_g
from benchmarks.held_out_functions import WING_RANGES, wing_weight

SIMULATORS = {
    "ishigami": (ishigami, [(-np.pi, np.pi)] * 3),
    "sobol-g": (sobol_g, [(0, 1)] * 8),
    "borehole": (borehole, list(BOREHOLE_RANGES)),
    "wing-weight": (wing_weight, list(WING_RANGES)),
}
#: An interval counts as holding the truth if it comes this close.
SLACK = 0.005


@cache
def truth(name):
    """The first-order and total indices, (2, D), from a quarter of a million samples."""
    f, ranges = SIMULATORS[name]
    inputs = [stats.uniform(low, high - low) for low, high in ranges]
    found = stats.sobol_indices(func=lambda x: f(x.T), n=2**18, dists=inputs, random_state=0)
    return np.array([found.first_order, found.total_order])


def design(name, runs, seed):
    f, ranges = SIMULATORS[name]
    unit = stats.qmc.LatinHypercube(len(ranges), seed=seed).random(runs)
    X = stats.qmc.scale(unit, *np.transpose(ranges))
    return X, f(X)


def by_gpattr(name, runs, seed):
    """The indices as the peers give them, the runs used, and the seconds taken after any fit."""
    model = gpattr.GaussianProcess().fit(*design(name, runs, seed), progress=False)
    began, inputs = time.perf_counter(), dict(enumerate(SIMULATORS[name][1]))
    result = gpattr.Explainer(model).sensitivity(inputs, random_state=seed, progress=False)
    found = [(own.mean, *own.interval()) for own in (result.first_order, result.total)]
    return np.swapaxes(found, 0, 1), runs, time.perf_counter() - began


def by_pyapprox(name, runs, seed):
    X, y = design(name, runs, seed)
    unit = stats.qmc.scale(X, *np.transpose(SIMULATORS[name][1]), reverse=True)
    model, began = peers.fit_pyapprox(unit, y), time.perf_counter()
    return peers.pyapprox(model, seed), runs, time.perf_counter() - began


def by_salib(name, runs, seed):
    began = time.perf_counter()
    return *peers.salib(*SIMULATORS[name], runs, seed), time.perf_counter() - began


METHODS = {"gpattr": by_gpattr, "pyapprox": by_pyapprox, "salib": by_salib}


def measure(name, method, runs, seed):
    (values, low, high), used, seconds = METHODS[method](name, runs, seed)
    return {
        "function": name,
        "method": method,
        "runs": used,
        "squared_error": np.mean((values - truth(name)) ** 2),
        "coverage": scoring.inside(low - SLACK, high + SLACK, truth(name))[~np.isnan(low)].mean(),
        "seconds": seconds,
    }


def runs_to_match(error, peer):
    """Where the peer's errors, as a straight line in logarithms, reach this one."""
    slope, level = np.polyfit(np.log(peer.runs), np.log(peer.error), 1)
    return np.exp((np.log(error) - level) / slope)


def report(records):
    table = records.groupby(["function", "method", "runs"], sort=False).mean().reset_index()
    table["error"], lines = np.sqrt(table.squared_error), []
    for row in table.itertuples():
        peer = table[(table.function == row.function) & (table.method == "salib")]
        saving = ""
        if row.method != "salib" and len(peer) > 1:
            saving = f"{runs_to_match(row.error, peer) / row.runs:.0f}"
        figures = f"{row.error:.4f}", f"{row.coverage:.0%}", f"{row.seconds:.1f}"
        lines.append([row.function, row.method, f"{row.runs:,}", *figures, saving])
    header = ["Function", "Method", "Runs", "RMS error", "Coverage", "Seconds"]
    title = "First-order and total indices"
    scoring.print_table(title, [*header, "SALib's runs for this error, as a multiple"], lines)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--functions", nargs="+", choices=SIMULATORS, default=list(SIMULATORS))
    add("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    add("--runs", type=int, nargs="+", default=[40, 100, 200], help="for the two emulators")
    add("--salib-runs", type=int, nargs="+", default=[300, 1200, 5000, 20_000, 80_000])
    scoring.add_run_options(parser, seeds=[0, 1, 2, 3, 4])
    options = parser.parse_args(arguments)
    cases = [
        (name, method, runs, seed)
        for name, method in product(options.functions, options.methods)
        for runs in (options.salib_runs if method == "salib" else options.runs)
        for seed in options.seeds
    ]
    report(pd.DataFrame(scoring.run(measure, cases, options.jobs).values()))


if __name__ == "__main__":
    main()
