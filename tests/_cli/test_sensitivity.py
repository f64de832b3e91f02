"""``gpattr sensitivity``, and the effects of pairs, against the same calls in Python."""

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.command import FEATURES, refusal, succeeds
from tests.support.sklearn_models import gp

INPUTS = {"floor area": (100.5, 2000), "age": stats.norm(40, 10), "kind": ["flat", "café"]}
FLAGS = "--input", "Floor_Area=100.5:2000", "age=normal:40:10", "kind=flat,café"
TABLES = {
    "plain": "name,low,high,mean,std,levels\n"
    'floor area,100.5,2000,,,\nage,,,40,10,\nkind,,,,,"flat, café"\n',
    "as saved": "Study 3\n\nParameter;Unit;Min;Max;Dist;Mean;SD;Levels\n"
    "FLOOR AREA;m2;100,5;2000;Uniform;;;\n\nAge;y;;;Normal;40;10;\nKind;;;;;;;flat|café\n",
}


@pytest.fixture
def fitted(table):
    """A model that is unsure needs few samples."""
    kernel = SquaredExponential([900, 80, 2], variance=4e4)
    model = gpattr.GaussianProcess(kernel, noise_variance=4e4, optimize=False)
    return model.fit(table[FEATURES], table["price"])


def written(model, *flags):
    succeeds("sensitivity", model, "--draws=40", "-o", model.parent / "out.csv", *flags)
    return pd.read_csv(model.parent / "out.csv")


def expected(fitted, inputs=None, groups=None, **options):
    explainer = gpattr.Explainer(fitted, groups=groups)
    return explainer.sensitivity(inputs, n_draws=40, **options).to_frame()


def test_flags_give_what_python_does_and_a_rerun_replaces_the_files(model, fitted, tmp_path):
    assert_allclose(written(model, "--plot", tmp_path / "s.png").high, expected(fitted).high)
    found = written(
        model, *FLAGS, "--correlation", "age,floor area=0.1", "--plot", tmp_path / "s.png"
    )
    assert_allclose(found.high, expected(fitted, INPUTS, correlation={(0, 1): 0.1}).high)
    assert plt.imread(tmp_path / "s.png")[..., :3].std() > 0.05
    found = written(model, "--group", "rest=age,kind", "--independent", "--pairs")
    assert_allclose(found.high, expected(fitted, groups={"rest": ["age", "kind"]}).high)


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_table_of_inputs_gives_the_same(text, model, fitted, tmp_path):
    (tmp_path / "inputs.csv").write_text(text, encoding="utf-8")
    found = written(model, "--inputs", tmp_path / "inputs.csv")
    assert_allclose(found["mean"], expected(fitted, INPUTS)["mean"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input", "age"], "NAME=SPEC"),
        (["--input", "size=0:1"], "no column 'size'"),
        (["--input", "age=9:1"], "--input gives 'age' the range"),
        (["--input", "age=0:900"], "outside the training rows"),
        (["--input", "age=beta:1:2"], "'uniform', 'loguniform'"),
        (["--input", "age=1:2", "AGE=1:3"], "twice"),
        (["--correlation", "age=0.5"], "two of"),
        (["--correlation", "age,kind=2"], "from -1 to 1"),
    ],
)
def test_bad_flags_are_refused_with_their_cause(flags, message, model):
    assert message in refusal("sensitivity", model, *flags)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,low,high\n", "has no rows"),
        ("a,b,c\nage,1,2\n", "columns name, low and high"),
        ("name,low,high\nsize,1,2\n", "row 1 (line 2): the model has no feature 'size'"),
        ("name,low,high\nage,1,\nkind,1,2\n", "needs low and high"),
        ("name,low,high\nfloor area,50,60\nage,1,old\n", "high must be a number"),
        ("name,low,high,mean,std\nage,1,9,5,1\n", "and no other value"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(text, message, model, tmp_path):
    (tmp_path / "inputs.csv").write_text(text)
    assert message in refusal("sensitivity", model, "--inputs", tmp_path / "inputs.csv")


def test_the_table_of_inputs_is_never_overwritten(model, tmp_path):
    (path := tmp_path / "inputs.csv").write_text("name,low,high\nage,1,9\n")
    refusal("sensitivity", model, "--inputs", path, "-o", path, "--force")
    assert path.read_text().startswith("name,low")


def test_effect_takes_a_second_feature_or_gives_local_effects(model, fitted, tmp_path):
    explainer, flags = (
        gpattr.Explainer(fitted),
        ["-o", tmp_path / "e.csv", "--plot", tmp_path / "e.svg"],
    )
    succeeds("effect", model, "--feature=age", "--grid", 10, 20, "--other=kind", *flags)
    pair = explainer.effect(("age", "kind"), ([10, 20], None))
    assert_allclose(pd.read_csv(tmp_path / "e.csv")["std"], pair.std.ravel())
    succeeds("effect", model, "--feature=age", "--kind=ALE", *flags)
    assert_allclose(
        pd.read_csv(tmp_path / "e.csv")["mean"], explainer.effect("age", kind="ale").mean
    )
    assert "--other" in refusal("effect", model, "--feature=age", "--other-grid", 1)


@pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")
def test_a_model_that_mixes_columns_needs_no_method(table, tmp_path):
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), gp())
    gpattr.save(model.fit(table[FEATURES[:2]], table.price), tmp_path / "mixing.gpattr")
    assert "floor area" in succeeds("sensitivity", tmp_path / "mixing.gpattr", "--draws=10").out
