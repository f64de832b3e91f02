"""Pipelines that round and then jump, against their own predictions on the user's rows."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as prepare
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVR

import gpattr
from gpattr._adapters.sklearn import quantiles
from tests.support.sklearn_models import gp

N_ROWS = 60
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RNG.lognormal(size=N_ROWS),
        "rooms": RNG.integers(2, 7, N_ROWS),
        "year": RNG.integers(1995, 2021, N_ROWS),
        "dose": RNG.choice([0.001, 0.01, 0.1], N_ROWS),
    }
)
y = (np.sin(TABLE["size"]) + TABLE.rooms / 3 + TABLE.year / 10 + np.log10(TABLE.dose)).to_numpy()
y = (y - y.mean()) / y.std()
SINGLE = TABLE.astype("float32")
FLOATS = {"size": "float32", "dose": "float32"}

TABLES = {
    "array": SINGLE.to_numpy(),
    "with int64": TABLE.astype(FLOATS),
    "with narrow integers": TABLE.astype(FLOATS | {"rooms": "uint8", "year": "int16"}),
    "float64": TABLE,
}
EARLIER = {
    "nothing": lambda: "passthrough",
    "standard": StandardScaler,
    "min-max": lambda: prepare.MinMaxScaler((0, 10)),
    "max-abs": prepare.MaxAbsScaler,
    "robust": prepare.RobustScaler,
    "log10": lambda: FunctionTransformer(np.log10),
    "power": lambda: make_pipeline(StandardScaler(), prepare.PowerTransformer()),
    "quantiles": lambda: make_pipeline(StandardScaler(), quantile_map("uniform", 20)),
    "weights": lambda: ColumnTransformer(
        [("all", StandardScaler(), [0, 1, 2, 3])], transformer_weights={"all": -0.3}
    ),
    "widened": lambda: make_pipeline(beside_indicators(StandardScaler()), StandardScaler()),
    "float32 codes": lambda: make_pipeline(
        make_column_transformer(
            (prepare.OrdinalEncoder(dtype=np.float32), [1, 3]), remainder="passthrough"
        ),
        StandardScaler(),
    ),
}


def quantile_map(output="normal", n_quantiles=N_ROWS):
    return prepare.QuantileTransformer(n_quantiles=n_quantiles, output_distribution=output)


def beside_indicators(step, columns=(0, 1, 2)):
    indicators = OneHotEncoder(sparse_output=False)
    return make_column_transformer((step, list(columns)), (indicators, [3]))


def assert_predicts_alike(model, X, target=y, tolerance=1e-4):
    """The std of y is 1. Close knots multiply float32's 1e-7 by hundreds, and a missed jump
    costs 1e-2 or more."""
    result = gpattr.explain(model.fit(X, target), X, X[:1], method="shapley", uncertainty="none")
    assert_allclose(result.prediction, model.predict(X), rtol=0, atol=tolerance)


def assert_refused(model, X, message):
    with pytest.raises(gpattr.UnsupportedModelError, match=message):
        gpattr.explain(model.fit(X, y), X, X[:1], method="shapley")


pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")


@pytest.mark.parametrize(
    ("earlier", "output"),
    [*product(EARLIER, ["normal"]), *product(["nothing", "standard"], ["uniform"])],
)
def test_float32_rows_land_on_the_jumps_of_a_quantile_map(earlier, output):
    assert_predicts_alike(make_pipeline(EARLIER[earlier](), quantile_map(output), gp()), SINGLE)


@pytest.mark.parametrize(
    ("earlier", "table"),
    [*product(["standard"], TABLES), *product(["nothing"], ["array", "with int64"])],
)
def test_each_branch_keeps_the_dtype_of_its_own_columns(earlier, table):
    branches = (make_pipeline(EARLIER[earlier](), quantile_map(n_quantiles=25)) for _ in range(2))
    columns = make_column_transformer(*zip(branches, ([0, 3], [1, 2]), strict=True))
    assert_predicts_alike(make_pipeline(columns, gp()), TABLES[table])


def test_the_logarithm_of_a_byte_is_a_float16():
    model = make_pipeline(FunctionTransformer(np.log1p), quantile_map("uniform"), gp())
    assert_predicts_alike(model, TABLES["with narrow integers"])


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    "last",
    [
        SVR,
        BayesianRidge,
        lambda: make_pipeline(PCA(2), gp()),
        lambda: make_pipeline(StandardScaler(), gp()),
    ],
)
def test_later_steps_tell_the_dtype_of_whole_numbers(last, dtype):
    """The same knots give ±5.2 at their ends in float64, and the middle of a jump in float32."""
    X = TABLE.astype({"rooms": dtype, "year": dtype})
    assert_predicts_alike(make_pipeline(beside_indicators(quantile_map(), [1, 2]), last()), X)


def test_a_dtype_that_matters_and_does_not_show_is_refused():
    model = make_pipeline(quantile_map(), RBFSampler(random_state=0), BayesianRidge())
    assert_refused(model, SINGLE[["rooms"]], "'rooms' depends on whether X is float32")
    assert_predicts_alike(make_pipeline(prepare.MinMaxScaler(), model), SINGLE[["rooms"]])


@pytest.mark.parametrize("position", [0, 1, 2])
def test_filled_gaps_and_their_indicators_land_on_their_jumps(position):
    steps = [StandardScaler(), quantile_map(n_quantiles=40)]
    steps.insert(position, SimpleImputer(add_indicator=True))
    X = SINGLE.mask(np.arange(N_ROWS)[:, None] % [5, 99, 7, 6] == 1)
    assert_predicts_alike(make_pipeline(*steps, gp()), X)


@pytest.mark.parametrize("earlier", ["nothing", "standard", "log10"])
def test_float64_pairs_and_time_stamps_land_on_their_jumps(earlier):
    """A percentile's position is rounded, so the two knots of a pair of equal rows differ."""
    X = np.column_stack([np.tile(TABLE["size"][:30], 2), 1.7e9 + 1000 * TABLE.rooms])
    model = make_pipeline(EARLIER[earlier](), quantile_map(), gp())
    assert_predicts_alike(model, X, tolerance=1e-9)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_jump_at_zero_may_hold_most_of_the_rows(dtype):
    X = np.minimum(20 * TABLE[["rooms"]] + TABLE[["size"]].to_numpy(), 70).astype(dtype)
    assert_predicts_alike(make_pipeline(prepare.RobustScaler(), quantile_map("uniform"), gp()), X)


