"""The paper's random features: frequencies drawn plainly, and hyperparameters that suit them."""

import dataclasses

import numpy as np

from gpattr._inputs.training import without_repeats
from gpattr._models.feature_draws import FeatureFit, condition, require_room, warn_of_too_few
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.feature_likelihood import Features, feature_search, without_factor
from gpattr._models.fitting.hyperparameters import best_optimum, warn_if_unsettled
from gpattr._models.fitting.stages import climb_in_stages, stage_sizes
from gpattr._models.problem import Problem
from gpattr._posterior import Component
from gpattr._posterior.diagnostics import sample_of
from gpattr._support.errors import Argument
from gpattr._support.progress import Progress
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import draw_frequencies

#: The search starts from an exact GP on at most this many rows.
SUBSET_ROWS = 1000
#: It climbs the likelihood of at most this many of the draws.
_CLIMBED_DRAWS = 4
#: With this many times an exact GP's noise, the features miss as much as the noise amounts to.
_MOST_EXCESS = 2.0
#: For the progress bar: the passes over its rows that a stage usually takes.
_PASSES = 16


def fit_plain(
    problem: Problem, count: int, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> FeatureFit:
    n, width = problem.X.shape
    require_room(problem, count, n_draws)
    n_climbed = min(n_draws, _CLIMBED_DRAWS) * problem.optimize
    total = n * (max(n_draws, 2) + _PASSES * n_climbed)
    with Chunks(2 * count, Progress(progress, total, "rows")) as chunks:
        features = Features(count, problem.trend.origin, rng, chunks)
        kernel, noise, excess = (
            _fitted_settings(problem, features, n_climbed)
            if problem.optimize
            else (*problem.unfitted_settings(), 1.0)
        )
        amplitude = features.amplitude(kernel)
        frequencies = np.stack(
            [draw_frequencies(kernel, count, width, rng) for _ in range(n_draws)]
        )
        components, likelihoods = zip(
            *(condition(problem, features, V, amplitude, noise) for V in frequencies), strict=True
        )
        if excess > _MOST_EXCESS:
            finding = (
                f"With {count:,} frequencies the noise is {excess:.3g} times an exact GP's, so "
                "they miss a part of the function, and error bars leave that out."
            )
            warn_of_too_few(problem, finding)
        elif n_draws == 1:
            other = features.frequencies(kernel, 2)[1]
            rival = condition(problem, features, other, amplitude, noise)[0]
            if (ratio := _disagreement(problem, components[0], rival)) > 1:
                finding = (
                    f"One draw of {count:,} frequencies is off by about {ratio:.2g} times its "
                    "error bars, which leave that error out."
                )
                warn_of_too_few(problem, finding, " or ", Argument("n_draws"))
    return FeatureFit(kernel, noise, frequencies, components, likelihoods)


def _fitted_settings(
    problem: Problem, features: Features, n_draws: int
) -> tuple[Kernel, float | Array, float]:
    """An exact GP's on a subset if those suit the features, and else the features' own.

    The last number is the noise, as a multiple of that exact GP's.
    """
    X, y, rng = problem.X, problem.y, np.random.default_rng(0)
    rows = np.sort(rng.choice(len(X), min(len(X), SUBSET_ROWS), replace=False))
    distinct = rows[without_repeats(X[rows], y[rows])]
    subset = problem.on(distinct).search()
    exact = best_optimum(subset)

    search = dataclasses.replace(subset, data=problem.data)
    if isinstance(problem.noise, np.ndarray):
        search = dataclasses.replace(search, row_noise=problem.noise)
    counted = search.on(without_repeats(X, y)) if len(distinct) < len(rows) else search
    own = feature_search(counted, exact.position, features, n_draws)
    sizes = stage_sizes(len(own.data.X), 20 * features.count)
    optimum = climb_in_stages(own, own.starts, lambda stage, *_: stage, sizes)[1]
    # Each free hyperparameter gains about half a unit by fitting the luck of the frequencies.
    if optimum.value <= own.value(own.starts[0]) + np.sum(own.high > own.low):
        warn_if_unsettled(subset, exact)
        return *search.settings(exact.position), 1.0
    warn_if_unsettled(own, optimum)
    excess = np.exp(optimum.position[-1] - exact.position[-1]) if own.row_noise is None else 1.0
    return *search.settings(without_factor(search, optimum.position)), float(excess)


def _disagreement(problem: Problem, own: Component, rival: Component) -> float:
    """Both stand for one GP, so each is off by about their distance over √2. This is in stds."""
    rows, rng = sample_of(problem.X, 512), np.random.default_rng(0)
    # What one input does when it alone leaves the training mean is much like its attribution.
    origin, moved = problem.trend.origin, np.arange(len(rows)) % rows.shape[1]
    probes = origin + rng.random((len(rows), 1)) * (rows - origin)
    is_moved = moved[:, None] == np.arange(rows.shape[1])
    ends = np.where(is_moved, rows, probes), np.where(is_moved, origin, probes)
    gaps, variances = np.zeros((2, len(rows)))
    for sign, draw in (1, own), (-1, rival):
        assert draw.factor is not None
        change = draw.basis(ends[0]) - draw.basis(ends[1])
        gaps += sign * (draw.predict(ends[0]) - draw.predict(ends[1]))
        variances += np.sum((change @ draw.factor.matrix.T) ** 2, axis=1)
    return float(np.sqrt(np.mean(gaps**2 / np.maximum(variances, 1e-300))))
