"""Predictions with intervals, in the target's own units or as probabilities."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from gpattr._backends.prediction import predict_quantity, predictor
from gpattr._explain.observations import noise_at, noise_of, prediction_of_y
from gpattr._inputs.distributions.joint import SobolSequence
from gpattr._inputs.table import Table
from gpattr._posterior import Logarithm, Moments, Posterior, Sigmoid, mixture_moments
from gpattr._posterior.quantities import Probability, Response, own_prediction
from gpattr._results.distribution import interval_end
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: The draws that give the intervals of three or more classes.
_CLASS_DRAWS = 256


@dataclass(frozen=True)
class Forecast:
    """One output at P rows. What a model cannot give is None."""

    prediction: Array
    #: The ends (2, P) for the true value, which is the mean of very many observations.
    ends: Array | None = None
    #: The ends for one new observation, which has noise too.
    noisy_ends: Array | None = None
    #: The standard deviation of the true value.
    std: Array | None = None


def predictions(posterior: Posterior, table: Table) -> Array:
    """(P, outputs): y, a class's probability, or else the model's own function."""
    link = posterior.link
    if isinstance(link, Sigmoid):
        return predict_quantity(posterior, table, Probability(link))
    if quantity := own_prediction(posterior):
        return predict_quantity(posterior, table, quantity)
    members = list(map(posterior.members_of, range(len(posterior.outputs))))
    if isinstance(link, Logarithm) and (response := Response(link, members)).needs_variance:
        return predict_quantity(posterior, table, response)
    found = enumerate(predictor(posterior, table, "none").all_unmixed("none"))
    return np.column_stack([prediction_of_y(posterior, k, own.mean[..., 0]) for k, own in found])


def forecast(posterior: Posterior, table: Table, level: float = 0.95) -> list[Forecast]:
    """One for each output."""
    predicted, tail = predictions(posterior, table).T, (1 - level) / 2
    executor = predictor(posterior, table, "variance")
    if executor.rule.why_no_variance(*posterior.components):
        return list(map(Forecast, predicted))
    executor.backend = executor.backend.with_threads(
        executor.backend.n_workers(executor.rule, posterior.components)
    )
    unmixed = executor.all_unmixed("variance")
    latents = [Moments(own.mean[..., 0], own.variances[..., 0]) for own in unmixed]
    if isinstance(link := posterior.link, Sigmoid) and link.is_normalised:
        return list(map(Forecast, predicted, _class_ends(posterior, link, latents, tail)))
    found = [
        _with_intervals(posterior, k, prediction, latent, tail)
        for k, (prediction, latent) in enumerate(zip(predicted, latents, strict=True))
    ]
    if quantity := own_prediction(posterior):
        stds = np.empty((len(table), len(found)))
        predict_quantity(posterior, table, quantity, stds)
        found = [replace(own, std=std) for own, std in zip(found, stds.T, strict=True)]
    return found


def class_scores(n_classes: int) -> Array:
    """Evenly spread standard normal numbers, (draws, classes)."""
    return ndtri(SobolSequence(n_classes, np.random.default_rng(0)).take(_CLASS_DRAWS))


def _with_intervals(
    posterior: Posterior, output: int, prediction: Array, latent: Moments, tail: float
) -> Forecast:
    mixture, link = posterior.outputs[output], posterior.link_of(output)

    def ends(variances: Array) -> Array:
        parts = mixture.shares, latent.mean, np.sqrt(variances)
        F = np.array([interval_end(*parts, sign, tail) for sign in (-1, 1)])
        return _chance(link, F) if isinstance(link, Sigmoid) else link.undo(F)

    if isinstance(link, Sigmoid):
        return Forecast(prediction, ends(latent.variances))
    means, variances = latent.mean.copy(), latent.variances.copy()
    if isinstance(link, Logarithm):  # The moments of a log-normal distribution
        rate = np.log(link.base)
        means = np.exp(rate * means + rate**2 * variances / 2)
        variances = means**2 * np.expm1(rate**2 * variances)
    std = np.sqrt(mixture_moments(mixture.shares, map(Moments, means, variances)).variances)
    noises = [noise_of(component, None) for component in mixture.components]
    if None in noises or not link.is_regression:
        return Forecast(prediction, ends(latent.variances), None, std)
    each = zip(mixture.components, noises, latent.mean, strict=True)
    added = [noise_at(component, noise, F, None) for component, noise, F in each]
    return Forecast(prediction, ends(latent.variances), ends(latent.variances + added), std)


def _chance(link: Sigmoid, F: Array) -> Array:
    return ndtr(F[..., None] * link.rates) @ link.weights


def _class_ends(posterior: Posterior, link: Sigmoid, latents: list[Moments], tail: float) -> Array:
    """(classes, 2, P). Dividing by the classes' sum leaves no closed form, so it takes draws."""
    scores, P = class_scores(len(latents)), latents[0].mean.shape[1]
    steps, ends = (np.arange(len(scores)) + 0.5) / len(scores), np.empty((len(latents), 2, P))
    drawn = [np.cumsum(mixture.shares).searchsorted(steps) for mixture in posterior.outputs]
    for rows in blocks(P, scores.size * len(link.rates)):
        F = [
            own.mean[c, rows] + z[:, None] * np.sqrt(own.variances[c, rows])
            for own, c, z in zip(latents, drawn, scores.T, strict=True)
        ]
        chances = np.maximum(_chance(link, np.array(F)), 1e-300)
        shares = chances / chances.sum(axis=0)
        ends[..., rows] = np.quantile(shares, [tail, 1 - tail], axis=1).swapaxes(0, 1)
    return ends
