"""The paper's random features: frequencies drawn plainly, and hyperparameters that suit them."""

import dataclasses

import numpy as np

from gpattr._inputs.copies import without_copies
from gpattr._models.feature_draws import (
    FeatureFit,
    condition_draws,
    require_memory_for,
    warn_of_too_few,
)
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.feature_likelihood import Features, feature_search, without_factor
from gpattr._models.fitting.hyperparameters import best_optimum, warn_if_unconverged
from gpattr._models.fitting.stages import climb_in_stages, stage_sizes
from gpattr._models.problem import Problem
from gpattr._posterior import Component
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.errors import Argument
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: The search starts from an exact GP on at most this many rows.
SUBSET_ROWS = 1000
#: It climbs the likelihood of at most this many of the draws.
_CLIMBED_DRAWS = 4
#: At twice an exact GP's noise variance, what the features miss is as large as the true noise.
_MOST_NOISE_RATIO = 2.0
#: For the progress bar: the passes over its rows that a stage usually takes.
_PASSES = 16


def fit_plain(
    problem: Problem, count: int, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> FeatureFit:
    n, width = problem.X.shape
    require_memory_for(problem, count, n_draws)
    n_climbed = min(n_draws, _CLIMBED_DRAWS) if problem.optimize else 0
    total = n * (max(n_draws, 2) + _PASSES * n_climbed)
    with Chunks(2 * count, Progress(progress, total, "rows")) as chunks:
        features = Features(count, problem.trend.origin, rng, chunks)
        if problem.optimize:
            kernel, noise, noise_ratio = _fitted_settings(problem, features, n_climbed)
        else:
            kernel, noise = problem.unfitted_settings()
            noise_ratio = 1.0
        amplitude = features.amplitude(kernel)
        draws = [(kernel._frequencies(count, width, rng), amplitude) for _ in range(n_draws)]
        fit = condition_draws(problem, features, kernel, noise, draws)
        if noise_ratio > _MOST_NOISE_RATIO:
            finding = (
                f"With {count:,} frequencies the noise is {noise_ratio:.3g} times an exact GP's, "
                "so they miss a part of the function, and error bars leave that out."
            )
            warn_of_too_few(problem, finding)
        elif n_draws == 1:
            second_draw = features.frequencies(kernel, 2)[1], amplitude
            second = condition_draws(problem, features, kernel, noise, [second_draw])
            error = _error_in_stds(problem, fit.components[0], second.components[0])
            if error > 1:
                finding = (
                    f"One draw of {count:,} frequencies is off by about {error:.2g} times its "
                    "error bars, which leave that error out."
                )
                warn_of_too_few(problem, finding, " or ", Argument("n_draws"))
    return fit


def _fitted_settings(
    problem: Problem, features: Features, n_draws: int
) -> tuple[Kernel, float | Array, float]:
    """The kernel, the noise, and that noise as a multiple of an exact GP's on a subset.

    They are that GP's own, unless the features' likelihood is clearly higher elsewhere.
    """
    X, y = problem.X, problem.y
    rows = np.sort(np.random.default_rng(0).choice(len(X), min(len(X), SUBSET_ROWS), replace=False))
    distinct = rows[without_copies(X[rows], y[rows])]
    subset = problem.take(distinct).search()
    exact = best_optimum(subset)

    row_noise = problem.noise if isinstance(problem.noise, np.ndarray) else None
    search = dataclasses.replace(subset, data=problem.data, row_noise=row_noise)
    unrepeated = search.take(without_copies(X, y)) if len(distinct) < len(rows) else search
    own = feature_search(unrepeated, exact.position, features, n_draws)
    sizes = stage_sizes(len(own.data.X), 20 * features.count)
    optimum = climb_in_stages(own, own.starts, lambda stage, *_: stage, sizes)[1]
    # Each free hyperparameter gains about half a unit just by overfitting these frequencies.
    if optimum.value <= own.value(own.starts[0]) + np.sum(own.high > own.low):
        warn_if_unconverged(subset, exact)
        return *search.settings(exact.position), 1.0
    warn_if_unconverged(own, optimum)
    ratio = np.exp(optimum.position[-1] - exact.position[-1]) if row_noise is None else 1.0
    return *search.settings(without_factor(search, optimum.position)), float(ratio)


def _error_in_stds(problem: Problem, first: Component, second: Component) -> float:
    """Two draws approximate one GP, so each is off by about their distance over √2."""
    rows, origin = sample_of(problem.X, 512), problem.trend.origin
    # The effect of moving one input from the training mean is much like its attribution. It is
    # measured at a random place on the path to each row, for each input in turn.
    on_path = origin + np.random.default_rng(0).random((len(rows), 1)) * (rows - origin)
    is_moved = np.arange(len(rows))[:, None] % rows.shape[1] == np.arange(rows.shape[1])
    moved, unmoved = np.where(is_moved, rows, on_path), np.where(is_moved, origin, on_path)
    gaps, variances = np.zeros((2, len(rows)))
    for sign, draw in (1, first), (-1, second):
        assert draw.factor is not None
        change = draw.basis(moved) - draw.basis(unmoved)
        gaps += sign * (draw.predict(moved) - draw.predict(unmoved))
        variances += np.sum((change @ draw.factor.matrix.T) ** 2, axis=1)
    return float(np.sqrt(np.mean(gaps**2 / np.maximum(variances, 1e-300))))
