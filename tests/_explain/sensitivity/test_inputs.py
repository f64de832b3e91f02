"""The distribution of the inputs: what is given, what is found in the rows, and what is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from SALib.sample.sobol import sample
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpattr
from gpattr._adapters import to_posterior
from gpattr._inputs.distributions.dependence import distribution_of
from gpattr._inputs.distributions.joint import SobolSequence
from gpattr._posterior import Background, Encoding
from gpattr.kernels import Linear, SquaredExponential
from tests.support.indices import assert_indices, linear_normal
from tests.support.numerics import fixed_gp
from tests.support.sklearn_models import gp

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.uniform(-10, 10, (60, 3)), columns=["a", "b", "c"])
TABLE["kind"] = RNG.choice(["p", "q", "r"], 60)
TARGET = TABLE.a + 2 * TABLE.b - TABLE.c + 3 * (TABLE.kind == "q")
#: It has learnt that sum exactly.
MODEL = fixed_gp(Linear(100.0), TABLE, TARGET, noise=1e-8)
FIXED = {"a": 0, "b": 0, "c": 0, "kind": "p"}


def indices(inputs=None, model=MODEL, **options):
    return gpattr.Explainer(model).sensitivity(inputs, n_draws=4, **options)


@pytest.mark.parametrize(
    ("name", "entry", "variance", "words"),
    [
        ("a", (1, 4), 0.75, "1 to 4"),
        ("b", stats.norm(1, scale=2), 16, "norm(1, scale=2)"),
        ("a", stats.poisson(2), 2, "poisson(2)"),
        ("a", stats.lognorm(0.5), stats.lognorm(0.5).var(), "lognorm(0.5)"),
        ("a", [4, 1], 2.25, "1 or 4"),
        ("a", np.arange(9), 60 / 9, "9 levels"),
        ("kind", ("q", "r"), 2.25, "q or r"),
        ("kind", {"p": 3, "q": 1, "r": 0}, 27 / 16, "p or q, weighted"),
    ],
)
def test_each_kind_of_input_has_its_variance_and_is_described(name, entry, variance, words):
    result = indices(FIXED | {name: entry})
    assert result.variance.mean == pytest.approx(variance, rel=0.003)
    assert result.inputs[result.feature_names.index(name)] == words
    assert result.inputs[2] == "fixed at 0" and words in str(result)


def test_features_that_are_not_named_vary_as_in_training():
    result = indices({"a": (0, 6)})
    parts = np.array([3, 4 * TABLE.b.var(ddof=0), TABLE.c.var(ddof=0), 0])
    parts[3] = np.var(3 * (TABLE.kind == "q").to_numpy())
    assert_allclose(result.total.mean, parts / parts.sum(), atol=1e-3)
    assert result.inputs[:2] == ["0 to 6", "as in the training table"] and not result.dependent


@pytest.mark.parametrize(
    ("kind", "bounds"),
    [
        ("unif", [1, 3]),
        ("logunif", [0.1, 5]),
        ("norm", [1, 2]),
        ("lognorm", [0.3, 0.4]),
        ("truncnorm", [-1, 4, 0.5, 2]),
        ("triang", [1, 5, 0.2]),
        ("weibull", [2, 3, 1]),
    ],
)
def test_a_salib_problem_means_what_salib_samples(kind, bounds):
    problem = {"num_vars": 1, "names": ["a"], "bounds": [bounds], "dists": [kind]}
    expected = sample(problem, 2**14, seed=1).var()
    model = fixed_gp(Linear(100.0, offset=1.0), TABLE[["a"]], TABLE.a, noise=1e-8)
    assert indices(problem, model).variance.mean == pytest.approx(expected, rel=0.005)


def test_a_salib_problem_names_and_groups_the_features_of_an_array():
    model = fixed_gp(Linear(100.0), TABLE.iloc[:, :3].to_numpy(), TABLE.a + 2 * TABLE.b, noise=1e-8)
    problem = {"num_vars": 3, "names": ["x1", "x2", "x3"], "bounds": [[0, 1]] * 3}
    result = indices(problem, model)
    assert result.feature_names == ["x1", "x2", "x3"]
    assert_allclose(result.total.mean, [0.2, 0.8, 0], atol=1e-3)
    result = indices(problem | {"groups": ["g", "h", "g"]}, model)
    assert result.feature_names == ["g", "h"]
    assert_allclose(result.total.mean, [0.2, 0.8], atol=1e-3)


def test_a_correlation_may_be_a_matrix_a_labelled_table_or_pairs():
    inputs, matrix = FIXED | dict.fromkeys("abc", stats.norm()), np.eye(4)
    matrix[0, 2] = matrix[2, 0] = 0.7
    labelled = pd.DataFrame(matrix, list(TABLE), list(TABLE)).loc[["a", "c"], ["c", "a"]]
    expected = linear_normal(np.array([1, 2, -1, 0.0]), matrix)
    for correlation in matrix, labelled, {("c", "a"): 0.7}:
        result = indices(inputs, correlation=correlation)
        assert_indices(result, expected, 1e-3)
    assert result.dependent == [["a", "c"]]
    assert str(result).splitlines()[2].split()[1] == "Shapley"


CORRELATED = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]])
ROWS = np.random.default_rng(1).multivariate_normal(np.zeros(3), CORRELATED, 1500)
WEIGHTS, FEW = np.array([1, 0.2, 1]), {"noise_variance": 1e-4, "optimize": False}
WIDE = SquaredExponential(20.0, 400.0)


@pytest.mark.parametrize(
    "model",
    [
        gpattr.BayesianLinearRegression(noise_variance=1e-4),
        gpattr.SparseGP(WIDE, n_inducing=12, **FEW),
        gpattr.RandomFeatureGP(WIDE, n_frequencies=12, n_draws=1, **FEW),
        make_pipeline(StandardScaler(), gpattr.SparseGP(WIDE, n_inducing=12, **FEW)),
    ],
    ids=["linear", "sparse", "random features", "pipeline"],
)
def test_a_saved_model_without_all_its_rows_knows_their_dependence(model, tmp_path):
    gpattr.save(model.fit(ROWS, ROWS @ WEIGHTS), tmp_path / "model.gpattr")
    result = indices(model=gpattr.load(tmp_path / "model.gpattr"), pairs=False)
    assert result.dependent == [["x0", "x1"]]
    # The rows' own moments differ from the population's by about 3%.
    assert_indices(result, linear_normal(WEIGHTS, CORRELATED), 0.06)


def test_named_inputs_are_independent_and_the_result_says_what_that_hides():
    model = gpattr.BayesianLinearRegression(noise_variance=1e-4).fit(ROWS, ROWS @ WEIGHTS)
    result = indices({0: (-1, 1)}, model)
    assert not result.dependent and "tie 'x0' to other features" in str(result)
    assert not indices(None, model, correlation="none").dependent


def test_a_private_models_sample_holds_no_training_value():
    model = gpattr.BayesianLinearRegression(noise_variance=1).fit(ROWS, ROWS @ WEIGHTS)
    assert not np.isin(to_posterior(model).training_sample.rows, ROWS).any()
    assert ROWS[7, 1].tobytes() not in pickle.dumps(model)


def test_a_model_that_keeps_no_rows_needs_ranges_or_a_background():
    model = BayesianRidge().fit(ROWS, ROWS @ WEIGHTS)
    with pytest.raises(ValueError, match=r"how \['x1', 'x2'\] vary"):
        indices({0: (0, 1)}, model)
    result = gpattr.Explainer(model, background=ROWS[:300]).sensitivity(n_draws=4, pairs=False)
    assert result.dependent == [["x0", "x1"]] and "background" in result.assumptions


def imitation(table):
    """The dependent sets that are found, and encoded rows drawn from the distribution."""
    posterior = to_posterior(fixed_gp(SquaredExponential(), table, np.arange(len(table))))
    found = distribution_of(
        posterior.training_sample, posterior.encoding, list(range(table.shape[1]))
    )
    uniform = SobolSequence(len(found.owners), np.random.default_rng(0)).take(4096)
    return found.dependent_sets, found.rows(found.copula.scores(uniform))


def test_dependence_that_no_correlation_shows_is_found():
    rng = np.random.default_rng(0)
    x, free = np.linspace(-1, 1, 300), rng.random(300)
    sets, rows = imitation(np.c_[x, x**2, free])
    assert sets == [[0, 1]] and np.std(rows[:, 1] - rows[:, 0] ** 2) < 0.3 * np.std(x**2)
    sets, rows = imitation(np.c_[np.sin(np.pi * x), np.cos(np.pi * x), free])
    assert sets == [[0, 1]] and np.hypot(rows[:, 0], rows[:, 1]).std() < 0.1
    shares = rng.dirichlet(np.full(12, 5), 300)
    sets, rows = imitation(shares)
    assert len(sets[0]) == 12 and rows.sum(axis=1).std() < 0.3 * np.sqrt(shares.var(axis=0).sum())


def test_a_category_is_joined_in_the_order_that_its_levels_have():
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=300)
    size = np.array([0.0, 2.0, -2.0])[level] + 0.5 * rng.normal(size=300)
    sets, rows = imitation(pd.DataFrame({"kind": np.array(list("abc"))[level], "size": size}))
    means = rows[:, 3] @ rows[:, :3] / rows[:, :3].sum(axis=0)
    assert sets == [[0, 1]]
    assert_allclose(means, [0, 2, -2], atol=0.25)


def test_two_switches_agree_as_often_as_they_did():
    rows = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1.0]], [70, 30, 30, 70], axis=0)
    sets, drawn = imitation(rows)
    assert sets == [[0, 1]] and np.mean(drawn[:, 0] == drawn[:, 1]) == pytest.approx(0.7, abs=0.01)


def test_independent_columns_are_seldom_taken_for_dependent_ones():
    rng, encoding = np.random.default_rng(0), Encoding.numeric(8)
    tables = (Background.of(rng.random((n, 8))) for n in (12, 40, 200) for _ in range(40))
    assert sum(bool(distribution_of(t, encoding, range(8)).dependent_sets) for t in tables) <= 1


def test_copies_of_one_table_in_a_list_of_models_are_no_further_evidence():
    assert not indices(model=[MODEL] * 40).dependent


@pytest.mark.parametrize(
    ("inputs", "correlation", "message"),
    [
        ({"d": (0, 1)}, None, "unknown column 'd'"),
        ({"a": (0, 1), 0: (0, 1)}, None, "twice"),
        ([(0, 1)] * 4, None, "must map features"),
        ({"a": (1, 1)}, None, "'a' the range"),
        ({"a": (2, 1)}, None, "lower first"),
        ({"a": (0, np.inf)}, None, "finite"),
        ({"a": (0, 1, 2)}, None, "levels as a list"),
        ({"a": []}, None, "must give 'a'"),
        ({"a": "high"}, None, "needs a number"),
        ({"a": stats.norm(0, -1)}, None, "no finite quantiles"),
        ({"a": stats.beta}, None, "frozen"),
        ({"kind": ["p", "z"]}, None, "knows only"),
        ({"kind": stats.norm()}, None, "category"),
        ({"a": (5, 30)}, None, r"\d+% of 'a' \(5 to 30\) outside the training rows"),
        ({"a": 50}, None, "100% of 'a'"),
        (FIXED, None, "Every input is fixed"),
        ({"names": ["a"], "bounds": [[0, 1], [0, 1]]}, None, "1 names, but 2 bounds"),
        ({"names": ["a"], "bounds": [[0, 1]], "dists": ["gamma"]}, None, "'gamma'"),
        (None, np.eye(3), r"shape \(4, 4\)"),
        (None, 2 * np.eye(4), "covariance"),
        (None, np.eye(4) + np.eye(4, k=1) / 2, "mirror"),
        (None, {("a", "b"): 1.5}, "from -1 to 1"),
        (None, {("a", "b"): np.nan}, "missing value"),
        (None, {("a", "b"): 0.9, ("b", "c"): 0.9, ("a", "c"): -0.9}, r"\['a', 'b', 'c'\] contra"),
        (
            {"b": 1, "a": 0, "c": 0, "kind": ["p", "q"]},
            np.eye(4) + 0.3 * (np.eye(4, k=2) + np.eye(4, k=-2)),
            "another order",
        ),
    ],
)
def test_bad_inputs_are_refused_with_their_cause(inputs, correlation, message):
    with pytest.raises(ValueError, match=message):
        indices(inputs, correlation=correlation)


def test_a_range_that_is_partly_outside_the_data_is_pointed_out():
    assert "of 'a' lies outside the training rows" in str(indices({"a": (0, 15)}))


def test_too_many_features_or_pairs_are_refused():
    rows = np.random.default_rng(0).normal(size=(5, 201))
    with pytest.raises(ValueError, match="up to 200"):
        indices(model=fixed_gp(SquaredExponential(), rows, rows[:, 0]))
    with pytest.raises(ValueError, match="limit is 1,225"):
        indices(model=fixed_gp(SquaredExponential(), rows[:, :51], rows[:, 0]), pairs=True)
    with pytest.raises(ValueError, match="with itself"):
        indices(pairs=[("a", "a")])


def test_exports_hold_every_member():
    result = pickle.loads(pickle.dumps(indices()))
    frame, plain = (
        result.to_frame(0.9),
        json.loads(json.dumps(result.to_dict(0.9), allow_nan=False)),
    )
    assert_allclose([frame.low, frame.high], result.interval(0.9))
    assert_allclose(frame[frame.kind == "total"].high, result.total.interval(0.9)[1])
    pair = frame[(frame.feature == "b") & (frame.other == "kind")]
    assert pair["mean"].item() == pytest.approx(plain["pairs"]["mean"][3][1])
    assert plain["variance"]["std"] == pytest.approx(frame["std"].iloc[-1])
    assert plain["shapley"]["prob_first"] == [0, 1, 0, 0] and plain["method"] == "sensitivity"
    assert result.pairs.rank_probability.shape == (4, 4, 6)
    for member in result, result.total, result.pairs, result.variance:
        assert "<table" in member._repr_html_() and len(member.to_frame())


def test_rows_that_a_projection_has_lost_are_not_taken_for_the_training_rows():
    model = make_pipeline(PCA(2), gp()).fit(ROWS[:50], ROWS[:50] @ WEIGHTS)
    with pytest.raises(ValueError, match="does not keep how"):
        indices(model=model)
