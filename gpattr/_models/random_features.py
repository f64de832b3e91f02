"""A Gaussian process approximated by sines and cosines of random frequencies."""

import dataclasses
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError
from scipy.special import logsumexp

from gpattr._models.estimator import Estimator
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.feature_likelihood import Features, feature_search, without_factor
from gpattr._models.fitting.hyperparameters import best_optimum, warn_if_unsettled
from gpattr._models.fitting.stages import climb_in_stages, stage_sizes
from gpattr._models.problem import Problem
from gpattr._posterior import Component, Factor, FourierBasis, Noise
from gpattr._posterior.doubts import sample_of
from gpattr._support.checks import checked_seed, positive_int
from gpattr._support.errors import Argument, CalibrationWarning, ConvergenceWarning, Message, warn
from gpattr._support.linalg import invert_lower
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.types import Array, Indices, Seed
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import draw_frequencies

#: The search starts from an exact GP on at most this many rows.
SUBSET_ROWS = 1000
#: It climbs the likelihood of at most this many of the draws.
_CLIMBED_DRAWS = 4
#: With this many times an exact GP's noise, the features miss as much as the noise amounts to.
_MOST_EXCESS = 2.0
_OR_SPARSE = ", or use ", Argument("SparseGP"), "."
#: For the progress bar: the passes over its rows that a stage usually takes.
_PASSES = 16


