"""Testing any model on held-out rows."""

from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Noise, Posterior
from gpattr._posterior.observation import shares_by_member
from gpattr._results.check import Check, warn_if_miscalibrated
from gpattr._support.checks import as_floats, positive_floats
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array


def check(model: Any, X: Any, y: Any, *, noise_variance: Any = None) -> Check:
    """R², RMS error and the coverage of 95% intervals, on rows that the model has not seen.

    A `CalibrationWarning` says when the coverage is far from 95%.

    Parameters
    ----------
    model
        Any regression model that `Explainer` takes.
    X : (P, D) array or table
    y : (P,) array, or (P, outputs)
    noise_variance : float or array like y, optional
        The variance of these rows' noise, in place of the model's own. For a model of log(y), it
        is that of the logarithm.
    """
    posterior = to_posterior(model)
    table, parts = Table(X, posterior.encoding), posterior.components
    shape = (len(table), *posterior.output_shape)
    y = _like_targets(as_floats(y, "y"), "y", shape).copy()
    if not len(table):
        raise ValueError("X has no rows. A check needs at least one.")
    # Where the model does not say what it is for, only y shows that.
    link = posterior.link
    if not link.is_regression and (not link.may_be_identity or np.isin(y, (0, 1)).all()):
        raise UnsupportedModelError(
            f"The model gives {link.units}, and gpattr does not know how that relates to y. "
            "check takes a regression model."
        )
    given = None
    if noise_variance is not None:
        given = positive_floats(np.ravel(noise_variance), "noise_variance", allow_zero=True)
        given = (
            np.full(shape, given) if given.size == 1 else given.reshape(np.shape(noise_variance))
        )
        given = _like_targets(given, "noise_variance", shape).reshape(len(table), -1)
    noises = {id(part): _noise_of(part, model) for part in parts}
    why = _why_no_intervals(parts, given is not None or None not in noises.values())

    require_memory(4 * len(table) * len(parts), f"Checking {len(table):,} rows", "Pass fewer.")
    table.report_unknown_levels()
    predictions, predictives = [], []
    for output, mixture in enumerate(posterior.outputs):
        means, variances = _moments(mixture.components, table, posterior, why is None)
        predictions.append(_prediction_of_y(posterior, output, means))
        if why is None:
            for variance, part in zip(variances, mixture.components, strict=True):
                own = noises[id(part)] or Noise(0.0)
                variance += own.variance * part.scale**2 if given is None else given[:, output]
            predictives.append((mixture.shares, means, np.sqrt(variances)))
    prediction = posterior.outputs_last(np.array(predictions))
    is_average = given is None and any(noise and noise.is_average for noise in noises.values())
    caveat = is_average * (
        "The training rows each had their own noise, and these rows are given its average. "
        "Pass noise_variance if you know theirs."
    )
    report = Check(y, prediction, predictives, link, why, caveat, posterior.output_names)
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


def _noise_of(component: Component, model: Any) -> Noise | None:
    """Version 1 of the model file kept the noise of some models only as their attribute."""
    earlier = getattr(model, "noise_variance_", None) if hasattr(model, "_posterior") else None
    return component.observation.noise or (None if earlier is None else Noise.of(earlier))


def _why_no_intervals(components: list[Component], knows_noise: bool) -> str | None:
    if any(component.factor is None for component in components):
        return "the model has no posterior"
    if not knows_noise:
        return (
            "the model holds no Gaussian likelihood, so gpattr cannot know its noise, and takes "
            "its function for y. Pass noise_variance"
        )
    return None


def _moments(
    components: tuple[Component, ...], table: Table, posterior: Posterior, with_variances: bool
) -> tuple[Array, Array]:
    means, variances = np.zeros((2, len(components), len(table)))
    for rows in blocks(len(table), posterior.encoding.width):
        encoded = table.encode(rows)
        means[:, rows] = [component.predict(encoded) for component in components]
        if with_variances:
            variances[:, rows] = [component.variance(encoded) for component in components]
    return means, variances
