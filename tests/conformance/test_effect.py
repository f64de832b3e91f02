"""Effects of every model on every backend, against its own joint predictions."""

from itertools import product

import numpy as np
import pytest

import gpattr
from gpattr._adapters import to_posterior
from tests.conformance.models import BASELINE, NAMES, X, model
from tests.support.numerics import BACKENDS, assert_within, make_explainer

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")

GRID = [-1.0, BASELINE[1], 2.5]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_effect_is_an_average_of_predictions(name, backend):
    fitted = gpattr.FittedModel(to_posterior(model(name)))
    for rows in X[:4], BASELINE[None]:
        moved = np.tile(rows, (4, 1))
        moved[: 3 * len(rows), 1] = np.repeat(GRID, len(rows))
        mean, covariance = fitted.predict(moved, return_cov=True)
        explainer = make_explainer(backend, fitted, background=rows)
        for relative in False, True:
            L = np.kron(np.c_[np.eye(3), [-relative] * 3], np.ones(len(rows)) / len(rows))
            effect = explainer.effect(1, GRID, relative=relative)
            assert_within(effect.mean, L @ mean, 1e-11)
            assert_within(effect.variance, np.diag(L @ covariance @ L.T), 1e-11)
    assert effect.mean[1] == 0 and effect.std[1] == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_two_way_effect_is_an_average_of_predictions(name):
    fitted, rows, other = gpattr.FittedModel(to_posterior(model(name))), X[:4], [0.3, -0.7]
    moved = np.tile(rows, (7, 1))
    moved[:24, [2, 1]] = np.repeat(list(product(other, GRID)), 4, axis=0)
    mean, covariance = fitted.predict(moved, return_cov=True)
    for relative in False, True:
        L = np.kron(np.c_[np.eye(6), [-relative] * 6], np.ones(4) / 4)
        effect = gpattr.Explainer(fitted, background=rows).effect(
            (2, 1), (other, GRID), relative=relative
        )
        assert_within(effect.mean, (L @ mean).reshape(2, 3), 1e-11)
        assert_within(effect.variance, np.diag(L @ covariance @ L.T).reshape(2, 3), 1e-11)


@pytest.mark.parametrize("name", NAMES)
def test_local_effects_are_accumulated_differences_of_predictions(name):
    fitted, edges = gpattr.FittedModel(to_posterior(model(name))), np.quantile(X[:, 1], [0, 0.4, 1])
    bins = (X[:, 1] > edges[1]) * 1
    moved = np.tile(X, (2, 1))
    moved[:, 1] = np.r_[edges[bins + 1], edges[bins]]
    mean, covariance = fitted.predict(moved, return_cov=True)
    local = np.array([np.r_[bins == k, -1 * (bins == k)] / (bins == k).sum() for k in (0, 1)])
    L = np.vstack([0 * local[0], local.cumsum(axis=0)])
    L -= ((L[bins] + L[bins + 1]) / 2).mean(axis=0)
    effect = gpattr.Explainer(fitted, background=X).effect(1, edges, kind="ale")
    assert_within(effect.mean, L @ mean, 1e-11)
    assert_within(effect.variance, np.diag(L @ covariance @ L.T), 1e-11)
