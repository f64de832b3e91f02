"""The models and points that are measured, and gpattr's own sides."""

import os
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pytest

import gpattr
from benchmarks.timing import Side
from gpattr.kernels import Linear, Matern, Periodic, SquaredExponential

LENGTHSCALE, NOISE = 2.5, 0.1
#: Points on which errors are taken.
CHECKED = 8
#: Far above rounding, and far below what any short cut would cost.
_EXACT = 1e-7
WORKS = ("means", "variances", "Matérn 5/2 means", "random-feature means")
#: Each from its length scales. The season is in the first feature.
KERNELS = {
    "SE": SquaredExponential,
    "Matérn 5/2": Matern,
    "Matérn 3/2": partial(Matern, nu=1.5),
    "Periodic * SE + SE": lambda lengths: (
        Periodic(period=3.0, features=[0]) * SquaredExponential(lengths)
        + SquaredExponential(lengths)
    ),
    "Periodic * SE in one feature + SE": lambda lengths: (
        Periodic(period=3.0, features=[0]) * SquaredExponential(2.5, features=[0])
        + SquaredExponential(lengths)
    ),
    "Matérn * Linear": lambda lengths: Matern(lengths) * Linear(),
}


@dataclass
class Problem:
    """A fitted model with zero prior mean, its training data, and points to explain."""

    model: gpattr.FittedModel
    X: np.ndarray
    y: np.ndarray
    points: np.ndarray

    @property
    def baseline(self):
        return self.X.mean(axis=0)

    @cached_property
    def exact_means(self):
        return self.explainer("means", backend="reference")(self.points[:CHECKED]).mean

    def explainer(self, work, **options):
        """Against the training mean, as the peers are, unless the options say otherwise."""
        uncertainty = "variance" if work == "variances" else "none"
        usual = {"n_threads": 1, "baseline": None if "background" in options else "mean"}
        return gpattr.Explainer(self.model, uncertainty=uncertainty, **usual | options)

    def side(self, work, name="gpattr", points=None, **options):
        """The native path, checked against the NumPy reference."""
        points = self.points if points is None else points
        expected = self.explainer(work, backend="reference", **options)(points[:CHECKED])
        parts = ("mean", "std") if work == "variances" else ("mean",)

        def check(result):
            return np.max([relative_error(getattr(result, p), getattr(expected, p)) for p in parts])

        return Side.sized(
            name, self.explainer(work, **options), points, check=check, allowed=_EXACT
        )

    def reference(self, work, name="NumPy reference"):
        return Side.sized(name, self.explainer(work, backend="reference"), self.points)


def relative_error(found, expected):
    """The largest error in the rows that both have, as a share of the largest expected value."""
    count = min(len(found), len(expected))
    return np.abs(found[:count] - expected[:count]).max() / np.abs(expected[:count]).max()


def error_in_stds(exact):
    """A check of the largest change in a mean or a std, over the exact std."""

    def check(result):
        count = min(len(result), len(exact))
        ours, theirs = result[:count], exact[:count]
        changes = np.abs([ours.mean - theirs.mean, ours.std - theirs.std])
        return np.max(changes / np.maximum(theirs.std, np.finfo(float).tiny))

    return check


def training_data(rows, features):
    """Standard normal inputs, and a noisy target that every feature moves."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    signal = np.sin(X * rng.uniform(0.3, 1.2, features)).sum(axis=1) + X[:, 0] * X[:, 1] / 2
    return X, (signal - signal.mean()) / signal.std() + np.sqrt(NOISE) * rng.standard_normal(rows)


@lru_cache(maxsize=2)
def synthetic(rows=512, features=10, work="means", lengthscale=LENGTHSCALE):
    X, y = training_data(rows, features)
    kernel = Matern(lengthscale, nu=2.5) if "Matérn" in work else SquaredExponential(lengthscale)
    fixed = {"noise_variance": NOISE, "mean": "zero", "optimize": False}
    if "random-feature" in work:
        model = gpattr.RandomFeatureGP(kernel, n_frequencies=100, n_draws=1, **fixed)
    else:
        model = gpattr.GaussianProcess(kernel, **fixed)
    points = np.random.default_rng(1).standard_normal((2**18, features))
    return Problem(model.fit(X, y), X, y, points)


def data_file(name):
    path = Path(os.environ.get("GPATTR_DATA", "")) / name
    if "GPATTR_DATA" not in os.environ or not path.is_file():
        pytest.skip(f"Set GPATTR_DATA to a folder that holds {name}.")
    return path


@cache
def fitted(kernel, table="power plant", start=0):
    """With a length scale for each feature, on the 512 rows from `start` on."""
    name, target = {"power plant": ("Folds5x2_pp.csv", -1), "CASP": ("CASP.csv", 0)}[table]
    values = np.loadtxt(data_file(name), delimiter=",", skiprows=1)[start:]
    X, y = standardise(np.delete(values, target, axis=1)), standardise(values[:, target])
    model = gpattr.GaussianProcess(KERNELS[kernel](np.ones(X.shape[1])), mean="zero", n_draws=1)
    return Problem(model.fit(X[:512], y[:512]), X[:512], y[:512], repeated(X[512:]))


def standardise(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def repeated(rows):
    """Enough points to time, from a small table."""
    return np.resize(rows, (2**18, rows.shape[1]))