def test_a_saved_model_keeps_its_jumps_and_the_original_is_left_alone(tmp_path):
    model = make_pipeline(StandardScaler(), quantile_map(), gp()).fit(SINGLE, y)
    before, path = pickle.dumps(model), tmp_path / "model.gpattr"
    gpattr.save(model, path)
    assert pickle.dumps(model) == before
    loaded = gpattr.load(path)
    assert_array_equal(*(gpattr.explain(m, SINGLE, SINGLE[:1]).mean for m in (model, loaded)))
    # From a text file, 0.1 stands for the float32 that it rounds to.
    assert_allclose(loaded.predict(TABLE), model.predict(SINGLE), rtol=0, atol=1e-4)


def test_a_float32_jump_has_no_slope_and_the_rest_has_its_own():
    model = make_pipeline(StandardScaler(), quantile_map("uniform", 9), gp())
    X = SINGLE[["rooms"]].to_numpy()
    explainer = gpattr.Explainer(model.fit(X, y), baseline=X[:1])
    assert np.isnan(explainer.gradient(np.float32([[4]])).mean).all()
    expected = np.diff(model.predict(np.array([[4.499], [4.501]]))) / 0.002
    assert_allclose(explainer.gradient([[4.5]]).mean[0], expected, rtol=1e-5)


