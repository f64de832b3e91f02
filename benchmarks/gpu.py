"""Run the GPU's tests on a real card, and then time it beside all of the CPU's cores.

Run it as: python -m benchmarks.gpu
It needs the extras cuda and dev.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import gpattr
from benchmarks.timing import seconds_of
from gpattr._backends.cuda.device import open_device
from gpattr.kernels import Matern, SquaredExponential

#: The tests are stopped after this long, which leaves the benchmark four of ten minutes.
TEST_SECONDS = 360
#: A batch grows until it takes this long, or has this many points.
BATCH_SECONDS, MOST_POINTS = 1.0, 2**21


def cases():
    """A title, a model and the options of its explainer."""
    X = np.random.default_rng(0).standard_normal((2000, 8))
    y = np.abs(X[:, 0]) + np.sin(X[:, 1] * X[:, 2]) + np.random.default_rng(1).normal(0, 0.1, 2000)

    def fixed(kernel, n_rows):
        model = gpattr.GaussianProcess(kernel, noise_variance=0.01, optimize=False)
        return model.fit(X[:n_rows], y[:n_rows])

    smooth = fixed(SquaredExponential(2.5), 512)
    yield "The default fit, 250 rows", gpattr.GaussianProcess().fit(X[:250], y[:250]), {}
    yield "Squared exponential, means", smooth, {"baseline": "mean", "uncertainty": "none"}
    yield "Squared exponential, Shapley values", smooth, {"method": "shapley"}
    yield "Matérn 5/2, 2,000 rows", fixed(Matern(2.5), 2000), {}


def seconds_a_point(explainer, points):
    count, seconds = 16, 0.0
    while seconds < BATCH_SECONDS and count < len(points):
        count *= 2
        seconds = seconds_of(lambda rows: explainer(rows, progress=False), points[:count])
    return seconds / count


def compare(title, model, options, points):
    """One line. Times include the copies to and from the GPU."""
    explainers = [gpattr.Explainer(model, device=name, **options) for name in ("cpu", "cuda")]
    expected, found = (explainer(points[:16]).mean for explainer in explainers)
    cpu, gpu = (1e6 * seconds_a_point(explainer, points) for explainer in explainers)
    error = np.abs(found - expected).max() / np.abs(expected).max()
    times = f"{cpu:.3g} µs a point on the CPU and {gpu:.3g} on the GPU"
    return f"{title}: {times}, which is {cpu / gpu:.2g} times as fast. They differ by {error:.0e}."


def main():
    began = time.perf_counter()
    try:
        open_device("cuda")  # Without it the tests would pass on their stand-in.
    except gpattr.DeviceError as error:
        return str(error)
    tests = [sys.executable, "-m", "pytest", "-q", "-m", "cuda"]
    try:
        status = subprocess.call(tests, cwd=Path(__file__).parents[1], timeout=TEST_SECONDS)
    except subprocess.TimeoutExpired:
        status = f"The tests were stopped after {TEST_SECONDS} s. Run them with pytest -m cuda."
    gpattr.show_config()
    points = np.random.default_rng(2).standard_normal((MOST_POINTS, 8))
    for case in cases():
        print(compare(*case, points), flush=True)
    print(f"All of this took {time.perf_counter() - began:.0f} s.")
    return status


if __name__ == "__main__":
    sys.exit(main())
