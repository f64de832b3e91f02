"""Small models on synthetic data that between them use every entry of the file format."""

import datetime
import decimal

import numpy as np
import pandas as pd

import gpattr
from gpattr import kernels as k
from gpattr._posterior import (
    AffineMap,
    Component,
    Encoding,
    Factor,
    Feature,
    KernelBasis,
    LinearMean,
    Mixture,
    Posterior,
)
from gpattr.kernels._dot import Sigmoid
from gpattr.kernels._periodic import SineOfDistance

#: A level of every kind that a file can hold.
LEVELS = (
    *("größe", None, True, 7, 2.5, float("inf"), b"\x00\xff", (1, "a"), decimal.Decimal("0.1")),
    datetime.datetime(2020, 1, 2, 3, 4, tzinfo=datetime.timezone.utc),
    *(datetime.date(2020, 1, 2), datetime.time(3, 4), datetime.timedelta(days=-1, microseconds=1)),
    pd.Interval(0.0, float("inf"), closed="left"),
)


def training_table(n_rows=15):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=n_rows), "höhe": rng.normal(size=n_rows)})
    X["kind"] = np.resize(["a", "b", "c"], n_rows)
    return X, np.sin(X["age"]) + X["höhe"] + (X["kind"] == "b") + 0.1 * rng.normal(size=n_rows)


def points():
    return pd.DataFrame({"age": [0.3, -1.2], "höhe": [1.1, 0.4], "kind": ["c", "a"]})


def exact():
    kernel = (
        k.SquaredExponential([1.5, 2.0, 3.0], 0.7)
        + 0.5 * k.Matern(2.0, nu=1.5, features=["age"]) * k.Periodic(1.2, period=4, features="höhe")
        + k.RationalQuadratic(2.5, alpha=0.8) ** 2
        + k.Linear(0.3, offset=0.1)
        + k.Polynomial(3, 0.5, 0.1, lengthscale=4.0)
    )
    X, y = training_table()
    noise = np.linspace(0.01, 0.05, len(X))
    model = gpattr.GaussianProcess(kernel, noise_variance=noise, mean="linear", optimize=False)
    return model.fit(X, y)


def random_features():
    options = {"n_frequencies": 4, "n_draws": 2, "noise_variance": 0.1, "random_state": 3}
    return gpattr.RandomFeatureGP(k.Matern(2.0), optimize=False, **options).fit(*training_table())


def linear():
    return gpattr.BayesianLinearRegression(prior_mean=[0.1, 0.2, 0.3]).fit(*training_table())


def _imported(kernel, **parts):
    """Two outputs that share their parts, behind an imputer and a projection."""
    rng = np.random.default_rng(1)
    features = (
        Feature("age", accepts_gaps=True),
        Feature("höhe"),
        Feature("kind", ("a", "c", *LEVELS), accepts_gaps=True),
        Feature("id", ignored=True),
    )
    encoding = Encoding(features, named=True)
    width = encoding.width
    inputs = AffineMap(rng.normal(size=(2, width)) / 2, rng.normal(size=width) / 9, np.ones(2))
    basis = KernelBasis(kernel, rng.normal(size=(4, 2)))
    mean = LinearMean(0.2, np.array([0.1, -0.3]), np.array([0.5, 0.25]))
    shared = {"mean": mean, "inputs": inputs, "shift": 3.0, **parts}
    outputs = [Component(basis, rng.normal(size=4), scale=s, **shared) for s in (1.0, 10.0)]
    training_mean = np.r_[0.1, 0, 0.2, 1, np.zeros(width - 4)]
    posterior = Posterior(tuple(map(Mixture.of, outputs)), encoding, training_mean, True, "log(y)")
    return gpattr.FittedModel(posterior)


def sparse():
    factor = Factor(np.arange(8.0).reshape(2, 4) / 100, np.array([1.0, -1.0]))
    return _imported(k.SquaredExponential(1.5), factor=factor, has_prior=True)


def means_only():
    kernel = Sigmoid(lengthscale=2.0, offset=0.1) + SineOfDistance(2.0, smoothness=1.5)
    return _imported(kernel, why_no_factor="a support vector machine has no posterior")


MODELS = {make.__name__: make for make in (exact, random_features, linear, sparse, means_only)}


def answers(model, X, baseline=None):
    """Everything that a user reads from a model, as arrays by name."""
    result = gpattr.explain(model, X, baseline)
    found = {name: getattr(result, name) for name in ("mean", "prediction", "base_value")}
    return found if result.uncertainty == "none" else {**found, "variance": result.variance}
