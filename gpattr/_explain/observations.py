"""What a model says about a new observation at each row."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpattr._backends.prediction import predict_quantity, predictor
from gpattr._inputs.table import Table
from gpattr._posterior import Component, Moments, Noise, Posterior
from gpattr._posterior.observation import shares_by_member
from gpattr._posterior.quantities import own_prediction
from gpattr._results.check import Predictive
from gpattr._results.labels import Labels
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Indices

_AVERAGE_NOISE = (
    "The training rows each had their own noise, and these rows are given its average. "
    "Pass noise_variance if you know theirs."
)


class Predicted(NamedTuple):
    """What one fit says about some rows."""

    labels: Labels
    prediction: Array  # (p, outputs)
    #: For each output.
    predictives: list[Predictive]


def predict_rows(
    model: Any,
    posterior: Posterior,
    table: Table,
    rows: Indices | slice,
    given: Array | None,
    extra: Array | None,
    progress: bool | None,
    n_threads: int | None,
) -> Predicted:
    """`given` (p, outputs) replaces the model's noise variance. Else `extra` (p,) adds to it."""
    noises = {component: noise_of(component, model) for component in posterior.components}
    why = _why_no_intervals(posterior, given is not None or None not in noises.values())
    size = len(table) * len(posterior.components)
    require_memory(4 * size, f"Checking {len(table):,} rows", "Pass fewer.")

    executor = predictor(posterior, table, "none" if why else "variance")
    if n_threads is None:  # One, without a warning, where OpenMP cannot run.
        n_threads = executor.backend.n_workers(executor.rule, posterior.components)
    executor.backend = executor.backend.with_threads(n_threads)
    predictions, predictives = [], []
    if quantity := own_prediction(posterior):
        of_its_own = predict_quantity(posterior, table, quantity)
    for k, found in enumerate(executor.all_unmixed(executor.uncertainty, progress)):
        mixture, means, variances = posterior.outputs[k], found.mean[..., 0], None
        if not why:
            pairs = zip(mixture.components, means, strict=True)
            own = [noise_at(component, noises[component], F, extra) for component, F in pairs]
            variances = found.variances[..., 0] + (own if given is None else given[:, k])
        predictions.append(of_its_own[:, k] if quantity else prediction_of_y(posterior, k, means))
        moments = Moments(means, variances)
        predictives.append(Predictive(rows, mixture.shares, moments, posterior.link_of(k)))

    is_average = given is None and any(noise and noise.is_average for noise in noises.values())
    notes = [_AVERAGE_NOISE if is_average and not why else ""] * len(predictives)
    labels = Labels.of(posterior, executor.rule, executor.baseline, posterior.encoding.names)
    labels = replace(labels, method="held_out", units="y", why_no_variance=why, notes=notes)
    return Predicted(labels, np.column_stack(predictions), predictives)


def prediction_of_y(posterior: Posterior, output: int, means: Array) -> Array:
    """From the components' means (C, P). A list of models predicts the average of theirs."""
    own = shares_by_member(posterior.outputs[output].shares, posterior.members_of(output))
    totals = own.sum(axis=1)
    return totals @ posterior.link_of(output).undo(own @ means / totals[:, None])


def noise_of(component: Component, model: Any) -> Noise | None:
    """Version 1 of the model file kept the noise of some models only as their attribute."""
    earlier = getattr(model, "noise_variance_", None) if hasattr(model, "_posterior") else None
    return component.observation.noise or (None if earlier is None else Noise.of(earlier))


def noise_at(component: Component, noise: Noise | None, mean: Array, extra: Array | None) -> Array:
    """In the units of F, where the component's mean of F is `mean`."""
    if noise is None or not component.scale:
        return np.zeros(len(mean))
    variance = noise.at((mean - component.shift) / component.scale)
    return component.scale**2 * (variance if extra is None else np.maximum(variance + extra, 0))


def _why_no_intervals(posterior: Posterior, knows_noise: bool) -> str | None:
    if any(component.factor is None for component in posterior.components):
        return "the model has no posterior"
    if not knows_noise:
        return (
            "the model holds no Gaussian likelihood, so gpattr cannot know its noise, and takes "
            "its function for y. Pass noise_variance"
        )
    return None