class RandomFeatureGP(Estimator):
    """GP regression on random Fourier features, in time linear in the rows and in flat memory.

    Parameters
    ----------
    kernel : Kernel, optional
        A stationary kernel: `SquaredExponential`, `Matern`, `RationalQuadratic`, `Periodic`, or
        their sums and products. The default is that of `GaussianProcess`.
    n_frequencies : int
        M. Each frequency gives a sine and a cosine.
    n_draws : int
        Independent sets of frequencies. More than one gives their equal-weight mixture.
    noise_variance, mean
        As in `GaussianProcess`. The noise must be positive.
    optimize : bool
        Whether to fit the kernel and the noise, by the likelihood of the features on all rows.
    random_state : int, Generator or RandomState, optional
        Seeds the frequencies.

    Attributes
    ----------
    kernel_ : Kernel
    noise_variance_ : float or (N,) array
    frequencies_ : (n_draws, M, D) array
    log_marginal_likelihood_ : float
        Of all rows under the random features; the likelihood is averaged over the draws.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        n_frequencies: int = 100,
        n_draws: int = 1,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
        random_state: Seed = None,
    ) -> None:
        super().__init__(None)
        self.kernel = kernel
        self.n_frequencies = n_frequencies
        self.n_draws = n_draws
        self.noise_variance = noise_variance
        self.mean = mean
        self.optimize = optimize
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, progress: bool | None = None) -> "RandomFeatureGP":
        """Fit to the rows of X (N, D), an array or a table, and the targets y (N,).

        By default a progress bar appears after two seconds, in a terminal or a notebook.
        """
        count = positive_int(self.n_frequencies, "n_frequencies")
        n_draws = positive_int(self.n_draws, "n_draws")
        rng = checked_seed(self.random_state)
        problem = Problem.of(self, X, y, allow_zero_noise=False)
        n, width = problem.X.shape
        require_memory(
            (n_draws + 4) * 2 * count * (2 * count + width),
            f"A model of {n_draws:,} draws of {count:,} frequencies",
            Message("Lower ", Argument("n_frequencies"), " or ", Argument("n_draws"), "."),
        )
        # A kernel without a spectrum is refused here, before the time is spent to fit it.
        draw_frequencies(problem.kernel, 1, width, np.random.default_rng(0))
        n_climbed = min(n_draws, _CLIMBED_DRAWS) * problem.optimize
        total = n * (max(n_draws, 2) + _PASSES * n_climbed)
        with Chunks(2 * count, Progress(progress, total, "rows")) as chunks:
            features = Features(count, problem.trend.origin, rng, chunks)
            kernel, noise, excess = (
                _fitted_settings(problem, features, n_climbed)
                if problem.optimize
                else (*problem.unfitted_settings(), 1.0)
            )
            frequencies = np.stack(
                [draw_frequencies(kernel, count, width, rng) for _ in range(n_draws)]
            )
            frequencies.flags.writeable = False
            components, likelihoods = zip(
                *(_condition(problem, features, V, kernel, noise) for V in frequencies), strict=True
            )
            if excess > _MOST_EXCESS:
                finding = (
                    f"With {count:,} frequencies the noise is {excess:.3g} times an exact GP's, so "
                    "they miss a part of the function, and error bars leave that out."
                )
                warn(
                    Message(finding, " Raise ", Argument("n_frequencies"), *_OR_SPARSE),
                    ConvergenceWarning,
                )
            elif n_draws == 1:
                other = features.frequencies(kernel, 2)[1]
                rival = _condition(problem, features, other, kernel, noise)[0]
                _warn_if_draws_disagree(problem, components[0], rival)
        log_likelihood = logsumexp(likelihoods) - np.log(n_draws)
        attributes = problem.attributes(kernel, noise, log_likelihood, *components)
        vars(self).update(attributes, frequencies_=frequencies)
        return self


def _fitted_settings(
    problem: Problem, features: Features, n_draws: int
) -> tuple[Kernel, float | Array, float]:
    """An exact GP's on a subset if those suit the features, and else the features' own.

    The last number is the noise, as a multiple of that exact GP's.
    """
    X, y, rng = problem.X, problem.y, np.random.default_rng(0)
    rows = np.sort(rng.choice(len(X), min(len(X), SUBSET_ROWS), replace=False))
    distinct = rows[_without_repeats(X[rows], y[rows])]
    subset = problem.on(distinct).search()
    exact = best_optimum(subset)

    search = dataclasses.replace(subset, data=problem.data)
    if isinstance(problem.noise, np.ndarray):
        search = dataclasses.replace(search, row_noise=problem.noise)
    counted = search.on(_without_repeats(X, y)) if len(distinct) < len(rows) else search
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


def _without_repeats(X: Array, y: Array) -> Indices:
    """Repeats that all agree in y would drive the noise to zero. Others are true replicates."""
    _, first, owner = np.unique(X, axis=0, return_index=True, return_inverse=True)
    return np.sort(first) if np.array_equal(y[first][owner.ravel()], y) else np.arange(len(X))


def _condition(
    problem: Problem, features: Features, V: Array, kernel: Kernel, noise: float | Array
) -> tuple[Component, float]:
    """The posterior for one set of frequencies, and its log likelihood."""
    try:
        model = features.condition(V, kernel, noise, problem.data)
    except LinAlgError:
        raise ValueError(
            "The random features' Gram matrix cannot be factored, because the noise is tiny "
            "beside the kernel's variance. Raise noise_variance, or rescale X and y."
        ) from None
    amplitude = features.amplitude(kernel)
    component = Component(
        FourierBasis(V, features.origin),
        amplitude * model.weights,
        Factor(amplitude * invert_lower(model.L), np.ones(2 * len(V)), triangular=True),
        mean=problem.trend.fitted(model.coefficients),
        observation_noise=Noise.of(noise),
    )
    return component, model.log_likelihood


def _disagreement(problem: Problem, own: Component, rival: Component) -> float:
    """Both stand for one GP, so each is off by about their distance over √2. This is in stds."""
    rows, rng = sample_of(problem.X, 512), np.random.default_rng(0)
    # What one input does when it alone leaves the default baseline is much like its attribution.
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


def _warn_if_draws_disagree(problem: Problem, own: Component, rival: Component) -> None:
    ratio = _disagreement(problem, own, rival)
    if ratio > 1:
        finding = (
            f"One draw of {own.basis.size // 2:,} frequencies is off by about {ratio:.2g} times "
            "its error bars, which leave that error out. Raise "
        )
        remedy = Argument("n_frequencies"), " or ", Argument("n_draws")
        # Without a fit nothing has failed to converge.
        category = ConvergenceWarning if problem.optimize else CalibrationWarning
        warn(Message(finding, *remedy, *_OR_SPARSE), category)
