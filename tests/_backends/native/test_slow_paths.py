import warnings

import numpy as np
import pytest

import gpattr
from gpattr.kernels import Linear, SquaredExponential


def test_many_double_integrals_are_announced_once_and_a_few_not_at_all():
    X = np.random.default_rng(0).normal(size=(320, 2))
    kernel = Linear() * SquaredExponential()
    model = gpattr.GaussianProcess(kernel, noise_variance=0.1, optimize=False).fit(X[:9], X[:9, 0])
    explainer = gpattr.Explainer(model)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        explainer(X[:5])
        gpattr.explain(model, X, uncertainty="none")
    with pytest.warns(gpattr.SlowPathWarning, match="double integral") as caught:
        explainer(X)
    assert len(caught) == 1
