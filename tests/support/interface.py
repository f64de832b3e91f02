"""Small models, and a fresh Python process, for the tests of the public interface."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support import ROOT

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).normal(size=(40, 3))
X.flags.writeable = False
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]

#: Defines `fit`, `model` and `X` in a script.
PRELUDE = """
import numpy as np, gpattr
from gpattr.kernels import Matern, Periodic, SquaredExponential
random = np.random.default_rng(0)
def fit(rows=64, features=4, kernel=SquaredExponential(2.5)):
    X = random.normal(size=(rows, features))
    model = gpattr.GaussianProcess(kernel, noise_variance=0.1, optimize=False)
    return model.fit(X, np.sin(X[:, 0])), X
model, X = fit()
"""


def fit(table=X, y=Y, kernel=None):
    kernel = kernel or SquaredExponential(1.5)
    return gpattr.GaussianProcess(kernel, noise_variance=0.05, optimize=False).fit(table, y)


def frame():
    return pd.DataFrame(X.copy(), columns=NAMES, index=[f"r{i}" for i in range(len(X))])


def mixed_frame():
    """A float, a category, an integer and a Boolean."""
    kinds = ["flat", "house", "flat", "shop"] * 10
    return pd.DataFrame({"a": X[:, 0], "kind": kinds, "n": np.arange(40) % 3, "on": X[:, 1] > 0})


def two_output_model(y=None):
    from sklearn.gaussian_process import GaussianProcessRegressor

    y = np.c_[Y, 50 * X[:, 0] + 7] if y is None else y
    return GaussianProcessRegressor(alpha=0.05, optimizer=None, normalize_y=True).fit(X, y)


def python(script, *, prelude=PRELUDE, **environment):
    """Run a script and return what it prints. The timeout only turns a hang into a failure."""
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(script)],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
