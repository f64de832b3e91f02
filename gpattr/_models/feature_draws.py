"""What both fits of `RandomFeatureGP` share: the posterior of each draw of frequencies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError
from scipy.special import logsumexp

from gpattr._models.fitting.feature_likelihood import Features
from gpattr._models.problem import Problem
from gpattr._posterior import Component, Factor, FourierBasis, Noise, Observation
from gpattr._support.errors import Argument, CalibrationWarning, ConvergenceWarning, Message, warn
from gpattr._support.linalg import invert_lower
from gpattr._support.memory import require_memory
from gpattr._support.types import Array
from gpattr.kernels import Kernel


class FeatureFit(NamedTuple):
    kernel: Kernel
    noise: float | Array
    frequencies: Array  # (n_draws, M, D)
    components: list[Component]
    #: The log of the likelihood's mean over the draws.
    log_likelihood: float


def require_memory_for(problem: Problem, count: int, n_draws: int) -> None:
    require_memory(
        (n_draws + 4) * 2 * count * (2 * count + problem.X.shape[1]),
        f"A model of {n_draws:,} draws of {count:,} frequencies",
        Message("Lower ", Argument("n_frequencies"), " or ", Argument("n_draws"), "."),
    )


def condition_draws(
    problem: Problem,
    features: Features,
    kernel: Kernel,
    noise: float | Array,
    draws: Sequence[tuple[Array, float | Array]],
) -> FeatureFit:
    """Each draw is a set of frequencies (M, D), and the prior std of their weights."""
    components, log_likelihoods = [], []
    for V, amplitude in draws:
        try:
            model = features.condition(V, amplitude, noise, problem.data)
        except LinAlgError:
            raise ValueError(
                "The random features' Gram matrix cannot be factored, because the noise is tiny "
                "beside the kernel's variance. Raise noise_variance, or rescale X and y."
            ) from None
        component = Component(
            FourierBasis(V, features.origin),
            amplitude * model.weights,
            Factor(amplitude * invert_lower(model.L), np.ones(2 * len(V)), triangular=True),
            mean=problem.trend.fitted(model.coefficients),
            observation=Observation(Noise.of(noise)),
        )
        components.append(component)
        log_likelihoods.append(model.log_likelihood)
        del model  # Its matrices would otherwise add to those of the next draw.
    frequencies = np.stack([V for V, _ in draws])
    frequencies.flags.writeable = False
    log_likelihood = logsumexp(log_likelihoods) - np.log(len(draws))
    return FeatureFit(kernel, noise, frequencies, components, log_likelihood)


def warn_of_too_few(problem: Problem, finding: str, *alternative: str | Argument) -> None:
    remedy = " Raise ", Argument("n_frequencies"), *alternative, ", or use ", Argument("SparseGP")
    # Without a fit nothing has failed to converge.
    category = ConvergenceWarning if problem.optimize else CalibrationWarning
    warn(Message(finding, *remedy, "."), category)
