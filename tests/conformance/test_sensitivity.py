"""Every model's indices, against those of exact joint samples on a grid of levels."""

from itertools import product

import numpy as np
import pytest

import gpattr
from gpattr._adapters import to_posterior
from tests.conformance.models import NAMES, model
from tests.support.indices import KINDS, on_grid
from tests.support.numerics import BACKENDS, make_explainer

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")

LEVELS = [[-0.9, -0.2, 0.4, 1.0], [-0.8, 0.1, 0.9], [-1.0, 0.0, 0.7]]
GRID, SHAPE = np.array(list(product(*LEVELS))), tuple(map(len, LEVELS))


def exact_samples(posterior):
    (mixture,), rng = posterior.outputs, np.random.default_rng(0)
    return np.vstack(
        [
            rng.multivariate_normal(
                part.predict(GRID), part.covariance(GRID), round(8000 * share), method="eigh"
            )
            for share, part in zip(mixture.shares, mixture.components, strict=True)
        ]
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_posterior_of_every_index_is_that_of_exact_samples(name):
    posterior = to_posterior(model(name))
    result = gpattr.Explainer(posterior).sensitivity(dict(enumerate(LEVELS)))
    of_mean = on_grid(posterior.predict(GRID).reshape(*SHAPE, 1), 3)
    exact = on_grid(exact_samples(posterior).T.reshape(*SHAPE, -1), 3)
    upper = np.triu_indices(3, 1)
    for kind in *KINDS, "pairs":
        own, std = getattr(result, kind), exact[kind].std(axis=-1)
        pick = upper if kind == "pairs" else slice(None)
        tolerance = np.maximum(std / 5, 0.001)
        assert (abs(own.of_mean[pick] - of_mean[kind][:, 0]) < 2 * tolerance).all()
        assert (abs(own.mean[pick] - exact[kind].mean(axis=-1)) < 2 * tolerance).all()
        # The std of 200 independent draws of a skewed index is good to about 10%.
        assert (abs(own.std[pick] - std) < 0.3 * std + 0.001).all()
    assert abs(result.variance.mean - exact["variance"].mean()) < 0.4 * exact["variance"].std()


@pytest.mark.parametrize("backend", BACKENDS)
def test_backends_agree(backend):
    inputs, fitted = {0: (-1, 1), 1: LEVELS[1]}, model("linear regression")
    found = make_explainer(backend, fitted).sensitivity(inputs, n_draws=10)
    expected = make_explainer("reference", fitted).sensitivity(inputs, n_draws=10)
    np.testing.assert_allclose(found.total.draws, expected.total.draws, atol=1e-9)
