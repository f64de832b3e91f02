"""Data, and attributions by finite differences of a scikit-learn model's own posterior."""

from functools import cache

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gpattr

leggauss = cache(np.polynomial.legendre.leggauss)


def numbers(n_rows=40, n_features=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, np.sin(X[:, 0]) + X[:, -1] * X[:, 0] + 0.1 * rng.normal(size=n_rows)


def houses(n_rows=48):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "id": [f"house {i}" for i in range(n_rows)],
            "area": rng.normal(120, 30, n_rows),
            "town": rng.choice(["Ås", "Bergen", "Oslo"], n_rows, p=[0.2, 0.3, 0.5]),
            "age": rng.integers(1, 80, n_rows),
        },
        index=range(100, 100 + n_rows),
    )
    y = X.area / 40 * (1 + (X.town == "Oslo")) - X.age / 50 + 0.1 * rng.normal(size=n_rows)
    return X, y.to_numpy()


def gp(kernel=None, **options):
    kernel = 1.5 * RBF(1.7) if kernel is None else kernel
    return GaussianProcessRegressor(kernel, **{"alpha": 0.05, "optimizer": None} | options)


def stencil(start, directions, n_nodes=48, step=5e-4):
    """Points, and a row of weights for each direction, that give Integrated Gradients."""
    t, weights = leggauss(n_nodes)
    path = start + np.outer((t + 1) / 2, directions.sum(axis=0))
    points = [path + side * step * direction for direction in directions for side in (1, -1)]
    one = np.concatenate([weights, -weights]) / (4 * step)
    return np.vstack(points), np.kron(np.eye(len(directions)), one)


def numeric_stencil(x, baseline, n_nodes=48):
    return stencil(baseline, np.diag(x - baseline), n_nodes)


def pipeline_stencil(pipeline, x, baseline):
    """The stencil in the last step's inputs. A feature's direction is what changing it does."""
    rows = pd.concat([baseline] * (1 + x.shape[1]), ignore_index=True).astype(object)
    for column in range(x.shape[1]):
        rows.iloc[1 + column, column] = x.iloc[0, column]
    Z = pipeline[:-1].transform(rows.astype(dict.fromkeys(x.select_dtypes("number"), float)))
    Z = Z.toarray() if sparse.issparse(Z) else np.asarray(Z, dtype=float)
    return stencil(Z[0], Z[1:] - Z[0])


def latent_posterior(regressor, points):
    """The regressor's own mean and covariance, less what WhiteKernel puts on the diagonal."""
    mean, covariance = regressor.predict(points, return_cov=True)
    white = regressor.kernel_(points) - regressor.kernel_(points, points)
    return mean, covariance - white * regressor._y_train_std**2


def assert_matches(result, weights, mean, covariance=None, tolerance=2e-5):
    """Central differences of step h are off by about h² times the third derivative."""
    expected = weights @ mean
    assert_allclose(result.mean[0], expected, rtol=0, atol=2e-5 * np.abs(expected).max())
    if covariance is not None:
        expected = weights @ covariance @ weights.T
        assert_allclose(result.covariance[0], expected, rtol=0, atol=tolerance * expected.max())


HOUSES, PRICES = houses()
GAPPY = HOUSES.assign(
    area=HOUSES.area.mask(HOUSES.index % 7 == 0), town=HOUSES.town.mask(HOUSES.index % 5 == 0)
)


def house_model(text=None, numeric=None, last=None):
    columns = make_column_transformer(
        (text or OneHotEncoder(), ["town"]), (numeric or StandardScaler(), ["age", "area"])
    )
    return make_pipeline(columns, last or gp())


def house(**changes):
    row = {"id": "new", "area": 150.0, "town": "Oslo", "age": 12} | changes
    return pd.DataFrame([row]).astype({"town": object})


START = house(area=100.0, town="Bergen", age=50)


def assert_right(model, x, baseline=START, converted=None):
    """`converted` is an explainer's model, which saves converting the pipeline again."""
    result = gpattr.explain(converted or model, x, baseline, uncertainty="covariance")
    points, weights = pipeline_stencil(model, x, baseline)
    assert_matches(result, weights, *latent_posterior(model[-1], points))
    prediction = model.predict(x)
    assert_allclose(result.prediction, prediction, rtol=1e-9)
    assert_allclose(result.mean.sum(), prediction - model.predict(baseline), rtol=1e-8)


def assert_baseline_is_the_mean_input(model, X, converted=None):
    expected = model[-1].predict(np.asarray(model[:-1].transform(X).mean(axis=0)).reshape(1, -1))
    result = gpattr.explain(converted or model, X[:1].dropna(), baseline="mean")
    assert_allclose(result.base_value, expected[0], rtol=1e-8)
