"""How often 95% intervals hold the true attributions, when hyperparameters are fitted.

Run it as: python -m benchmarks.calibration
"""

import argparse
import time
import warnings

import numpy as np

import gpattr

FEATURES, POINTS, NOISE_STD, WAVES = 6, 50, 0.2, 2000


def problem(rows, seed):
    """A table from a function that a squared exponential prior could draw, and its attributions.

    The function is a sum of cosines, so its attributions against the origin have a closed form.
    """
    rng = np.random.default_rng(seed)
    lengthscales = np.exp(rng.uniform(0, np.log(12), FEATURES))
    V = rng.standard_normal((WAVES, FEATURES)) / lengthscales
    phases, weights = rng.uniform(0, 2 * np.pi, WAVES), rng.normal(0, (2 / WAVES) ** 0.5, WAVES)
    points, X = rng.standard_normal((POINTS, FEATURES)), rng.standard_normal((rows, FEATURES))
    y = np.cos(X @ V.T + phases) @ weights + NOISE_STD * rng.standard_normal(rows)
    turns = points @ V.T
    slopes = (np.cos(turns + phases) - np.cos(phases)) / turns
    return X, y, points, points * ((slopes * weights) @ V)


def measure(rows, seed, n_draws):
    """The share of intervals that hold, their mean width, the fit's seconds, and its warnings."""
    X, y, points, truth = problem(rows, seed)
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = gpattr.GaussianProcess(n_draws=n_draws).fit(X, y, progress=False)
    seconds = time.perf_counter() - start
    low, high = gpattr.explain(model, points, np.zeros(FEATURES)).interval()
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low), seconds, bool(caught)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[40, 100])
    parser.add_argument("--problems", type=int, default=40, help="for each size")
    options = parser.parse_args(arguments)
    print("| Rows | Draws | Coverage | Mean width | Seconds a fit | Fits that warned |")
    print("|---" * 6 + "|")
    for rows in options.rows:
        for n_draws in 1, 16:
            found = np.array([measure(rows, seed, n_draws) for seed in range(options.problems)])
            coverage, width, seconds, warned = found.mean(axis=0)
            error = found[:, 0].std() / np.sqrt(len(found))
            cells = f"{coverage:.1%} ± {error:.1%} | {width:.3f} | {seconds:.2f} | {warned:.0%}"
            print(f"| {rows} | {n_draws} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
