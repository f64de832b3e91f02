"""Exact Gaussian process regression."""

from typing import Any, Literal

import numpy as np

from gpattr._models.exact import fit_exactly
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._models.problem import Problem
from gpattr._support.types import Seed
from gpattr.kernels import Kernel


class GaussianProcess(KernelEstimator):
    """Exact GP regression. Fitting N rows takes N³ time and N² memory.

    Without a kernel it makes the default fit, which allows for kinks and steps, and discounts
    copied rows and gross errors. Print the fitted model to see what it chose.

    Parameters
    ----------
    kernel : Kernel, optional
        The default is a sum of a curve for each feature and of terms for all features together.
        With ``optimize=False`` it is one squared exponential, scaled from the data.
    noise_variance : float or (N,) array, optional
        One number is a start for the fit. One for each row is known, and stays fixed.
    mean : {"constant", "zero", "linear"} or (function, gradient)
        The prior mean. A constant or linear one is estimated by generalised least squares,
        whatever `optimize` is. A function maps (P, D) rows to (P,), and its gradient to (P, D).
    optimize : bool
        Whether to fit the hyperparameters. If False, `kernel` and `noise_variance` are
        used as they are, and one that is missing is scaled from the data.
    n_draws : int or "auto"
        Above 1, the model is a mixture over this many posterior draws of the hyperparameters,
        and its error bars include their uncertainty. "auto" takes 16 on a small table, and fewer
        as the rows grow. With a `kernel`, 1 gives one maximum-likelihood fit to all rows.
    target_range : (low, high), optional
        Predictions and explanations then stay between these bounds, and a y at one of them counts
        as "at least" or "at most" that. Either may be None. Several targets may have a list or a
        dict of ranges.
    random_state : int, Generator or RandomState, optional
        Seeds those draws.

    Attributes
    ----------
    kernel_ : Kernel
        The fitted kernel, in the units of X and y.
    noise_variance_ : float or (N,) array
        As it was fitted or given.
    log_marginal_likelihood_ : float
        With draws, these three are of the most probable hyperparameters.
    kernel_draws_, noise_variance_draws_ : list of Kernel, (n_draws,) array
        With draws only. Noise for each row is not drawn, and leaves None.
    r_hat_ : float
        With draws only: 1 if the sampler's chains agree, and above 1.2 if they mixed poorly. For
        the default kernel, whose terms can trade places, it is that of the noise.
    copied_rows_, discounted_rows_ : arrays of positions
        The rows that were left out as copies of others, and as gross errors. A model that was
        given both `kernel` and `n_draws` takes every row, and lacks these.
    gaps_ : (D,) array
        If X had gaps, how many each feature had.
    """

    # Pickles from the first release lack these arguments.
    n_draws: int | Literal["auto"] = 1
    target_range: Any = None

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
        n_draws: int | Literal["auto"] = "auto",
        target_range: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.noise_variance = noise_variance
        self.mean = mean
        self.optimize = optimize
        self.n_draws = n_draws
        self.target_range = target_range
        self.random_state = random_state

    def _fit(
        self, problem: Problem, rng: np.random.Generator, progress: bool | None
    ) -> dict[str, Any]:
        return fit_exactly(problem, self.n_draws, rng, progress)
