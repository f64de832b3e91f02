"""Effects of every model on every backend, against its own joint predictions."""

import numpy as np
import pytest

import gpattr
from gpattr._adapters import to_posterior
from tests.conformance.models import BASELINE, NAMES, X, model
from tests.support.numerics import BACKENDS, assert_within, make_explainer

GRID = [-1.0, BASELINE[1], 2.5]


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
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
