"""What both fits of `RandomFeatureGP` share: the posterior of each draw of frequencies."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError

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
    components: tuple[Component, ...]
    log_likelihoods: tuple[float, ...]


def require_room(problem: Problem, count: int, n_draws: int) -> None:
    require_memory(
        (n_draws + 4) * 2 * count * (2 * count + problem.X.shape[1]),
        f"A model of {n_draws:,} draws of {count:,} frequencies",
        Message("Lower ", Argument("n_frequencies"), " or ", Argument("n_draws"), "."),
    )


def condition(
    problem: Problem, features: Features, V: Array, amplitude: float | Array, noise: float | Array
) -> tuple[Component, float]:
    """The posterior and log likelihood for frequencies V. `amplitude` is the weights' prior std."""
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
    return component, model.log_likelihood


def warn_of_too_few(problem: Problem, finding: str, *alternative: str | Argument) -> None:
    remedy = " Raise ", Argument("n_frequencies"), *alternative, ", or use ", Argument("SparseGP")
    # Without a fit nothing has failed to converge.
    category = ConvergenceWarning if problem.optimize else CalibrationWarning
    warn(Message(finding, *remedy, "."), category)
