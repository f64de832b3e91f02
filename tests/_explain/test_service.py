"""An explainer comes back from its file, takes a list of dicts, and answers in JSON."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.pipeline import make_pipeline

import gpattr
from gpattr.kernels import Matern
from tests.support.command import FEATURES, houses, refusal

TABLE = houses(30)
X = TABLE[FEATURES]
MODEL = gpattr.GaussianProcess(
    Matern([900, 80, 2], variance=4e4), noise_variance=400, optimize=False
)
MODEL.fit(X, TABLE["price"])
RECORDS = [*X[:3].to_dict("records"), {"kind": None, "age": None, "floor area": 80}]
OPTIONS = {
    "default": {},
    "mean": {"baseline": "mean", "uncertainty": "none", "output_names": "cost"},
    "part": {"baseline": {"age": 3, "kind": {"flat": 0.5, "café": 0.5}}, "quantity": "std"},
    "row": {"baseline": X.iloc[4], "groups": {"site": ["kind", np.int64(1)]}, "method": "shapley"},
    "background": {"background": pd.DataFrame(RECORDS), "uncertainty": "covariance"},
    "weighted": {"background": X[:3], "background_weights": [1, 0, 3], "tol": 0.1},
    "one row": {"background": X[:1]},
}


def again(explainer, folder):
    gpattr.save(explainer, folder / "explainer")
    return gpattr.load(folder / "explainer")


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_a_loaded_explainer_gives_the_same_answers(options, tmp_path):
    explainer = gpattr.Explainer(MODEL, **options)
    loaded = again(again(explainer, tmp_path), tmp_path)
    expected, found = explainer(pd.DataFrame(RECORDS)), loaded(RECORDS)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False)) == expected.to_dict()
    assert repr(found) == repr(expected) and found.uncertainty == expected.uncertainty
    assert pd.DataFrame(found.baseline).equals(pd.DataFrame(expected.baseline))


def test_a_compressed_model_is_not_compressed_again(tmp_path):
    rows = np.random.default_rng(0).random((400, 2))
    model = GaussianProcessRegressor(alpha=0.01, optimizer=None).fit(rows, rows.sum(axis=1))
    explainer = gpattr.Explainer(model, tol=0.01, groups={"both": ["a", "b"]})
    loaded, points = again(explainer, tmp_path), [{"a": 0.1, "b": 0.9}]
    assert loaded.rank == explainer.rank < 100 and loaded(points).feature_names == ["both"]
    assert_allclose(loaded(points).std, explainer(points).std, rtol=1e-12)


def test_a_column_that_the_model_does_not_read_stays_out_of_the_file(tmp_path):
    table = X.assign(owner=[f"secret {i}" for i in range(30)])
    steps = make_column_transformer(("passthrough", ["age"])), GaussianProcessRegressor(alpha=1)
    model = make_pipeline(*steps).set_params(gaussianprocessregressor__optimizer=None)
    again(gpattr.Explainer(model.fit(table, TABLE["price"]), background=table), tmp_path)
    assert b"secret" not in (tmp_path / "explainer").read_bytes()


def test_settings_are_never_dropped_in_silence(tmp_path):
    again(gpattr.Explainer(MODEL, "mean"), tmp_path)
    assert (tmp_path / "explainer").read_bytes()[8] == 4
    X.to_csv(points := tmp_path / "in.csv", index=False)
    assert "holds an explainer" in refusal("importance", tmp_path / "explainer", points)
    with pytest.raises(gpattr.UnsupportedModelError, match="a baseline for each point"):
        gpattr.save(gpattr.Explainer(MODEL, X[:3]), tmp_path / "explainer")


def test_a_mistyped_key_is_no_gap():
    with pytest.raises(ValueError, match="Rows 0 and 1 of X differ in the key 'Age'"):
        gpattr.explain(MODEL, [RECORDS[0], {"kind": "flat", "Age": 3, "floor area": 80}])
