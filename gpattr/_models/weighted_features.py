"""A mixture of random features that is grown until its error bars hold the GP it stands for.

Frequencies drawn plainly all miss the same tail of the spectrum, so a mixture of them is biased
by more than its spread. These are an importance sample that reaches far into that tail.
"""

import numpy as np

from gpattr._inputs.training import without_repeats
from gpattr._models.feature_draws import FeatureFit, condition, require_room, warn_of_too_few
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.feature_likelihood import Features
from gpattr._models.fitting.sparse_bound import JITTER
from gpattr._models.problem import Problem
from gpattr._models.sparse import SparseGP
from gpattr._posterior import Mixture
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import (
    Sum,
    draw_frequencies,
    has_spectrum,
    peak_variance,
    simple_terms,
    weighted_frequencies,
)

#: Up to this many rows an exact GP is about as quick to fit as a sparse one.
_EXACT_ROWS = 4000
_ROWS_COMPARED = 512
#: At these distances a 95% interval holds 93% and 84% of the GP's posterior.
_GOAL_DISTANCE, _WARNED_DISTANCE = 1.1, 1.4
#: The features may add this much to the GP's squared error. Wide error bars alone are no fit.
_SHARE_OF_NOISE, _SHARE_OF_Y = 0.1, 0.002


def fit_weighted(
    problem: Problem,
    counts: tuple[int, ...],
    n_draws: int,
    rng: np.random.Generator,
    progress: bool | None,
) -> FeatureFit:
    """A mixture with a GP's hyperparameters, and the first of `counts` that follows that GP."""
    require_room(problem, counts[0], n_draws)
    if problem.optimize and not isinstance(problem.noise, np.ndarray):
        problem = problem.on(without_repeats(problem.X, problem.y))
    gp, (n, width) = _fitted_gp(problem, progress), problem.X.shape
    kernel, noise = vars(gp)["kernel_"], vars(gp)["noise_variance_"]
    rows = sample_of(problem.X, _ROWS_COMPARED)
    gp_mean, gp_variance = gp.predict(rows), _mean_variance(gp, rows)
    if n > _EXACT_ROWS:
        # Without noise, most of a sparse GP's variance is its jitter, which features do not need.
        gp_variance = max(gp_variance - JITTER * peak_variance(kernel, width), 0)
    negligible = _SHARE_OF_NOISE * np.mean(noise) + _SHARE_OF_Y * problem.y.var()
    for count in counts:
        require_room(problem, count, n_draws)
        draws = [_draw(kernel, count, width, rng) for _ in range(n_draws)]
        with Chunks(2 * count, Progress(progress, n * n_draws, "rows")) as chunks:
            features = Features(count, problem.trend.origin, rng, chunks)
            components, likelihoods = zip(
                *(condition(problem, features, *draw, noise) for draw in draws), strict=True
            )
            mixture = Mixture.of(*components)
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
    return FeatureFit(kernel, noise, np.stack([V for V, _ in draws]), components, likelihoods)


def _fitted_gp(problem: Problem, progress: bool | None) -> SparseGP:
    """The GP that the features stand for. Their own likelihood would favour too smooth a kernel."""
    model = SparseGP(
        problem.kernel if problem.is_kernel_given else None,
        noise_variance=problem.noise,
        mean=problem.mean,
        optimize=problem.optimize,
    )
    if len(problem.X) <= _EXACT_ROWS:
        model.set_params(n_inducing=_EXACT_ROWS)
    return model.fit(problem.X, problem.y, progress=progress)


def _draw(kernel: Kernel, count: int, width: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Frequencies (count, width), and the prior std of the weight of each sine and each cosine."""
    terms = simple_terms(kernel, width)
    simple = Sum(tuple(terms)) if len(terms) > 1 else terms[0]
    if has_spectrum(simple, width):
        V, weights = weighted_frequencies(simple, count, width, rng)
    else:
        V = draw_frequencies(kernel, count, width, rng)
        weights = np.full(count, peak_variance(kernel, width))
    return V, np.tile(np.sqrt(weights / count), 2)


def _mean_variance(model: SparseGP, rows: Array) -> float:
    """`Component.variance` would warn of the digits of tiny variances, which do not matter here."""
    assert model._posterior is not None
    (gp,) = model._posterior.components
    assert gp.factor is not None and gp.prior is not None
    from_data = (gp.basis(rows) @ gp.factor.matrix.T) ** 2 @ gp.factor.signs
    return max(float(np.mean(gp.prior._diagonal(rows) + from_data)), 0.0)
