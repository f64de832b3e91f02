"""Exact Gaussian process regression."""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError

from gpattr._models.arguments import reusable_kernel, verify_derivatives
from gpattr._models.fitting.draws import draw_hyperparameters
from gpattr._models.fitting.hyperparameters import best_optimum, warn_if_unconverged
from gpattr._models.fitting.likelihood import blas_threads_for, solve
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._models.problem import Problem
from gpattr._posterior import Component, Factor, KernelBasis, Noise, Observation
from gpattr._support.checks import positive_int
from gpattr._support.errors import Argument, Message
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Seed
from gpattr.kernels import Kernel


class GaussianProcess(KernelEstimator):
    """Exact GP regression. Fitting N rows takes N³ time and N² memory.

    Parameters
    ----------
    kernel : Kernel, optional
        The default is a squared exponential with a length scale for each feature, scaled from
        the data.
    noise_variance : float or (N,) array, optional
        One number is a start for the fit. One for each row is known, and stays fixed.
    mean : {"constant", "zero", "linear"} or (function, gradient)
        The prior mean. A constant or linear one is estimated by generalised least squares,
        whatever `optimize` is. A function maps (P, D) rows to (P,), and its gradient to (P, D).
    optimize : bool
        Whether to maximise the marginal likelihood. If False, `kernel` and `noise_variance` are
        used as they are, and one that is missing is scaled from the data.
    n_draws : int
        Above 1, the model is a mixture over this many posterior draws of the hyperparameters,
        and its error bars include their uncertainty. Use 16 on a table of a few hundred rows.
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
        With draws only: 1 if the sampler's chains agree, and above 1.2 if they mixed poorly.
    """

    # Pickles from the first release lack this argument.
    n_draws: int = 1

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
        n_draws: int = 1,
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
        n_draws = positive_int(self.n_draws, "n_draws")
        n = len(problem.X)
        why = ", whose size does not grow with the rows, or fit a sample of them."
        remedy = Message("Use ", Argument("SparseGP"), why)
        require_memory(n * (n + n // 8), f"An exact GP on {n:,} rows", remedy)
        if n_draws == 1:
            return fit_exactly(problem)
        return _fit_with_draws(problem, n_draws, rng, progress)


def fit_exactly(problem: Problem) -> dict[str, Any]:
    """The fitted attributes, for one set of hyperparameters."""
    with blas_threads_for(len(problem.X)):
        if problem.optimize:
            search = problem.search()
            optimum = best_optimum(search)
            warn_if_unconverged(search, optimum)
            kernel, noise = search.settings(optimum.position)
        else:
            kernel, noise = problem.unfitted_settings()
        component, log_likelihood = _condition(problem, kernel, noise)
        return problem.attributes(kernel, noise, log_likelihood, component)


def _fit_with_draws(
    problem: Problem, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    if not problem.optimize:
        raise ValueError("n_draws draws hyperparameters, and optimize=False fixes them. Drop one.")
    n = len(problem.X)
    remedy = Message("Lower ", Argument("n_draws"), ".")
    require_memory((n_draws + 2) * n * n, f"{n_draws:,} draws on {n:,} rows", remedy)
    with blas_threads_for(n):
        search = problem.search()
        draws = draw_hyperparameters(search, n_draws, rng, progress)
        drawn = [search.settings(position) for position in draws.positions]
        components = [_condition(problem, kernel, noise)[0] for kernel, noise in drawn]
        attributes = problem.attributes(
            *search.settings(draws.mode), search.value(draws.mode), *components, has_draws=True
        )
    noises = np.exp(draws.positions[:, -1]) if search.row_noise is None else None
    return attributes | {
        "kernel_draws_": [reusable_kernel(kernel, problem.encoding) for kernel, _ in drawn],
        "noise_variance_draws_": noises,
        "r_hat_": draws.r_hat,
    }


def _condition(problem: Problem, kernel: Kernel, noise: float | Array) -> tuple[Component, float]:
    # A user's derivative can be right at its starting parameters, such as 1, and wrong at others.
    verify_derivatives(kernel, problem.X)
    try:
        solution = solve(kernel, noise, problem.data)
    except LinAlgError as error:
        raise ValueError(
            f"The Gram matrix cannot be factored: it is {error}. Raise noise_variance "
            "(try 1e-8 times the kernel's variance), drop duplicate rows, or check that "
            "the kernel is positive definite and suits the scale of X."
        ) from None
    component = Component(
        KernelBasis(kernel, problem.X.copy()),
        solution.alpha,
        Factor.of_exact_gp(solution.L),
        has_prior=True,
        mean=problem.trend.fitted(solution.coefficients),
        observation=Observation(Noise.of(noise), row_noise=np.full(len(problem.X), noise)),
    )
    return component, solution.log_likelihood
