"""``gpattr demo``: the paper's simulated problem, from fit to error bars."""

import time
from argparse import Namespace

import numpy as np

from gpattr._backends.native.processor import (
    active_instruction_set,
    openmp_thread_count,
    why_one_thread,
)
from gpattr._explain.explainer import Explainer
from gpattr._models import GaussianProcess
from gpattr._results.text import text_table
from gpattr._support.memory import require_memory
from gpattr._support.threads import MAX_THREADS
from gpattr._support.types import Array
from gpattr.kernels import SquaredExponential

_TRAINING_ROWS = 500
_NOISE_STD = 0.5
_SHOWN_ROWS = 5


def run(args: Namespace) -> None:
    require_memory(8 * args.points, f"A demo of {args.points:,} points", "Lower --points.")
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (_TRAINING_ROWS, 2))
    y = np.sin(X[:, 0]) * np.sin(1.5 * X[:, 1]) + rng.normal(0, _NOISE_STD, len(X))
    print(f"Fitting a GP to {len(X)} noisy samples of sin(x1) sin(1.5 x2) on [0, 10] x [0, 10].")
    model = GaussianProcess(SquaredExponential([1.0, 1.0]), mean="zero", n_draws=1).fit(X, y)
    noise_std = vars(model)["noise_variance_"] ** 0.5
    print(f"The fitted noise std is {noise_std:.2f}; the true one, {_NOISE_STD}.")

    print(f"Attributing {args.points:,} points against the baseline (0, 0).\n", flush=True)
    points = rng.uniform(0, 10, (args.points, 2))
    explainer = Explainer(model, [0.0, 0.0], n_threads=args.threads)
    start = time.perf_counter()
    result = explainer(points, progress=args.progress)
    seconds = time.perf_counter() - start
    threads = 1 if why_one_thread() else min(args.threads or openmp_thread_count(), MAX_THREADS)

    shown = result[:_SHOWN_ROWS]
    truth = true_attributions(points[:_SHOWN_ROWS])
    rows = []
    for i, point in enumerate(points[:_SHOWN_ROWS]):
        row = [f"({point[0]:.2f}, {point[1]:.2f})", f"{shown.prediction[i]:.2f}"]
        for j in range(2):
            row += [f"{shown.mean[i, j]:.2f} ± {shown.std[i, j]:.2f}", f"{truth[i, j]:.2f}"]
        rows.append(row)
    print(text_table(["(x1, x2)", "prediction", "due to x1", "true", "due to x2", "true"], rows))
    print(
        f"\nError bars are one posterior std. Each row's attributions sum to its prediction "
        f"minus the baseline's, {shown.base_value[0]:.2f}.\n"
        f"{args.points:,} points with exact variances in {seconds:.2f} s: "
        f"{args.points / seconds:,.0f} points a second on "
        f"{threads} thread(s), {active_instruction_set()}, against that one baseline."
    )


def true_attributions(points: Array) -> Array:
    """Integrated Gradients of sin(a) sin(b) from 0, where a = x1 and b = 1.5 x2."""
    a, b = points[:, 0], 1.5 * points[:, 1]
    # The mean of sin(wt) over t in [0, 1] is (1 - cos w)/w.
    of_sum, of_difference = (np.sin(w / 2) * np.sinc(w / (2 * np.pi)) for w in (a + b, a - b))
    return np.column_stack([a * (of_sum - of_difference), b * (of_sum + of_difference)]) / 2
