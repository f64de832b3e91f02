"""Model files and pickles from every release still open, and give the same answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import gpattr
from gpattr._adapters import to_posterior
from tests.formats import converted
from tests.formats.models import answers, points, training_table
from tests.support.background import assert_stands_for

FOLDER = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")


def stored(*names):
    files = sorted(file for name in names for file in FOLDER.glob(f"*/{name}"))
    return pytest.mark.parametrize("file", files, ids=lambda p: f"{p.parent.name}-{p.name}")


def opened(file):
    return pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else gpattr.load(file)


@stored("*.pickle", "sparse_gp.gpattr", "classifier.gpattr", "kernel_ridge.gpattr")
def test_a_stored_model_still_gives_its_answers(file):
    model = opened(file)
    expected, found = json.loads(file.with_suffix(".json").read_text()), answers(model, points())
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        # Another processor rounds differently.
        assert_allclose(found[name], values, rtol=1e-8, atol=1e-11)
    assert_allclose(model.predict(points()), expected["prediction"], rtol=1e-8)


@stored("explainer.gpattr")
def test_a_stored_explainer_still_gives_its_answers(file):
    result, expected = (
        gpattr.load(file)(points()),
        json.loads(file.with_suffix(".json").read_text()),
    )
    assert (result.method, result.feature_names) == (expected["method"], expected["feature_names"])
    for name in "mean", "std", "base_value":
        assert_allclose(getattr(result, name), expected[name], rtol=1e-8, atol=1e-11)


@stored("converted/*.pickle")
def test_a_pickle_of_a_converted_model_keeps_its_link_and_its_noise(file):
    model = opened(file)
    for question, expected in json.loads(file.with_suffix(".json").read_text()).items():
        found = converted.answer(model, question)
        # A function of F may have gained error bars since.
        assert found.keys() - {"variance"} <= expected.keys() <= found.keys(), question
        for name, value in expected.items():
            if isinstance(value, str):
                assert found[name] == value, question
            else:
                assert_allclose(found[name], value, rtol=1e-8, atol=1e-11, err_msg=question)


@pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")
@pytest.mark.parametrize("name", ["sparse_gp", "linear"])
def test_a_pickled_model_without_noise_for_each_row_keeps_that_of_a_new_row(name):
    model, (X, y) = opened(FOLDER / f"release-c5414e0/{name}.pickle"), training_table()
    mean, std = model.predict(X, return_std=True)
    expected = norm.interval(0.95, mean, np.sqrt(std**2 + model.noise_variance_))
    # Given the estimator itself, the check could fall back on its noise_variance_.
    posterior_alone = gpattr.FittedModel(to_posterior(model))
    assert_allclose(gpattr.check(posterior_alone, X, y).interval(), expected, rtol=1e-6)


@stored("custom_kernel.pickle", "own_mean.pickle", "random_features.pickle", "linear.pickle")
def test_a_pickled_estimator_prints_and_fits_again(file):
    model = opened(file)
    assert repr(model).startswith(type(model).__name__)
    likelihood, (mean, std) = model.log_marginal_likelihood_, model.predict(points(), True)
    # The custom kernel's likelihood has a long ridge, which some processors climb further.
    assert model.fit(*training_table()).log_marginal_likelihood_ > likelihood - 1e-3
    assert np.all(np.abs(model.predict(points()) - mean) < 0.05 * std)


@stored(
    "exact.[gp]*", "own_mean.pickle", "draws.pickle", "classifier.gpattr", "kernel_ridge.gpattr"
)
def test_a_model_stored_without_a_background_takes_one_from_its_training_rows(file):
    model, X = opened(file), training_table()[0]
    result = assert_stands_for(model, X, model.predict(X))
    assert result.measured_from.endswith("stand for the training table")
    for age, height, kind in result.baseline:
        assert (
            np.isclose(X["age"], age) & np.isclose(X["höhe"], height) & (X["kind"] == kind)
        ).any()


@stored("sparse_gp.[gp]*", "random_features.[gp]*")
def test_one_that_lacks_its_training_rows_takes_the_mean_and_says_so(file):
    with pytest.warns(gpattr.BaselineWarning, match="against the training mean"):
        result = gpattr.explain(opened(file), points())
    assert_allclose(result.mean, json.loads(file.with_suffix(".json").read_text())["mean"])
    assert "against the training mean" in repr(result)


def test_every_public_name_is_documented():
    modules = gpattr, gpattr.kernels, gpattr.plot, gpattr.dask
    assert all(getattr(module, name).__doc__ for module in modules for name in module.__all__)
