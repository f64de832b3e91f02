"""A mixture of random features, grown until its error bars cover the GP that it approximates.

Frequencies drawn plainly all miss the same tail of the spectrum, so a mixture of them is biased
by more than its spread. These are an importance sample that reaches far into that tail.
"""

from dataclasses import replace

import numpy as np

from gpattr._models.feature_draws import (
    FeatureFit,
    condition_draws,
    require_memory_for,
    warn_of_too_few,
)
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.feature_likelihood import Features
from gpattr._models.fitting.sparse_bound import JITTER
from gpattr._models.problem import Problem
from gpattr._models.sparse import SparseGP, fit_by_likelihood
from gpattr._posterior import Encoding, Mixture
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Sum

#: Up to this many rows an exact GP is about as quick to fit as a sparse one.
_EXACT_ROWS = 4000
_ROWS_COMPARED = 512
#: The GP's distance from the mixture, in the mixture's stds, that is aimed for and that is warned
#: of. A 95% interval then holds 93% and 84% of the GP's posterior.
_GOAL_DISTANCE, _WARNED_DISTANCE = 1.1, 1.4
#: Wide error bars alone could meet that aim, so the squared gap between the two means must also
#: be below these shares of the noise's variance and of y's, added together.
_SHARE_OF_NOISE, _SHARE_OF_Y = 0.1, 0.002


def fit_weighted(
    problem: Problem,
    counts: tuple[int, ...],
    n_draws: int,
    rng: np.random.Generator,
    progress: bool | None,
) -> FeatureFit:
    """A mixture with a GP's hyperparameters, and the first of `counts` that follows that GP."""
    require_memory_for(problem, counts[0], n_draws)
    problem = problem.without_copies()
    n, width = problem.X.shape
    gp = _fitted_gp(problem, progress)
    kernel, noise = vars(gp)["kernel_"], vars(gp)["noise_variance_"]
    rows = sample_of(problem.X, _ROWS_COMPARED)
    gp_mean, gp_variance = gp.predict(rows), _mean_variance(gp, rows)
    if n > _EXACT_ROWS:
        # Without noise, most of a sparse GP's variance is its jitter, which features do not need.
        gp_variance = max(gp_variance - JITTER * kernel._peak_variance(width), 0)
    negligible = _SHARE_OF_NOISE * np.mean(noise) + _SHARE_OF_Y * problem.y.var()
    for count in counts:
        require_memory_for(problem, count, n_draws)
        draws = [_draw(kernel, count, width, rng) for _ in range(n_draws)]
        with Chunks(2 * count, Progress(progress, n * n_draws, "rows")) as chunks:
            features = Features(count, problem.trend.origin, rng, chunks)
            fit = condition_draws(problem, features, kernel, noise, draws)
            mixture = Mixture.of(*fit.components)
            mean, variance = mixture.predict(rows), mixture.variance(rows).mean()
        squared_gap = np.mean((mean - gp_mean) ** 2)
        # How far the GP's functions lie from the mixture's mean, in the mixture's stds.
        distance = np.sqrt((squared_gap + gp_variance) / variance)
        if distance <= _GOAL_DISTANCE and squared_gap <= negligible:
            break
    if distance > _WARNED_DISTANCE:
        finding = (
            f"{count:,} frequencies miss a part of the function, so error bars should be about "
            f"{distance:.2g} times as wide."
        )
        warn_of_too_few(problem, finding)
    return fit


def _fitted_gp(problem: Problem, progress: bool | None) -> SparseGP:
    """The GP to approximate. The features' own likelihood would favour too smooth a kernel."""
    model = SparseGP()
    count = _EXACT_ROWS if len(problem.X) <= _EXACT_ROWS else model.n_inducing
    numeric = replace(problem, encoding=Encoding.numeric(problem.X.shape[1]))
    vars(model).update(fit_by_likelihood(numeric, count, np.random.default_rng(0), progress))
    return model


def _draw(kernel: Kernel, count: int, width: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Frequencies (count, width), and the prior std of the weight of each sine and each cosine."""
    terms = kernel._simple_terms(width)
    simple = Sum(tuple(terms)) if len(terms) > 1 else terms[0]
    if simple._has_spectrum(width):
        V, weights = simple._weighted_frequencies(count, width, rng)
    else:
        V = kernel._frequencies(count, width, rng)
        weights = np.full(count, kernel._peak_variance(width))
    return V, np.tile(np.sqrt(weights / count), 2)


def _mean_variance(model: SparseGP, rows: Array) -> float:
    """The mean over the rows. `predict` would warn that tiny variances have lost their digits."""
    assert model._posterior is not None
    (gp,) = model._posterior.components
    assert gp.factor is not None and gp.prior is not None
    from_data = (gp.basis(rows) @ gp.factor.matrix.T) ** 2 @ gp.factor.signs
    return max(float(np.mean(gp.prior._diagonal(rows) + from_data)), 0.0)
