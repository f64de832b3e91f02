"""Integrated Gradients of every model, on every backend."""

import warnings
from functools import cache

import numpy as np
import pytest

import gpattr
from gpattr.kernels import (
    Matern,
    Periodic,
    Polynomial,
    RationalQuadratic,
)
from tests.conformance.models import (
    BASELINE,
    KERNELS,
    NAMES,
    ON_THE_GPU,
    POINTS,
    SE,
    WITHOUT_NATIVE_CODE,
    X,
    Y,
    model,
    predict,
)
from tests.support.numerics import (
    BACKENDS,
    BACKENDS_AND_CUDA,
    INSTRUCTION_SETS,
    allow_far_baselines,
    assert_same_posterior,
    assert_within,
    by_differences,
    covariance_scale,
    fixed_gp,
    make_explainer,
    on_routes,
    posterior_covariance,
)

pytestmark = [allow_far_baselines, pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")]

WITH_VARIANCE = [name for name in NAMES if name != "matern 1/2"]

every_model = pytest.mark.parametrize("name", NAMES)
every_backend = pytest.mark.parametrize("route", BACKENDS_AND_CUDA)


def on_each_backend(names):
    return on_routes(names, BACKENDS, ON_THE_GPU["integrated_gradients"])


@cache
def explainer(name, route, level=None):
    most = "covariance" if name in WITH_VARIANCE else "none"
    return make_explainer(route, model(name), BASELINE, uncertainty=level or most)


@cache
def result(name, route):
    return explainer(name, route)(POINTS)


@cache
def means_by_differences(name):
    places, L = by_differences(BASELINE, POINTS, 200, 1e-6)
    return L @ predict(name, places)


@cache
def joint_by_differences(name):
    def with_nodes(count):
        places, L = by_differences(BASELINE, POINTS[:2], count, 1e-4)
        return np.tensordot(L @ posterior_covariance(model(name), places), L, (2, 2))

    if name != "matern 3/2":
        return with_nodes(48)
    # Its second derivative has a kink at r = 0, so the error falls only as 1/(nodes + 1/2)².
    coarse, fine = with_nodes(48), with_nodes(96)
    return fine + (fine - coarse) / ((96.5 / 48.5) ** 2 - 1)


@on_each_backend(NAMES)
def test_means_are_path_integrals_of_the_predictions_slope(name, route):
    # Differences at their step keep about 9 digits.
    assert_within(result(name, route).mean, means_by_differences(name), 2e-8)


@on_each_backend(WITH_VARIANCE)
def test_covariances_are_double_path_integrals_of_the_posteriors(name, route):
    expected = joint_by_differences(name)
    # Second differences keep about 7 digits of the prior, and the posterior is far smaller.
    bound = (3e-4 if name == "matern 3/2" else 1e-5) * covariance_scale(expected)
    assert_within(explainer(name, route).joint_covariance(POINTS[:2]), expected, bound)
    own = (np.einsum("pipj->pij", joint) for joint in (expected, bound))
    assert_within(result(name, route).covariance[:2], *own)


@on_each_backend(NAMES)
def test_attributions_sum_to_the_change_in_prediction(name, route):
    found, values = result(name, route), predict(name, np.vstack([BASELINE, POINTS]))
    assert_within(found.mean.sum(axis=1), values[1:] - values[0], 1e-11)
    assert_within(found.prediction, values[1:], 1e-11)
    assert_within(found.base_value, values[0], 1e-11)
    if name in WITH_VARIANCE:
        C = posterior_covariance(model(name), np.vstack([BASELINE, POINTS]))
        change = C.diagonal()[1:] + C[0, 0] - 2 * C[0, 1:]
        assert_within(found.covariance.sum(axis=(1, 2)), change, 1e-10)


@on_each_backend(NAMES)
def test_a_feature_that_does_not_move_gets_exactly_zero(name, route):
    moves = np.array([[0, 0, 0], [1, 0, 1], [0, 1, 0]], bool)
    found = explainer(name, route)(np.where(moves, POINTS, BASELINE))
    np.testing.assert_array_equal(found.mean != 0, moves)
    if name in WITH_VARIANCE:
        np.testing.assert_array_equal(found.variance != 0, moves)
        assert not found.covariance[~moves].any()


@on_each_backend(WITH_VARIANCE)
def test_every_level_of_uncertainty_tells_the_same(name, route):
    full = result(name, route)
    for level in "none", "variance":
        assert_same_posterior(full, explainer(name, route, level)(POINTS), 1e-11)
    np.testing.assert_array_equal(full.covariance, full.covariance.swapaxes(1, 2))
    assert (np.linalg.eigvalsh(full.covariance) > 0).all()


@on_each_backend(NAMES)
def test_swapping_each_point_with_its_baseline_negates_the_attributions(name, route):
    forth = result(name, route)
    back = explainer(name, route)(np.tile(BASELINE, (len(POINTS), 1)), baseline=POINTS)
    assert_within(back.mean, -forth.mean, 1e-11)
    assert_within(back.base_value, forth.prediction, 1e-11)
    if name in WITH_VARIANCE:
        assert_within(back.covariance, forth.covariance, 1e-10)


GROUPS, S = {"ends": [2, 0]}, np.array([[1, 0, 1], [0, 1, 0]])


def assert_groups_are_sums(name, route, **start):
    whole = make_explainer(route, model(name), uncertainty="covariance", **start)
    grouped = make_explainer(route, model(name), groups=GROUPS, **start)
    full, found = whole(POINTS), grouped(POINTS)
    assert_within(found.mean, full.mean @ S.T, 1e-12)
    assert_within(found.variance, np.einsum("gi,pij,gj->pg", S, full.covariance, S), 1e-11)
    assert_within(full.regroup(GROUPS).covariance, S @ full.covariance @ S.T, 1e-11)
    return whole, grouped


@on_each_backend(WITH_VARIANCE)
def test_a_group_is_the_sum_of_its_features(name, route):
    assert_groups_are_sums(name, route, baseline=BASELINE)


@on_each_backend(["se", "matern 3/2", "subsets", "marginalised"])
def test_so_it_is_over_a_background_and_between_points(name, route):
    whole, grouped = assert_groups_are_sums(name, route, background=X[:5])
    joint = np.einsum("gi,piqj,hj->pgqh", S, whole.joint_covariance(POINTS[:2]), S)
    assert_within(grouped.joint_covariance(POINTS[:2]), joint, 1e-12)


@every_model
@pytest.mark.native
@pytest.mark.parametrize("isa", INSTRUCTION_SETS)
def test_every_instruction_set_matches_the_reference_on_awkward_paths(name, isa):
    through, tiny, long = 2 * X[3] - BASELINE, BASELINE + 1e-9 * X[4], BASELINE + 9 * X[7]
    points = np.array([X[2], through, tiny, long, BASELINE + np.array([0, 6, 0])])
    expected = explainer(name, "reference")(points)
    found = make_explainer(isa, model(name), BASELINE, uncertainty=expected.uncertainty)(points)
    assert_same_posterior(found, expected, 1e-10)


@on_each_backend(["se", "matern 1/2", "matern 5/2", "rq", "sum", "product", "power"])
def test_a_placeholder_near_overflow_is_refused(name, route):
    with pytest.raises(ValueError, match=r"too far from the data|cannot converge"):
        explainer(name, route)([POINTS[0], [1e300, 0.5, 0.5]])


@pytest.mark.parametrize("distance", [1e4, 1e9, 1e13, 1e18, 1e50])
@pytest.mark.parametrize("kernel", [SE, KERNELS["matern 3/2"], KERNELS["rq"]])
@every_backend
def test_a_very_far_baseline_gives_the_right_value_or_says_so(kernel, distance, route):
    # The second factor is 1 everywhere, and takes the first from its closed form to quadrature.
    far, product = BASELINE + distance * X[1], kernel * RationalQuadratic(1e90, features=[0])
    expected = make_explainer(route, fixed_gp(kernel, X, Y), far)(POINTS)
    try:
        found = make_explainer(route, fixed_gp(product, X, Y), far)(POINTS)
    except ValueError as error:
        assert "cannot converge" in str(error) and distance > 1e6
    else:
        assert_same_posterior(found, expected, 1e-9)


@pytest.mark.parametrize("distance", [300, 1e6, 1e12])
@pytest.mark.parametrize("route", BACKENDS)
def test_a_product_is_complete_from_a_far_baseline_and_to_a_far_point(distance, route):
    fitted, far = fixed_gp(SE * Polynomial(degree=2), X, Y), BASELINE + distance * X[1]
    change = fitted.predict(POINTS[:1]) - fitted.predict(far[None])
    inwards = make_explainer(route, fitted, far, uncertainty="none")(POINTS[:1])
    outwards = make_explainer(route, fitted, POINTS[0], uncertainty="none")(far[None])
    assert_within(inwards.mean.sum(axis=1), change, 1e-9)
    assert_within(outwards.mean, -inwards.mean, 1e-9)


@every_backend
def test_matern_one_half_explains_why_it_has_no_variance(route):
    with pytest.raises(gpattr.UncertaintyUnavailableError, match=r"Mat[eé]rn"):
        _ = result("matern 1/2", route).std
    with pytest.raises(gpattr.UncertaintyUnavailableError, match=r"Mat[eé]rn"):
        explainer("matern 1/2", route, "variance")


@every_model
def test_only_kernels_without_native_code_warn_of_the_slow_path(name, recwarn):
    gpattr.Explainer(model(name), BASELINE)(POINTS, n_threads=1)
    expected = [gpattr.SlowPathWarning] if name in WITHOUT_NATIVE_CODE else []
    assert [warning.category for warning in recwarn] == expected


@pytest.mark.cuda
@pytest.mark.parametrize("method", ON_THE_GPU)
def test_only_models_without_gpu_code_fall_back_to_the_cpu(method):
    # The tests leave these off the GPU's route, so the list must follow the code.
    fall_back = set()
    for name in NAMES:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            make_explainer("cuda", model(name), BASELINE, method=method)
        if any("GPU" in str(warning.message) for warning in caught):
            fall_back.add(name)
    assert fall_back == set(NAMES) - ON_THE_GPU[method]


@pytest.mark.filterwarnings("error::gpattr.ConvergenceWarning")
@pytest.mark.parametrize("route", BACKENDS)
def test_quadrature_says_when_it_cannot_converge(route):
    fitted = fixed_gp(Periodic(0.3, period=1e-3, features=[0]) * Matern(1e5), X[:2, :2], Y[:2])
    with pytest.raises((ValueError, gpattr.ConvergenceWarning), match="converge"):
        make_explainer(route, fitted, [0.0, 0.0], uncertainty="none")([[1e4, 1]])
