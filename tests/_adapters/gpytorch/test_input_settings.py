"""When, and in which precision, BoTorch's input transforms act."""

from itertools import product

import numpy as np
import pytest

import gpattr
from tests._adapters.gpytorch.oracles import is_before
from tests.support.torch_models import Exact, assert_close, data, gpytorch, shaken, snapshot, torch

botorch = pytest.importorskip("botorch")
models = pytest.importorskip("botorch.models")
inputs = pytest.importorskip("botorch.models.transforms.input")

pytestmark = pytest.mark.filterwarnings(
    "ignore::botorch.exceptions.warnings.BotorchWarning",
    "ignore::gpattr.BaselineWarning",
    "ignore:A not p.d.",
)

UNIT, Y = data(outputs=2)
X = 1 + 2 * UNIT
POINTS, BASELINE = X[:3].numpy() * 0.9, X[5].numpy()
TRANSFORMS_TWICE = is_before(botorch, "0.17")


def chain(*steps, **settings):
    whole = inputs.ChainedInputTransform(**{f"step{i}": step for i, step in enumerate(steps)})
    vars(whole).update(settings)
    return whole


def assert_refused(model, message):
    with pytest.raises(gpattr.UnsupportedModelError, match=message):
        gpattr.explain(model, POINTS, BASELINE)


def assert_predicts_alike(model, rows, tolerance, explained=None):
    found = gpattr.explain(explained or model, rows, rows[0]).prediction
    own = model.posterior(rows).mean.detach()
    assert_close(found.reshape(own.shape), own, tolerance)


SETTINGS = [
    {"transform_on_train": on_train, "transform_on_eval": on_eval}
    for on_train, on_eval in product([True, False], repeat=2)
]


@pytest.mark.parametrize("member", SETTINGS)
@pytest.mark.parametrize("whole", SETTINGS)
def test_a_member_acts_on_points_only_if_its_chain_does(whole, member):
    transform = chain(inputs.Log10([0]), inputs.Normalize(3, **member), **whole)
    model = shaken(models.SingleTaskGP(X, Y[:, :1], input_transform=transform))
    assert_predicts_alike(model, torch.tensor(POINTS), 1e-7)


def test_a_chain_may_be_off_inside_one_that_is_on():
    transform = chain(
        chain(inputs.Normalize(3), transform_on_eval=False), inputs.Log10([0], reverse=True)
    )
    model = shaken(models.SingleTaskGP(UNIT, Y[:, :1], input_transform=transform))
    assert_predicts_alike(model, UNIT, 1e-9)


def kronecker(**options):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return shaken(models.KroneckerMultiTaskGP(X, Y, **options))


def test_a_kronecker_model_is_refused_only_where_botorch_transforms_its_rows_twice():
    model = kronecker(input_transform=inputs.Normalize(3, bounds=torch.stack(X.aminmax(dim=0))))
    if TRANSFORMS_TWICE:
        assert_refused(model, "input transform to the training rows once more.*Upgrade BoTorch")
    else:
        assert_predicts_alike(model, X, 1e-9)


@pytest.mark.parametrize(
    "transform",
    [
        lambda: inputs.Normalize(3, bounds=torch.tensor([[0.0] * 3, [1.0] * 3]).double()),
        lambda: inputs.Normalize(3, transform_on_eval=False),
        lambda: inputs.Round([0]),
    ],
)
def test_a_kronecker_model_is_sound_where_a_second_transform_changes_nothing(transform):
    assert_predicts_alike(kronecker(input_transform=transform()), X, 1e-9)


def test_a_kronecker_model_that_selects_columns_only_to_predict_is_refused():
    kernel = gpytorch.kernels.RBFKernel(active_dims=[0, 2])
    assert_refused(kronecker(data_covar_module=kernel), "ignores the active_dims.*in the fit")


def test_inputs_that_span_too_many_length_scales_are_refused_as_such():
    powers = inputs.Log10([0], reverse=True)
    model = shaken(models.SingleTaskGP(1 + 5 * UNIT, Y, input_transform=powers))
    assert_refused(model, "span .* length scales.*Scale")


def on_a_grid(dtype, low, high, outputs=1, **rounding):
    """Tenths of the unit cube, many of which become halves on the way to whole numbers."""
    rows, bounds = UNIT.round(decimals=1).to(dtype), torch.tensor([[low] * 3, [high] * 3]).to(dtype)
    transform = chain(
        inputs.Normalize(3, bounds=bounds, reverse=True),
        inputs.Round([0, 2], **rounding),
        inputs.Normalize(3, bounds=bounds),
    )
    model = models.SingleTaskGP(rows, Y[:, :outputs].to(dtype), input_transform=transform)
    return shaken(model), rows


# In float32 the model's own solve is good to about 1e-5.
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-9)])
@pytest.mark.parametrize(
    ("bounds", "approximate"), [((0, 5), False), ((-3, 12), True), ((1995, 2020), False)]
)
def test_halves_are_rounded_as_the_model_rounds_them(dtype, tolerance, bounds, approximate):
    model, rows = on_a_grid(dtype, *bounds, approximate=approximate)
    assert_predicts_alike(model, rows, tolerance)  # In train mode, and then in eval mode.
    assert_predicts_alike(model, rows.flip(1), tolerance)


def test_float32_rounding_survives_saving_and_leaves_the_model_alone(tmp_path):
    model, rows = on_a_grid(torch.float32, 0, 5, outputs=2)
    before = snapshot(model)
    gpattr.save(model, tmp_path / "model.gpattr")
    assert snapshot(model) == before
    assert_predicts_alike(model, rows, 1e-4, gpattr.load(tmp_path / "model.gpattr"))


def test_a_rounding_that_cannot_be_followed_is_refused():
    """gpattr multiplies by the reciprocal, where the model divides."""
    scale = inputs.AffineInputTransform(3, torch.full((3,), 49.0).double(), torch.zeros(3).double())
    rows = torch.cat([X * 40, torch.full((1, 3), 73.5)])
    assert np.round(73.5 / 49) != np.round(73.5 * (1 / 49))
    transform = chain(scale, inputs.Round([0]))
    model = models.SingleTaskGP(rows, rows[:, 1:2], input_transform=transform)
    assert_refused(model, "rounds column 0 after other transforms")


def test_sgpr_without_the_correction_has_the_variance_of_the_installed_gpytorch():
    rows, likelihood = UNIT, gpytorch.likelihoods.GaussianLikelihood()
    kernel = gpytorch.kernels.InducingPointKernel(
        gpytorch.kernels.RBFKernel(), rows[:5].clone(), likelihood
    )
    model = Exact(rows, Y[:, 0], kernel, likelihood=likelihood).double().eval()
    with gpytorch.settings.sgpr_diagonal_correction(False):
        _, std = gpattr.Explainer(model, baseline=BASELINE).model.predict(POINTS, return_std=True)
        assert_close(std, model(torch.tensor(POINTS)).stddev.detach(), 1e-9)
