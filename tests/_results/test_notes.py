"""The line that names switched-off and collinear features, and kernels read by name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr import GaussianProcess
from gpattr.kernels import Linear, Periodic, SquaredExponential
from tests.support.command import QUICK, succeeds
from tests.support.regression import by_likelihood

rng = np.random.default_rng(3)
TABLE = pd.DataFrame(rng.normal(size=(120, 3)) * [1, 1e4, 1], columns=["dose", "<age>", "spare"])
TABLE["site"] = rng.choice(["north", "south", "west"], 120, p=[0.6, 0.38, 0.02])
TABLE.loc[:2, "site"] = "west"
Y = np.sin(2 * TABLE["dose"]) + TABLE["<age>"] / 1e4 + (TABLE["site"] == "north")
Y += 0.1 * rng.normal(size=120)
NUMBERS = TABLE.drop(columns="site")
COLLINEAR = TABLE.drop(columns="spare").assign(total=TABLE["dose"] + TABLE["<age>"] / 1e4)


def note(model, table, **options):
    last = repr(gpattr.explain(model, table, **options)).splitlines()[-1]
    return last if last.startswith("Note") else ""


@pytest.fixture(scope="module")
def model():
    return by_likelihood(width=4).fit(TABLE, Y)


def test_a_switched_off_feature_is_named_with_the_remedy(model, tmp_path):
    expected = (
        "Note: the fit switched off 'spare', so error bars may be too narrow. "
        "Fit with the default GaussianProcess()."
    )
    gpattr.save(model, tmp_path / "model")
    assert note(model, TABLE) == note(gpattr.load(tmp_path / "model"), TABLE, tol=0.1) == expected
    assert repr(gpattr.Explainer(model).importance(TABLE, n_draws=2)).endswith(expected)
    assert note(model, TABLE, uncertainty="none") == ""


def test_a_sound_fit_and_a_feature_left_out_by_choice_get_no_note():
    assert note(by_likelihood().fit(TABLE.drop(columns="spare"), Y), TABLE) == ""
    kernel = SquaredExponential(np.ones(3), features=["dose", "<age>", "site"])
    assert note(by_likelihood(kernel).fit(TABLE.assign(one=1), Y), TABLE.assign(one=1)) == ""


def test_collinear_columns_are_named_unless_they_are_one_group():
    model = GaussianProcess(n_draws=2).fit(COLLINEAR[:40], Y[:40])
    assert note(model, COLLINEAR).startswith("Note: 'dose', '<age>' and 'total' are nearly coll")
    assert "Fit with" not in note(model, COLLINEAR) and "groups=" in note(model, COLLINEAR)
    assert "&#x27;&lt;age&gt;&#x27;" in gpattr.explain(model, COLLINEAR)._repr_html_()
    assert note(model, COLLINEAR, groups={"all": ["dose", "<age>", "total"]}) == ""


def test_few_rows_alone_do_not_make_columns_collinear():
    X = rng.normal(size=(22, 20))
    assert "collinear" not in note(GaussianProcess(optimize=False).fit(X, X[:, 0]), X)


def test_another_librarys_model_is_judged_by_its_kernel_in_the_users_columns():
    def pipeline(step):
        gp = GaussianProcessRegressor(RBF([1, 2, 1e5]), alpha=0.1, optimizer=None)
        return make_pipeline(step, gp).fit(NUMBERS, Y)

    assert "switched off 'spare'" in note(pipeline(StandardScaler()), NUMBERS)
    assert note(pipeline(PCA(whiten=True)), NUMBERS) == ""


def test_the_command_names_flags(tmp_path):
    COLLINEAR.assign(y=Y).to_csv(path := tmp_path / "table.csv", index=False)
    fitted = succeeds("fit", path, "--target", "y", *QUICK, "-o", tmp_path / "model").out
    for printed in fitted, succeeds("importance", tmp_path / "model", path).out:
        (line,) = [line for line in printed.splitlines() if line.startswith("Note")]
        assert "'total'" in line and "no --model, --kernel or --draws" in line and "--group" in line


def test_the_fitted_kernel_reads_by_feature_name(model, tmp_path):
    gpattr.save(model, tmp_path / "model")
    dose, age, spare, *sites = model.kernel_.lengthscale
    sites = dict(zip(["north", "south", "west"], sites, strict=True))
    for kept in model, gpattr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        found = kept.kernel_.lengthscale_by_feature
        assert found == {"dose": dose, "<age>": age, "spare": spare, "site": sites}
        assert f"'spare': {spare:.4g}, 'site': {{'north': " in repr(kept.kernel_)


def test_each_term_names_its_own_features_and_a_dict_builds_one():
    kernel = Periodic({"spare": 1, "dose": 2}, period={"dose": 3, "spare": 4}) + Linear(
        features=[1]
    )
    wave, line = GaussianProcess(kernel, optimize=False).fit(NUMBERS, Y).kernel_.parts
    assert wave.lengthscale_by_feature == {"spare": 1, "dose": 2}
    assert "period={'spare': 4, 'dose': 3}" in repr(wave)
    assert line.lengthscale_by_feature == {"<age>": 1}
    assert not hasattr(kernel.parts[0], "lengthscale_by_feature")
    with pytest.raises(ValueError, match=r"lengthscale names \['a'\], but features are \['b'\]"):
        SquaredExponential({"a": 1}, features=["b"])
