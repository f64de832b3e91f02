"""Exact Gaussian process regression."""

from typing import Any, Literal

import numpy as np

from gpattr._models.exact import automatic_draws, fit_by_default, fit_once, fit_with_draws
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._models.problem import Problem
from gpattr._support.checks import positive_int
from gpattr._support.errors import Argument, Message
from gpattr._support.memory import require_memory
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
    """

    # Pickles from the first release lack this argument.
    n_draws: int | Literal["auto"] = 1

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
        n_draws: int | Literal["auto"] = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.noise_variance = noise_variance
        self.mean = mean
        self.optimize = optimize
        self.n_draws = n_draws
        self.random_state = random_state

    def _fit(
        self, problem: Problem, rng: np.random.Generator, progress: bool | None
    ) -> dict[str, Any]:
        is_automatic = isinstance(self.n_draws, str) and self.n_draws == "auto"
        n_draws = 0 if is_automatic else positive_int(self.n_draws, 'n_draws, unless it is "auto",')
        if n_draws > 1 and not problem.optimize:
            raise ValueError(
                "n_draws draws hyperparameters, and optimize=False fixes them. Drop one."
            )
        n, why = (
            len(problem.X),
            ", whose size does not grow with the rows, or fit a sample of them.",
        )
        remedy = Message("Use ", Argument("SparseGP"), why)
        require_memory(n * (n + n // 8), f"An exact GP on {n:,} rows", remedy)
        problem = problem.with_default_fit()
        if is_automatic or problem.takes_default_fit:
            problem = problem.without_copies()
        n_draws = n_draws or automatic_draws(problem)
        if n_draws > 1:
            remedy = Message("Lower ", Argument("n_draws"), ".")
            require_memory((n_draws + 2) * n * n, f"{n_draws:,} draws on {n:,} rows", remedy)
        if problem.takes_default_fit:
            return fit_by_default(problem, n_draws, rng, progress)
        return (
            fit_once(problem) if n_draws == 1 else fit_with_draws(problem, n_draws, rng, progress)
        )
