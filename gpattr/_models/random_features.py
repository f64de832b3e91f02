"""A Gaussian process approximated by sines and cosines of random frequencies."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from gpattr._models.estimator import Estimator
from gpattr._models.plain_features import fit_plain
from gpattr._models.problem import Problem
from gpattr._models.weighted_features import fit_weighted
from gpattr._support.checks import checked_seed, positive_int
from gpattr._support.types import Seed
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import draw_frequencies

#: A new draw falls outside the range of 16 others twice in 17 times, and of 8 twice in 9.
_DRAWS = 16
#: The frequencies of the paper's model, and those that the default tries in turn.
_PLAIN_COUNT, _COUNTS = 100, (200, 400, 800)


class RandomFeatureGP(Estimator):
    """GP regression on random Fourier features, in time linear in the rows and in flat memory.

    Parameters
    ----------
    kernel : Kernel, optional
        A stationary kernel: `SquaredExponential`, `Matern`, `RationalQuadratic`, `Periodic`, or
        their sums and products. The default is that of `GaussianProcess`.
    n_frequencies : int, optional
        M. Each frequency gives a sine and a cosine. The default is the first of 200, 400 and 800
        that follows the GP, and whose error bars hold it.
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
    noise_variance_ : float or (N,) array
    frequencies_ : (n_draws, M, D) array
    log_marginal_likelihood_ : float
        Of all rows under the random features; the likelihood is averaged over the draws.

    Notes
    -----
    By default the frequencies are importance-sampled, and the hyperparameters are a GP's. Give both
    counts for the paper's model, whose frequencies are drawn plainly and whose hyperparameters
    suit them. ``n_draws=1`` alone is that model too, with 100 frequencies.
    """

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
        count, n_draws = (
            None if value is None else positive_int(value, name)
            for name, value in (("n_frequencies", self.n_frequencies), ("n_draws", self.n_draws))
        )
        rng = checked_seed(self.random_state)
        problem = Problem.of(self, X, y, allow_zero_noise=False)
        # A kernel without a spectrum is refused here, before the time is spent to fit it.
        draw_frequencies(problem.kernel, 1, problem.X.shape[1], np.random.default_rng(0))
        if n_draws == 1 or (count and n_draws):
            fit = fit_plain(problem, count or _PLAIN_COUNT, n_draws, rng, progress)
        else:
            counts = (count,) if count else _COUNTS
            fit = fit_weighted(problem, counts, n_draws or _DRAWS, rng, progress)
        fit.frequencies.flags.writeable = False
        log_likelihood = logsumexp(fit.log_likelihoods) - np.log(len(fit.components))
        attributes = problem.attributes(fit.kernel, fit.noise, log_likelihood, *fit.components)
        vars(self).update(attributes, frequencies_=fit.frequencies)
        return self
