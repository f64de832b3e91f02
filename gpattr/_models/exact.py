"""Fitting an exact GP: once by likelihood, with draws for a given kernel, or by default."""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError

from gpattr._models.arguments import reusable_kernel, verify_derivatives
from gpattr._models.default.choice import choose
from gpattr._models.default.table import Settings
from gpattr._models.fitting.draws import draw_hyperparameters
from gpattr._models.fitting.hyperparameters import best_optimum, warn_if_unconverged
from gpattr._models.fitting.likelihood import blas_threads_for, solve
from gpattr._models.problem import Problem
from gpattr._posterior import Component, Factor, KernelBasis, Observation
from gpattr._posterior.diagnostics import MOST_ROWS_FOR_DRAWS
from gpattr._support.checks import positive_int
from gpattr._support.errors import Argument, Message
from gpattr._support.memory import require_memory
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: Up to each number of rows, this many draws. With more rows, the hyperparameters are surer.
_DEFAULT_DRAWS = {150: 16, 500: 8, MOST_ROWS_FOR_DRAWS: 4}
#: The chains for a given kernel run until they agree, which on more rows would take minutes.
_GIVEN_KERNEL_DRAWS = {150: 16, 400: 8}


def automatic_draws(problem: Problem) -> int:
    taper = _GIVEN_KERNEL_DRAWS if problem.is_kernel_given else _DEFAULT_DRAWS
    counts = [count for most, count in taper.items() if len(problem.X) <= most]
    return counts[0] if counts and problem.optimize and not problem.target.is_pilot else 1


def exact_size(problem: Problem) -> int:
    """The numbers that an exact fit holds at once."""
    n = len(problem.X)
    return n * (n + n // 8) * (3 if problem.sides is not None and problem.sides.any() else 1)


def fit_exactly(
    problem: Problem, given: Any, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    """`given` is the argument `n_draws`."""
    is_automatic = isinstance(given, str) and given == "auto"
    n_draws = 0 if is_automatic else positive_int(given, 'n_draws, unless it is "auto",')
    if n_draws > 1 and not problem.optimize:
        raise ValueError("n_draws draws hyperparameters, and optimize=False fixes them. Drop one.")
    n, why = (
        len(problem.X),
        ", whose size does not grow with the rows, or fit a sample of them.",
    )
    remedy = Message("Use ", Argument("SparseGP"), why)
    require_memory(exact_size(problem), f"An exact GP on {n:,} rows", remedy)
    problem = problem.with_default_fit()
    if is_automatic or problem.takes_default_fit:
        problem = problem.without_copies()
    n_draws = 1 if problem.target.is_pilot else n_draws or automatic_draws(problem)
    if n_draws > 1:
        remedy = Message("Lower ", Argument("n_draws"), ".")
        require_memory((n_draws + 2) * n * n, f"{n_draws:,} draws on {n:,} rows", remedy)
    if problem.takes_default_fit:
        return fit_by_default(problem, n_draws, rng, progress)
    return fit_once(problem) if n_draws == 1 else fit_with_draws(problem, n_draws, rng, progress)


def fit_once(problem: Problem) -> dict[str, Any]:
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


def fit_with_draws(
    problem: Problem, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    with blas_threads_for(len(problem.X)):
        search = problem.search()
        draws = draw_hyperparameters(search, n_draws, rng, progress)
    drawn = list(map(search.settings, draws.positions))
    return _mixture(problem, search.settings(draws.mode), drawn, draws.r_hat)


def fit_by_default(
    problem: Problem, n_draws: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    choice = choose(problem, len(problem.X), n_draws, rng, progress)
    return _mixture(choice.problem, choice.mode, choice.draws, choice.r_hat, choice.is_noise)


def _mixture(
    problem: Problem, mode: Settings, draws: list[Settings], r_hat: float, is_flat: bool = False
) -> dict[str, Any]:
    """Without draws, the mode is the one component."""
    with blas_threads_for(len(problem.X)):
        component, log_likelihood = _condition(problem, *mode)
        components = [component]
        if draws or is_flat:
            conditioned = problem.flattened() if is_flat else problem
            components = [_condition(conditioned, *settings)[0] for settings in draws or [mode]]
    attributes = problem.attributes(
        *mode, log_likelihood, *components, has_draws=bool(draws), found_nothing=is_flat
    )
    if not draws:
        return attributes
    is_known = isinstance(problem.noise, np.ndarray)
    return attributes | {
        "kernel_draws_": [reusable_kernel(kernel, problem.encoding) for kernel, _ in draws],
        "noise_variance_draws_": None if is_known else np.array([noise for _, noise in draws]),
        "r_hat_": r_hat,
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
        observation=Observation(
            problem.new_noise(noise), row_noise=solution.gaussian.total_noise(noise)
        ),
    )
    return component, solution.log_likelihood
