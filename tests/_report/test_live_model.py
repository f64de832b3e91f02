"""The page's script gives the numbers that Python does, for every model that it runs."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import preprocessing
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import gpattr
from gpattr._adapters import to_posterior
from gpattr._explain.forecast import forecast
from gpattr._posterior.warps import KINDS, Warp
from gpattr._report import live_model
from gpattr._report.controls import controls_of, table_at
from gpattr._report.subject import Origin, Subject
from tests.conformance import models
from tests.support.command import FEATURES, houses
from tests.support.reports import program, run_in_node

TABLE = houses(50)
X, Y = TABLE[FEATURES], TABLE["price"]
NUMBERS = X[FEATURES[:2]]
KERNEL = gpattr.kernels.SquaredExponential([900, 80, 2], variance=4)


def peer(*steps, kind=GaussianProcessRegressor, **options):
    return make_pipeline(*steps, kind(RBF(1.5) + WhiteKernel(0.05), optimizer=None, **options))


def uneven():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (150, 2))
    model = gpattr.GaussianProcess(n_draws=2).fit(
        x, 10 * x[:, 0] + 3 * x[:, 0] ** 2 * rng.normal(size=150)
    )
    assert model._posterior.components[0].observation.noise.factors
    return model


def with_encoders():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    parts = (numbers, ["age"]), (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["kind"])
    return peer(make_column_transformer(*parts), normalize_y=True).fit(X.mask(X["age"][0] == X), Y)


def botorch_model(kind="SingleTaskGP"):
    import botorch
    import torch
    from botorch.models.transforms import Log, Normalize

    inputs, y = torch.tensor(NUMBERS.to_numpy()), torch.tensor(np.exp(Y.to_numpy() / 300))[:, None]
    y = ((y.log() - y.log().mean()) / y.log().std()).exp()
    return botorch.models.SingleTaskGP(
        inputs, y, input_transform=Normalize(2), outcome_transform=Log()
    )


MODELS = {
    "the default": lambda: gpattr.GaussianProcess().fit(X, Y),
    "without noise": lambda: gpattr.GaussianProcess().fit(NUMBERS, np.log(NUMBERS.sum(axis=1))),
    "uneven noise": uneven,
    "a linear model": lambda: gpattr.BayesianLinearRegression().fit(X, Y),
    "two bounded targets": lambda: gpattr.GaussianProcess(
        n_draws=2, target_range=[(0, 300), (None, None)]
    ).fit(X, np.c_[Y.clip(0, 300), np.sqrt(X["floor area"]) + Y / 100]),
    "two classes": lambda: gpattr.GaussianProcessClassifier(n_draws=3).fit(X, Y > 100),
    "three classes": lambda: gpattr.GaussianProcessClassifier(n_draws=2).fit(
        X, pd.qcut(Y, 3, labels=False)
    ),
    "a logistic classifier": lambda: peer(
        preprocessing.StandardScaler(), kind=GaussianProcessClassifier
    ).fit(NUMBERS, Y > 100),
    "a logarithm": lambda: TransformedTargetRegressor(
        peer(preprocessing.PowerTransformer()), func=np.log1p, inverse_func=np.expm1
    ).fit(NUMBERS, np.exp(Y / 300)),
    "encoders": with_encoders,
    "a rotation": lambda: peer(preprocessing.StandardScaler(), PCA()).fit(NUMBERS, Y / 300),
    "no variance": lambda: make_pipeline(preprocessing.StandardScaler(), SVR()).fit(NUMBERS, Y),
    "botorch": botorch_model,
}
FIXED = {
    "matern 3.2": "smoothness of 3.2",
    "custom": "kernel is custom",
    "stationary custom": "kernel is custom",
    "custom mean": "trend is custom",
    "random features": "random features",
    "marginalised": "random features",
    "list of models": "random features",
}


@pytest.mark.parametrize("name", [*MODELS, *(name for name in models.NAMES if name not in FIXED)])
def test_the_page_agrees_with_python_to_a_hundredth_of_a_std(name):
    subject = Subject.of(
        MODELS[name]() if name in MODELS else models.model(name), None, None, Origin("")
    )
    posterior, controls, rng = subject.posterior, controls_of(subject), np.random.default_rng(0)
    scattered = np.column_stack([c.rounded(rng.uniform(c.low, c.high, 7)) for c in controls])
    batches = [scattered, scattered[:1], scattered[::-1]]
    # Each trace is drawn at two settings, so that the second comes from what the first has kept.
    for start in scattered[:2]:
        for j, control in enumerate(controls):
            batches.append(np.tile(start, (len(grid := control.grid(posterior, 6)), 1)))
            batches[-1][:, j] = grid
    data = {"model": live_model.export(posterior), "batches": [rows.tolist() for rows in batches]}
    script = (
        "((m) => data.batches.map((rows) => m.forecast(rows, true)))(new page.Model(data.model))"
    )
    found = np.concatenate(run_in_node("forecast.mjs", script, data), axis=1)
    expected = forecast(posterior, table_at(posterior, controls, np.vstack(batches)))
    for own, (prediction, ends, noisy, _) in zip(
        found, (vars(e).values() for e in expected), strict=True
    ):
        wanted = np.vstack([part for part in (prediction, ends, noisy) if part is not None])
        # Where a bound has shrunk the interval to nothing, a millionth of the range remains.
        tolerance = 1e-6 * np.ptp(wanted) + (0 if ends is None else (ends[1] - ends[0]) / 400)
        assert (np.abs(own.T - wanted) <= tolerance).all()


@pytest.mark.parametrize(("name", "why"), FIXED.items())
def test_a_model_that_the_page_cannot_run_has_its_reason(name, why):
    with pytest.raises(live_model.NotLive, match=why):
        live_model.export(to_posterior(models.model(name)))


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (preprocessing.QuantileTransformer(n_quantiles=9), "quantiles"),
        (preprocessing.Normalizer(), "Normalizer mixes"),
    ],
)
def test_so_has_a_pipeline(step, why):
    with pytest.raises(live_model.NotLive, match=why):
        live_model.export(to_posterior(peer(step).fit(NUMBERS, Y / 300)))


def test_a_model_that_would_stall_a_browser_is_not_run(monkeypatch):
    monkeypatch.setattr(live_model, "_MOST_FACTORING", 19**3 / 3 - 1)
    with pytest.raises(live_model.NotLive, match="too large"):
        live_model.export(to_posterior(models.model("se")))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - set(live_model._UNKNOWN_STEPS)))
def test_every_step_of_a_warp_is_known_to_the_page_or_listed(kind):
    warp = Warp().then(kind, *[0.3, 0.8, 1.7][: KINDS[kind].n_parameters])
    x = np.array([-2.5, -0.4, 0.1, 0.5, 0.9, 1.5, 2.5])
    data = {"features": [{"width": 1, "warps": [warp.steps]}], "x": x.tolist()}
    found = run_in_node(
        "encoding.mjs", "data.x.map((x) => page.encode(data.features, [x])[0])", data
    )
    np.testing.assert_allclose(np.array(found, float), warp(x), rtol=1e-13)


def test_an_interval_of_a_mixture_holds_its_share():
    shares, means, stds = [0.7, 0.29, 0.01], [0, 5, -40], [1, 0.01, 3]
    ends = run_in_node(
        "normal.mjs", "[-1, 1].map((s) => page.intervalEnd(...data, s))", [shares, means, stds]
    )
    below = [np.dot(shares, norm.cdf(end, means, stds)) for end in ends]
    assert below == pytest.approx([0.025, 0.975], abs=1e-5)


def test_the_scripts_own_tests_pass():
    files = list((Path(__file__).parent / "page").glob("*.test.mjs"))
    done = subprocess.run([program("node"), "--test", *files], capture_output=True, text=True)
    assert files and done.returncode == 0, done.stdout
