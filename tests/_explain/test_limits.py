"""Working memory stays flat, and what cannot fit is refused before it is allocated."""

import sys

import numpy as np
import pytest

import gpattr
from gpattr._support.memory import memory_limit
from tests.support.interface import X, fit, python

# The peak of resident memory counts what C allocates too. Inputs and outputs are resident already.
MEGABYTES = """
def megabytes(field):
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    return int(status[field].split()[0]) / 1000
"""
MEASURED = """
out = {"mean": np.ones((len(points), X.shape[1])), "prediction": np.ones(len(points))}
if explainer.uncertainty == "covariance":
    out["covariance"] = np.ones((len(points), X.shape[1], X.shape[1]))
start = megabytes("VmRSS")
explainer(points, out=out, n_threads=2)
print(megabytes("VmHWM") - start)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("model", "options", "points"),
    [
        ("8, 10", "uncertainty='none'", "np.ones((1_000_000, 10))"),
        # Past 2²⁴ values, a table is read in larger blocks.
        ("8, 10", "'mean', uncertainty='none'", "np.ones((1_700_000, 10), np.float32, order='F')"),
        (
            "8, 10",
            "'mean', uncertainty='none'",
            "pandas.DataFrame(np.ones((1_000_000, 10)), copy=False)",
        ),
        ("8, 10", "B := np.zeros((1_000_000, 10)), uncertainty='none'", "B"),
        ("8, 60", "'mean', uncertainty='covariance'", "np.ones((3000, 60))"),
        ("512, 10", "uncertainty='variance'", "np.ones((2500, 10))"),
        ("512, 10", "'mean', backend='reference'", "np.ones((2000, 10))"),
        ("600, 30", "backend='reference', background=X, uncertainty='none'", "X[:1]"),
    ],
)
def test_working_memory_does_not_grow_with_the_work(model, options, points):
    # In each case a float64 copy of the points or of the result, or all their basis functions'
    # attributions at once, would take over 80 MB. The documented bound is 200 MB.
    imports = "import pandas" if "pandas" in points else ""
    setup = f"""{imports}
model, X = fit({model}, SquaredExponential(9.0))
explainer = gpattr.Explainer(model, {options})
points = {points}
"""
    assert float(python(setup + MEGABYTES + MEASURED)) < 60


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("kernel", "work"),
    [
        ("SquaredExponential(20.0)", "importance(X[:1])"),
        ("Matern(20.0) * SquaredExponential(30.0)", "__call__(X[:1])"),
    ],
)
def test_a_wide_table_keeps_the_bound(kernel, work):
    # A value for each row and each pair of features would take 240 MB.
    script = f"""
model, X = fit(120, 500, {kernel})
explainer, start = gpattr.Explainer(model), megabytes("VmRSS")
explainer.{work}
print(megabytes("VmHWM") - start)
"""
    assert float(python(MEGABYTES + script)) < 200


def endless(n_rows):
    return np.broadcast_to(X[0], (n_rows, 3))


def test_a_result_too_large_is_refused_with_its_size_and_the_remedy():
    # Each point has three means, three variances and a prediction.
    with pytest.raises(gpattr.TooLargeError, match=r"needs 56,000\.0 GB.*memory maps as out="):
        gpattr.explain(fit(), endless(10**12))


@pytest.mark.parametrize(
    "work",
    [
        lambda: gpattr.explain(fit(), endless(10**12), endless(10**12)),
        lambda: gpattr.Explainer(fit())(endless(10**12), endless(10**12)),
        lambda: gpattr.Explainer(fit()).joint_covariance(endless(10**6)),
        lambda: gpattr.Explainer(fit()).sample(X, 10**12),
        lambda: gpattr.explain(fit(), endless(10**5)).density(np.zeros(memory_limit() // 10**5)),
        lambda: fit().predict(endless(10**13)),
        lambda: fit().predict(endless(10**6), return_cov=True),
        lambda: fit(endless(10**6), np.zeros(10**6)),
    ],
)
def test_other_work_too_large_is_refused_too(work):
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB of memory") as caught:
        work()
    assert isinstance(caught.value, ValueError)
