"""Testing any model on held-out rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._backends.prediction import predictor
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Moments, Noise, Posterior
from gpattr._posterior.observation import shares_by_member
from gpattr._results.check import Check, HeldOut, warn_if_miscalibrated
from gpattr._results.labels import Labels
from gpattr._support.checks import as_floats, positive_floats
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array

_AVERAGE_NOISE = (
    "The training rows each had their own noise, and these rows are given its average. "
    "Pass noise_variance if you know theirs."
)


def check(
    model: Any,
    X: Any,
    y: Any,
    *,
    noise_variance: Any = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> Check:
    """R², RMS error and the coverage of 95% intervals, on rows that the model has not seen.

    A `CalibrationWarning` says when the coverage is far from 95%. A classifier is refused, and a
    model of log(y) is checked in the units of y.

    Parameters
    ----------
    model
        Any regression model that `Explainer` takes.
    X : (P, D) array or table
        Rows that the model was not fitted to.
    y : (P,) array, or (P, outputs)
        Their observed targets.
    noise_variance : float or array like y, optional
        The variance of these rows' noise, in place of the model's own. For a model of log(y), it
        is that of the logarithm.
    progress, n_threads
        As in calling an `Explainer`.
    """
    posterior = to_posterior(model)
    table, link = Table(X, posterior.encoding), posterior.link
    # Where the model does not say what it is for, only y shows that.
    if not link.is_regression and (
        not link.may_be_identity or np.isin(as_floats(y, "y"), (0, 1)).all()
    ):
        raise UnsupportedModelError(
            f"The model gives {link.units}, and gpattr does not know how that relates to y. "
            "check takes a regression model."
        )
    shape = (len(table), *posterior.output_shape)
    y = _like_targets(as_floats(y, "y"), "y", shape).copy()
    if not len(table):
        raise ValueError("X has no rows. A check needs at least one.")
    given = None if noise_variance is None else _read_noise(noise_variance, shape)
    noises = {component: _noise_of(component, model) for component in posterior.components}
    why = _why_no_intervals(posterior, given is not None or None not in noises.values())
    size = len(table) * len(posterior.components)
    require_memory(4 * size, f"Checking {len(table):,} rows", "Pass fewer.")
    table.report_unknown_levels()

    executor = predictor(posterior, table, "none" if why else "variance")
    if n_threads is None:  # One, without a warning, where OpenMP cannot run.
        n_threads = executor.backend.n_workers(executor.rule, posterior.components)
    executor.backend = executor.backend.with_threads(n_threads)
    outputs = []
    for k, found in enumerate(executor.all_unmixed(executor.uncertainty, progress)):
        means, variances = found.mean[..., 0], None
        if not why:
            components = posterior.outputs[k].components
            own = [_noise_at(c, noises[c], F) for c, F in zip(components, means, strict=True)]
            variances = found.variances[..., 0] + (own if given is None else given[:, k])
        prediction = _prediction_of_y(posterior, k, means)
        outputs.append(HeldOut(y.reshape(len(y), -1)[:, k], prediction, Moments(means, variances)))

    is_average = given is None and any(noise and noise.is_average for noise in noises.values())
    notes = [_AVERAGE_NOISE if is_average else ""] * len(outputs)
    labels = Labels.of(posterior, executor.rule, executor.baseline, table.names)
    labels = replace(labels, method="held_out", units="y", why_no_variance=why, notes=notes)
    report = Check(labels, outputs, link)
    warn_if_miscalibrated(report)
    return report


def _prediction_of_y(posterior: Posterior, output: int, means: Array) -> Array:
    """From the components' means (C, P). A list of models predicts the average of theirs."""
    own = shares_by_member(posterior.outputs[output].shares, posterior.members_of(output))
    totals = own.sum(axis=1)
    return totals @ posterior.link.undo(own @ means / totals[:, None])


def _like_targets(values: Array, name: str, shape: tuple[int, ...]) -> Array:
    if values.shape not in (shape, (*shape, 1)):
        raise ValueError(
            f"{name} must have shape {shape}, for X's rows and any outputs; got {values.shape}."
        )
    return values.reshape(shape)


def _read_noise(noise_variance: Any, shape: tuple[int, ...]) -> Array:
    """(P, outputs)."""
    given = positive_floats(np.ravel(noise_variance), "noise_variance", allow_zero=True)
    given = np.full(shape, given) if given.size == 1 else given.reshape(np.shape(noise_variance))
    return _like_targets(given, "noise_variance", shape).reshape(shape[0], -1)


def _noise_of(component: Component, model: Any) -> Noise | None:
    """Version 1 of the model file kept the noise of some models only as their attribute."""
    earlier = getattr(model, "noise_variance_", None) if hasattr(model, "_posterior") else None
    return component.observation.noise or (None if earlier is None else Noise.of(earlier))


def _noise_at(component: Component, noise: Noise | None, mean: Array) -> Array:
    """In the units of F, where the component's mean of F is `mean`."""
    if noise is None or not component.scale:
        return np.zeros(len(mean))
    return component.scale**2 * noise.at((mean - component.shift) / component.scale)


def _why_no_intervals(posterior: Posterior, knows_noise: bool) -> str | None:
    if any(component.factor is None for component in posterior.components):
        return "the model has no posterior"
    if not knows_noise:
        return (
            "the model holds no Gaussian likelihood, so gpattr cannot know its noise, and takes "
            "its function for y. Pass noise_variance"
        )
    return None
