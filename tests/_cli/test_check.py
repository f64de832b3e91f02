"""gpattr check: which test it chooses, and what it writes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import BayesianRidge

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.command import FEATURES, QUICK, command, houses, refusal, succeeds

pytestmark = pytest.mark.filterwarnings("ignore::gpattr.CalibrationWarning")

NEW = houses(200).tail(40).assign(age=lambda table: table["age"] + 0.5)


def written(model, rows, *flags):
    """What is printed and what is written, for a table of these rows."""
    path, output = model.parent / "rows.csv", model.parent / "out.csv"
    rows.to_csv(path, index=False)
    return succeeds("check", model, path, "-o", output, *flags), pd.read_csv(output)


def test_the_training_rows_are_cross_validated_even_if_shuffled_and_rounded(fitted, model, table):
    rows = table.sample(frac=1, random_state=0)
    rows["floor area"] = rows["floor area"].round(-2)
    for flags, n_folds in ((), 5), (("--cv", 3), 3):
        outcome, found = written(model, rows, *flags)
        assert f"60 rows, cross-validated in {n_folds} folds" in outcome.out
        assert_array_equal(found["row"], np.arange(1, 61))
        for k in range(n_folds):
            train, test = rows[found["fold"].values != k], rows[found["fold"].values == k]
            expected = fitted.fit(train[FEATURES], train["price"]).predict(test)
            assert_allclose(found["prediction"][found["fold"] == k], expected)


def test_new_rows_test_the_model_as_it_is_without_any_that_it_has_seen(fitted, model, table):
    outcome, found = written(model, NEW)
    assert "These rows are new" in outcome.out and "Check on 40 rows\n" in outcome.out
    assert_allclose(found["prediction"], fitted.predict(NEW))
    outcome, mixed = written(model, pd.concat([table.head(3), NEW]))
    assert "without 3 rows whose features it was fitted to" in outcome.out
    assert_allclose(mixed, found.assign(row=found["row"] + 3))


def test_many_new_rows_of_one_feature_are_not_taken_for_the_training_table(model, table):
    line = gpattr.GaussianProcess(SquaredExponential(900, 4e4), noise_variance=4e3, optimize=False)
    gpattr.save(line.fit(table[["floor area"]], table["price"]), model)
    many = pd.DataFrame({"floor area": np.linspace(30, 2500, 10_000), "price": np.arange(10_000)})
    outcome, found = written(model, many)
    assert "tested as it is" in outcome.out and len(found) > 9_700


def test_the_training_rows_among_many_new_ones_are_cross_validated(model, csv, tmp_path):
    pd.concat([NEW, NEW.assign(age=NEW["age"] + 7)]).to_parquet(tmp_path / "new.parquet")
    paths = "-o", tmp_path / "out.parquet", "--plot", tmp_path / "check.svg"
    outcome = succeeds("check", model, csv, tmp_path / "new.parquet", *paths)
    assert "140 rows, cross-validated" in outcome.out
    assert_array_equal(pd.read_parquet(paths[1])["row"], np.arange(1, 141))
    assert "cross-validated" in paths[3].read_text()


def test_a_model_that_keeps_no_rows_is_cross_validated_unless_told_otherwise(model, table):
    linear = gpattr.BayesianLinearRegression().fit(table[FEATURES], table["price"])
    gpattr.save(linear, model)
    assert "holds rows that the model was fitted to" in written(model, table)[0].out
    outcome, _ = written(model, table.head(30))
    assert "does not tell" in outcome.out and "cross-validated" in outcome.out
    assert_allclose(written(model, NEW, "--held-out")[1]["prediction"], linear.predict(NEW))
    assert "seems to have seen" in written(model, table, "--held-out")[0].err


def test_copies_count_once_as_they_do_in_a_fit(fitted, model, table):
    gpattr.save(fitted.set_params(noise_variance=None), model)
    outcome, found = written(model, pd.concat([table, table.head(5)]))
    assert "5 row(s) are exact copies" in outcome.err and len(found) == 60


@pytest.mark.parametrize("flag", ["--log-target", "--tol=0.1"])
def test_a_model_that_cannot_be_refitted_is_never_scored_on_its_own_rows(flag, table, tmp_path):
    csv, model = tmp_path / "dear.csv", tmp_path / "model"
    table.assign(price=table["price"] + 2000).to_csv(csv, index=False)
    quick = *QUICK, "--holdout=0", "--drop=id"
    succeeds("fit", csv, "--target=price", *quick, flag, "-o", model)
    for flags in (), ("--cv=2",):
        assert "cannot be cross-validated" in refusal("check", model, csv, *flags)
    new = NEW.assign(price=NEW["price"] + 2000)
    found = written(model, new, *["--held-out"] * (flag == "--tol=0.1"))[1]
    expected = gpattr.load(model).predict(new)
    assert_allclose(found["prediction"], np.exp(expected) if flag == "--log-target" else expected)


def test_targets_are_named_where_the_model_has_no_name_for_them(model, csv, table):
    X = table[FEATURES[:2]]
    gpattr.save(BayesianRidge().fit(X.to_numpy(), table["price"]), model)
    assert "Pass --target" in refusal("check", model, csv)
    assert "holds rows" in refusal("check", model, csv, "--target=price", "--drop", "id", "kind")
    ridge = KernelRidge(kernel="rbf", gamma=1e-5).fit(
        X, table[["price", "price"]].to_numpy() * [1, -1]
    )
    gpattr.save(ridge, model)
    assert "takes 2 columns" in refusal("check", model, csv, "--target=price")
    found = written(model, NEW.assign(debt=-NEW["price"]), "--target=price,debt", "--held-out")[1]
    assert_allclose(found["prediction"], ridge.predict(NEW[X.columns]).ravel())
    assert_array_equal(found["row"], np.arange(1, 41).repeat(2))


def test_mistakes_are_named_and_lose_nothing(model, csv, table, tmp_path):
    other = tmp_path / "other.csv"
    table.drop(columns="price").to_csv(other, index=False)
    before = other.read_bytes()
    assert "lacks the model's target 'price'" in refusal("check", model, other)
    assert "both a feature and the target" in refusal("check", model, csv, "--target=age")
    assert "only 60" in refusal("check", model, csv, "--cv=61")
    assert "would be overwritten" in refusal("check", model, csv, "-o", other)
    assert "never overwrites an input" in refusal("check", model, csv, "-o", csv, "--force")
    assert other.read_bytes() == before
    table.head(0).to_csv(other, index=False)
    assert "no rows" in refusal("check", model, other)
    for flags in ["--cv=1"], ["--cv=2", "--held-out"]:
        assert command("check", model, csv, *flags).code == 2
