"""Small models on synthetic data that between them use every entry of the file format."""

import datetime
import decimal

import numpy as np
import pandas as pd

import gpattr
from gpattr import kernels as k
from gpattr._adapters import to_posterior
from gpattr._posterior import (
    AffineMap,
    Component,
    Encoding,
    Factor,
    Feature,
    KernelBasis,
    LinearMean,
    MixingMap,
    Mixture,
    Posterior,
)
from gpattr._posterior.mixing import Monomials, Stage, UnitLength, Warps
from gpattr._posterior.stored_links import link_named
from gpattr._posterior.warps import Warp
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
    model = gpattr.BayesianLinearRegression(prior_mean=[0.1, 0.2, 0.3], prior_covariance=1.0)
    return model.fit(*training_table())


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
    posterior = Posterior(tuple(map(Mixture.of, outputs)), encoding, training_mean, True)
    posterior = posterior.with_link(link_named("log(y)"))
    return gpattr.FittedModel(posterior)


def sparse():
    factor = Factor(np.arange(8.0).reshape(2, 4) / 100, np.array([1.0, -1.0]))
    return _imported(k.SquaredExponential(1.5), factor=factor, has_prior=True)


def means_only():
    kernel = Sigmoid(lengthscale=2.0, offset=0.1) + SineOfDistance(2.0, smoothness=1.5)
    return _imported(kernel, why_no_factor="a support vector machine has no posterior")


#: A step of every kind, with parameters that suit inputs near 1.5.
STEPS = {
    **dict.fromkeys(("log", "log1p", "exp", "expm1", "sqrt", "cbrt", "arcsinh", "round"), ()),
    **dict.fromkeys(("quantile", "normal_quantile"), (0, 1, 4, 0, 0.5, 1)),
    "affine": (0.5, 2, -1),
    "box_cox": (0.3,),
    "yeo_johnson": (1.4,),
    "clip": (1.2, 1.6),
    "soft_round": (0.2,),
}


def _on_inputs(features, inputs):
    """Bayesian regression on four bumps in two inputs."""
    rng, encoding = np.random.default_rng(2), Encoding(features, named=True)
    basis = KernelBasis(k.SquaredExponential(1.5), rng.normal(size=(4, 2)))
    factor = Factor(rng.normal(size=(2, 4)), np.ones(2))
    component = Component(basis, rng.normal(size=4), factor=factor, inputs=inputs)
    training_mean = np.r_[[0.5] * (encoding.width - 3), 0.25, 0.25, 0.5]
    return gpattr.FittedModel(Posterior((Mixture.of(component),), encoding, training_mean))


def _projection(n_rows, width):
    rng = np.random.default_rng(width)
    matrix = rng.normal(size=(n_rows, width)) / width
    return AffineMap(matrix, rng.normal(size=width) / 9, rng.normal(size=n_rows))


def warped():
    lifted = Warp().then("affine", 0, 0.25, 1.5)
    warps = (Warp(), *(lifted.then(kind, *parameters) for kind, parameters in STEPS.items()))
    squeezed = Warp().then("affine", -2, 0.25, 0).then("kumaraswamy", 1.5, 0.7)
    features = (
        Feature.number("age", warps),
        Feature.number("höhe", (squeezed,)),
        Feature("kind", ("a", "b", "c")),
    )
    return _on_inputs(features, _projection(2, len(warps) + 4))


def mixed():
    features = Feature("age"), Feature("höhe"), Feature("kind", ("a", "b", "c"))
    mixers = (
        Monomials(np.array([[1.0, 1.0], [0.0, 2.0]])),
        *map(UnitLength, (1.0, 2.0, np.inf)),
        Warps((Warp().then("arcsinh"), Warp())),
    )
    stages = tuple(Stage(_projection(2, 5 + 2 * i), mixer) for i, mixer in enumerate(mixers))
    return _on_inputs(features, MixingMap(stages, _projection(2, 15), "PolynomialFeatures"))


def rounded_in_float32():
    halves = Warp().then("float32").then("affine", 0, 5, 0).then("float32").then("round")
    features = Feature.number("age", (halves,)), Feature("höhe"), Feature("kind", ("a", "b", "c"))
    return _on_inputs(features, _projection(2, 5))


MODELS = {make.__name__: make for make in (exact, random_features, linear, sparse, means_only)}


#: For each version of the format, the models that need it.
def bounded_pair():
    """Two targets, of which one has a range, on a table with a gap."""
    X, y = training_table()
    X.loc[3, "age"] = np.nan
    targets = pd.DataFrame({"share": y.clip(-1, 1), "rest": y + X["höhe"]})
    options = {"noise_variance": 0.05, "optimize": False, "target_range": {"share": (-1, 1)}}
    return gpattr.GaussianProcess(k.SquaredExponential(1.5), **options).fit(X, targets)


def three_classes():
    X, y = training_table()
    model = gpattr.GaussianProcessClassifier(k.SquaredExponential(1.5, 4.0), optimize=False)
    return model.fit(X, np.array(["low", "mid", "top"])[np.digitize(y, [-0.3, 0.7])])


BY_VERSION = {
    1: MODELS,
    2: {"warped": warped, "mixed": mixed},
    3: {"rounded_in_float32": rounded_in_float32},
    4: {"bounded_pair": bounded_pair, "three_classes": three_classes},
}


def answers(model, X, baseline="mean"):
    """Everything that a user reads from a model, as arrays by name."""
    mixes = any(isinstance(part.inputs, MixingMap) for part in to_posterior(model).components)
    method = "shapley" if mixes else "integrated_gradients"
    result = gpattr.explain(model, X, baseline, method=method)
    found = {name: getattr(result, name) for name in ("mean", "prediction", "base_value")}
    return found if result.uncertainty == "none" else {**found, "variance": result.variance}