def test_a_value_read_back_from_a_jump_is_the_one_that_rows_share():
    X = SINGLE[["rooms", "size"]]
    model = make_pipeline(StandardScaler(), quantile_map(), gp()).fit(X, y)
    result = gpattr.explain(model, X, {"size": 1.0})
    assert_allclose(result.baseline[0], np.round(result.baseline[0]), atol=1e-6)
    start = pd.DataFrame([result.baseline.round()], columns=X.columns, dtype="float32")
    assert_allclose(result.base_value, model.predict(start)[0], atol=1e-4)


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_a_marker_and_levels_match_as_float32_numbers(unknown):
    levels = make_pipeline(
        SimpleImputer(missing_values=-999.9, strategy="most_frequent"),
        OneHotEncoder(handle_unknown=unknown, sparse_output=False),
    )
    columns = make_column_transformer((levels, ["dose"]), (StandardScaler(), ["size"]))
    X = TABLE.assign(dose=TABLE.dose.mask(TABLE.index % 5 == 1, -999.9)).astype("float32")
    assert_predicts_alike(make_pipeline(columns, gp()), X)


@pytest.mark.parametrize("scaler", [StandardScaler, prepare.MinMaxScaler])
def test_a_row_of_zeros_stays_so_in_a_normalizer(scaler):
    design = np.float32(list(product([0.1, 0.2, 0.3], [1990.1, 2000.1, 2010.1], [1.1, 2.2, 3.3])))
    assert_predicts_alike(make_pipeline(scaler(), prepare.Normalizer(), gp()), design, y[:27])


def test_products_of_whole_numbers_are_exact():
    model = make_pipeline(prepare.PolynomialFeatures(), StandardScaler(), quantile_map(), gp())
    assert_predicts_alike(model, SINGLE[["rooms"]])


@pytest.mark.parametrize(
    ("mixing", "X"),
    [
        (PCA(2), SINGLE),
        (prepare.PolynomialFeatures(), SINGLE),
        (PCA(2, svd_solver="full"), TABLE[["rooms", "dose"]]),
    ],
)
def test_jumps_after_columns_are_mixed_and_rounded_are_refused(mixing, X):
    model = make_pipeline(StandardScaler(), mixing, quantile_map(), gp())
    assert_refused(model, X, "QuantileTransformer: it jumps.*an earlier step has combined")


def test_a_column_that_rounding_has_ruined_is_refused():
    X = SINGLE.assign(year=1.7e9 + 1024 * SINGLE.rooms).astype("float32")
    model = make_pipeline(FunctionTransformer(np.log), StandardScaler(), gp())
    assert_refused(model, X, "rounding decides what its preprocessing makes of 'year'")
    # In float32, log(year) keeps four digits of its range.
    assert_predicts_alike(model, SINGLE, tolerance=1e-3)


def test_a_column_that_rounding_has_made_constant_is_refused():
    X = pd.DataFrame({"year": 1e6 + TABLE["size"].to_numpy()}, dtype="float32")
    power = prepare.PowerTransformer("box-cox", standardize=False).fit(X)
    power.lambdas_[:] = -10
    model = make_pipeline(FrozenEstimator(power), quantile_map(), gp())
    assert_refused(model, X, "round every value of 'year' to one number")


def test_a_step_that_no_longer_reaches_the_jumps_is_refused():
    model = make_pipeline(StandardScaler(), quantile_map(), gp()).fit(SINGLE, y)
    model[0].fit(SINGLE[:40])
    with pytest.raises(gpattr.UnsupportedModelError, match="no longer lead there"):
        gpattr.explain(model, SINGLE, SINGLE[:1])


def test_the_check_runs_in_float32_at_the_jumps(monkeypatch):
    monkeypatch.setattr(quantiles, "_with_plateaus", lambda *table: np.array(table[:2]))
    model = make_pipeline(StandardScaler(), quantile_map("uniform"), gp())
    assert_refused(model, SINGLE, "rounding decides what its preprocessing makes")
