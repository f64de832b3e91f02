"""Checks against `own`, which gives a model's own posterior mean and covariance at some rows."""

from itertools import product
from math import comb

import numpy as np
from packaging.version import Version

import gpattr
from tests.support.torch_models import assert_close, gpytorch, torch


def is_before(library, version):
    return Version(library.__version__) < Version(version)


def shapley_weights(n_features):
    """Every coalition (2ᴰ, D), and the weight of its value in each feature's Shapley value."""
    members = np.array(list(product([False, True], repeat=n_features)))
    others = members.sum(axis=1, keepdims=True) - members
    return members, np.where(members, 1, -1) / n_features / np.vectorize(comb)(
        n_features - 1, others
    )


def assert_agrees(model, own, points, baseline, output=None, *, slopes=True, tolerance=1e-7):
    """Totals, Shapley values and slopes. Both sides are exact but for their solves' rounding."""

    def pick(result):
        return result if output is None else result.output(output)

    def moments(rows):
        with torch.no_grad(), gpytorch.settings.fast_pred_var(False):
            return [part.numpy() for part in own(torch.tensor(rows))]

    options = {"baseline": baseline, "uncertainty": "covariance"}
    explainer = gpattr.Explainer(model, **options)
    result, (mean, covariance) = pick(explainer(points)), moments(np.vstack([points, baseline]))
    assert_close(result.prediction, mean[:-1], tolerance)
    assert_close(result.mean.sum(axis=1), mean[:-1] - mean[-1], tolerance)
    of_change = covariance.diagonal()[:-1] - 2 * covariance[-1, :-1] + covariance[-1, -1]
    assert_close(result.covariance.sum(axis=(1, 2)), of_change, tolerance)

    members, weights = shapley_weights(len(baseline))
    mean, covariance = moments(np.where(members, points[0], baseline))
    shapley = pick(gpattr.explain(explainer.model, points[:1], method="shapley", **options))
    assert_close(shapley.mean[0], mean @ weights, tolerance)
    assert_close(shapley.covariance[0], weights.T @ covariance @ weights, tolerance)

    if slopes:
        x = torch.tensor(points, requires_grad=True)
        (expected,) = torch.autograd.grad(own(x)[0].sum(), x)
        assert_close(pick(explainer.gradient(points)).mean, expected, tolerance)
    return result


def assert_survives_saving(model, points, path):
    gpattr.save(model, path)
    before, after = (gpattr.explain(m, points) for m in (model, gpattr.load(path)))
    np.testing.assert_array_equal(after.mean, before.mean)
    np.testing.assert_array_equal(after.std, before.std)
    np.testing.assert_array_equal(after.baseline, before.baseline)
    assert after.output_names == before.output_names


def posterior_of(model):
    def own(x):
        found = model.posterior(x).distribution
        return found.mean, found.covariance_matrix

    return own
