"""A Gaussian process approximated by sines and cosines of random frequencies."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._models.gap_noise import rows_for_the_noise, with_noise
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._models.plain_features import fit_plain
from gpattr._models.problem import Problem
from gpattr._models.weighted_features import fit_weighted
from gpattr._support.checks import positive_int
from gpattr._support.types import Seed
from gpattr.kernels import Kernel

#: The default number of draws. A new draw falls outside the range of 16 others 2 times in 17.
_DRAWS = 16
#: The frequencies of the paper's model, and those that the default tries in turn.
_PLAIN_COUNT, _COUNTS = 100, (200, 400, 800)


class RandomFeatureGP(KernelEstimator):
    """GP regression on random Fourier features, in time that is linear in the rows.

    Its memory does not grow with the rows, and it keeps none of them.

    Parameters
    ----------
    kernel : Kernel, optional
        A built-in stationary kernel, such as `Matern()`, or a sum or product of them. The default
        is that of `GaussianProcess`.
    n_frequencies : int, optional
        M. Each frequency gives a sine and a cosine. The default is the first of 200, 400 and 800
        at which the model follows a fitted GP, and its error bars cover that GP.
    n_draws : int, optional
        Independent sets of frequencies, which form an equal-weight mixture. The default is 16.
    noise_variance, mean
        As in `GaussianProcess`. The noise must be positive.
    optimize : bool
        Whether to fit the kernel and the noise.
    random_state : int, Generator or RandomState, optional
        Seeds the frequencies.

    Attributes
    ----------
    kernel_ : Kernel
        The fitted kernel, in the units of X and y.
    noise_variance_ : float or (N,) array
        As it was fitted or given.
    frequencies_ : (n_draws, M, D) array
        Those of each draw.
    log_marginal_likelihood_ : float
        Of all rows under the random features; the likelihood is averaged over the draws.

    Notes
    -----
    By default the frequencies are importance-sampled, and the hyperparameters are a GP's. Give both
    counts for the paper's model, whose frequencies are drawn plainly and whose hyperparameters
    suit them. ``n_draws=1`` alone is that model too, with 100 frequencies.
    """

    _ALLOWS_ZERO_NOISE = False

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        n_frequencies: int | None = None,
        n_draws: int | None = None,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.n_frequencies = n_frequencies
        self.n_draws = n_draws
        self.noise_variance = noise_variance
        self.mean = mean
        self.optimize = optimize
        self.random_state = random_state

    def _fit(
        self, problem: Problem, rng: np.random.Generator, progress: bool | None
    ) -> dict[str, Any]:
        count, n_draws = self.n_frequencies, self.n_draws
        count = None if count is None else positive_int(count, "n_frequencies")
        n_draws = None if n_draws is None else positive_int(n_draws, "n_draws")
        # A kernel without a spectrum is refused here, before the time is spent to fit it.
        problem.kernel._frequencies(1, problem.X.shape[1], np.random.default_rng(0))
        if problem.extra_noise is not None:
            return self._fit_with_gaps(problem, rng, progress)
        if n_draws == 1 or (count and n_draws):
            fit = fit_plain(problem, count or _PLAIN_COUNT, n_draws, rng, progress)
        else:
            counts = (count,) if count else _COUNTS
            fit = fit_weighted(problem, counts, n_draws or _DRAWS, rng, progress)
        attributes = problem.attributes(fit.kernel, fit.noise, fit.log_likelihood, *fit.components)
        return attributes | {"frequencies_": fit.frequencies}

    def _fit_with_gaps(
        self, problem: Problem, rng: np.random.Generator, progress: bool | None
    ) -> dict[str, Any]:
        """These likelihoods cannot fit a noise beside a known one, so they are given the sum."""
        plain, noise = replace(problem, extra_noise=None), problem.noise
        if problem.target.is_pilot:
            return self._fit(plain, rng, progress)
        if not isinstance(noise, np.ndarray):
            least = plain.take(rows_for_the_noise(problem.data.total_noise(0.0)))
            noise = self._fit(least, rng, progress)["noise_variance_"]
        fitted = self._fit(replace(plain, noise=problem.data.total_noise(noise)), rng, progress)
        return with_noise(fitted, noise)
