"""The plots of indices and of two-way effects show the results' own numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVR

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.numerics import fixed_gp, smooth_data

X = smooth_data(30, 2)[0]
TABLE = pd.DataFrame({"$a_^$": X[:, 0], "b": X[:, 1], "kind": ["p", "$q_^$", "r"] * 10})
EXPLAINER = gpattr.Explainer(fixed_gp(SquaredExponential(2.0), TABLE, X[:, 0] + 3 * X[:, 1]))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("correlation", [None, {(0, 1): 0.5}])
def test_bars_are_the_indices_of_the_largest_inputs(correlation):
    result = EXPLAINER.sensitivity(correlation=correlation, n_draws=20)
    ax = gpattr.plot.sensitivity(result, max_features=2, level=0.8)
    ax.figure.canvas.draw()
    shown = [result.shapley] * bool(correlation) + [result.first_order, result.total]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["b", "$a_^$"]
    assert_allclose(
        [bar.get_width() for bar in ax.patches], np.ravel([s.mean[[1, 0]] for s in shown])
    )
    ends = np.array(ax.collections[-1].get_segments())[..., 0]
    assert_allclose(ends.T, np.array(result.total.interval(0.8))[:, [1, 0]])


def test_a_pair_has_its_uncertainty_beside_it():
    result = EXPLAINER.effect(("b", "kind"), ([1.0, -1.0], None))
    ax = gpattr.plot.effect(result)
    ax.figure.canvas.draw()
    beside, (low, high) = ax.figure.axes[1], result.interval()
    assert_allclose(ax.collections[0].get_array(), result.mean[::-1].T)
    assert_allclose(beside.collections[0].get_array(), (high - low)[::-1].T / 2)
    assert beside.get_position().x0 > ax.get_position().x1


def test_the_corner_plot_has_curves_maps_and_uncertainties():
    figure = gpattr.plot.effects(EXPLAINER)
    figure.canvas.draw()
    grid, pair = np.reshape(figure.axes[:9], (3, 3)), EXPLAINER.effect((0, 2))
    assert_allclose(grid[1, 1].lines[0].get_ydata(), EXPLAINER.effect("b").mean)
    assert_allclose(grid[2, 0].collections[0].get_array(), pair.mean.T)
    assert_allclose(grid[0, 2].collections[0].get_array(), 1.959964 * pair.std.T, rtol=1e-6)
    assert gpattr.plot.effects(EXPLAINER, max_features=1).axes[0].get_xlabel() == "b"


def test_models_without_a_posterior_are_drawn_without_one():
    explainer = gpattr.Explainer(SVR().fit(X, X[:, 0]), background=X)
    assert sum(ax.get_visible() for ax in gpattr.plot.effects(explainer).axes) == 4
    assert len(gpattr.plot.effect(explainer.effect((0, 1))).figure.axes) == 2
    assert not gpattr.plot.sensitivity(explainer.sensitivity()).collections


def test_the_wrong_kind_of_argument_is_refused():
    with pytest.raises(ValueError, match=r"must be a gpattr\.Explainer"):
        gpattr.plot.effects(EXPLAINER.effect(0))
    with pytest.raises(ValueError, match=r"explainer\.sensitivity"):
        gpattr.plot.sensitivity(EXPLAINER.effect(0))
