"""A Gaussian process conditioned through inducing points."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError

from gpattr._backends.native.gram import RadialSum
from gpattr._models.arguments import verify_derivatives
from gpattr._models.default.choice import choose
from gpattr._models.default.trial import likelihood_of_noise
from gpattr._models.exact import automatic_draws, exact_size, fit_by_default, fit_once
from gpattr._models.fitting.censoring import Patience, propagate
from gpattr._models.fitting.chunks import Chunks
from gpattr._models.fitting.data import Data
from gpattr._models.fitting.hyperparameters import best_optimum, subset_optima, warn_if_unconverged
from gpattr._models.fitting.pivots import draw_pivots
from gpattr._models.fitting.search import Search
from gpattr._models.fitting.selection import choose_inducing_points
from gpattr._models.fitting.sparse_bound import SparseBound, missed_variances
from gpattr._models.fitting.stages import Stage, climb_in_stages, stage_sizes
from gpattr._models.kernel_estimator import KernelEstimator
from gpattr._models.problem import Problem
from gpattr._posterior import Component, KernelBasis, Noise, Observation, Posterior
from gpattr._support.checks import positive_int
from gpattr._support.errors import Argument, Message
from gpattr._support.memory import require_memory
from gpattr._support.progress import Progress
from gpattr._support.types import Array, Seed
from gpattr.kernels import Kernel

#: The inducing points of the first stage, which takes most of the steps.
_COARSE_COUNT = 250
#: The bound divides by the noise, so a row without any gets this share of the variance of y.
_LEAST_NOISE = 1e-8
#: With a trace below this the model is the exact GP, so it takes no more inducing points.
_NEGLIGIBLE_TRACE = 1e-3
#: Another random choice of inducing points would move the bound by this share of its trace.
_TRACE_ERROR = 0.01
#: For the progress bar: the passes over its rows that a stage usually takes.
_PASSES = 12
#: The default fit takes its hyperparameters from an exact GP on this many rows.
_SEARCHED_ROWS = 2000
#: A bound this far above the log likelihood of pure noise shows a signal.
_LEAST_GAIN = 2.0
#: For the sites of censored rows. Each round is two passes over the rows.
_PATIENCE = Patience(0.02, 12)


class SparseGP(KernelEstimator):
    """GP regression for large tables, in time that is linear in the rows.

    It conditions on all rows through some of them, the inducing points. Error bars keep the full
    prior kernel, so they include what those points miss. Without a kernel it makes the default fit
    of `GaussianProcess`. With one, it maximises Titsias's variational bound.

    Parameters
    ----------
    kernel, noise_variance, mean, optimize, target_range
        As in `GaussianProcess`.
    n_inducing : int
        M, the most rows to use as inducing points. Fitting N rows takes N·M² time. With M of N
        or more, the model is the exact GP.
    random_state : int, Generator or RandomState, optional
        Seeds the choice of those rows, or any draws of the exact GP.

    Attributes
    ----------
    kernel_ : Kernel
        The fitted kernel, in the units of X and y.
    noise_variance_ : float or (N,) array
        As it was fitted or given.
    inducing_points_ : (M, D) array
        Fewer than `n_inducing` if more would add nothing.
    log_marginal_likelihood_ : float
        Titsias's lower bound on the log marginal likelihood.
    copied_rows_, discounted_rows_ : arrays of positions
        After the default fit only, as in `GaussianProcess`.
    """

    # Pickles from earlier releases lack this argument.
    target_range: Any = None

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        n_inducing: int = 1000,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
        target_range: Any = None,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.n_inducing = n_inducing
        self.noise_variance = noise_variance
        self.mean = mean
        self.optimize = optimize
        self.target_range = target_range
        self.random_state = random_state

    def _fit(
        self, problem: Problem, rng: np.random.Generator, progress: bool | None
    ) -> dict[str, Any]:
        count = positive_int(self.n_inducing, "n_inducing")
        n = len(problem.X)
        remedy = Message("Lower ", Argument("n_inducing"), ".")
        size = exact_size(problem) if count >= n else 24 * count**2
        require_memory(size, f"A model of {min(count, n):,} inducing points", remedy)
        problem = problem.with_default_fit()
        if not problem.takes_default_fit:
            attributes = fit_given_kernel(problem, count, rng, progress)
        elif len((problem := problem.without_copies()).X) <= count:
            attributes = fit_by_default(problem, automatic_draws(problem), rng, progress)
        else:
            attributes = fit_sparsely_by_default(problem, count, rng, progress)
        return attributes | {"inducing_points_": _centres_of(attributes["_posterior"])}


def _centres_of(posterior: Posterior) -> Array:
    """In the user's units."""
    centres, encoding = posterior.components[0].basis.centres.copy(), posterior.encoding
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        centres[:, span] = feature.all_warps[0].inverse(centres[:, span])
    return centres


def fit_sparsely_by_default(
    given: Problem, count: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    """The bound would favour too smooth a kernel, so the hyperparameters are an exact GP's."""
    choice = choose(_with_some_noise(given, count), _SEARCHED_ROWS, 1, rng, progress)
    problem, (kernel, noise) = choice.problem, choice.mode
    with _in_chunks(count, Progress(progress, 3 * len(problem.X), "rows")) as chunks:
        component, value = _condition(problem, kernel, noise, count, rng, chunks)
        # A signal that is too weak for the searched rows may show in all of them.
        is_flat = choice.is_noise and value < likelihood_of_noise(problem.data)[0] + _LEAST_GAIN
        if is_flat:
            component = _condition(problem.flattened(), kernel, noise, count, rng, chunks)[0]
    if isinstance(given.noise, np.ndarray):
        noise = given.noise  # The model reports the user's zeros.
    return problem.attributes(kernel, noise, value, component, found_nothing=is_flat)


def fit_given_kernel(
    problem: Problem, count: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    """The bound takes neither censored rows nor extra noise, so an exact GP searches for those."""
    if count >= len(problem.X) or (problem.data.sites is None and problem.extra_noise is None):
        return fit_by_likelihood(problem, count, rng, progress)
    kernel, noise = problem.unfitted_settings()
    if problem.optimize:
        rows = np.sort(np.random.default_rng(0).permutation(len(problem.X))[:_SEARCHED_ROWS])
        search = problem.search()
        optimum = best_optimum(search.take(rows))
        kernel, noise = search.settings(optimum.position)
    with _in_chunks(count, Progress(progress, None, "rows")) as chunks:
        component, value = _condition(problem, kernel, noise, count, rng, chunks)
    return problem.attributes(kernel, noise, value, component)


def fit_by_likelihood(
    given: Problem, count: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Any]:
    """The fitted attributes at the peak of the bound, or of the exact likelihood on few rows."""
    if count >= len(given.X):
        return fit_once(given)
    problem = _with_some_noise(given, count)
    data = problem.data
    sizes = stage_sizes(len(data.X), 5 * count)
    # Like the exact GP's, the search is the same for every seed.
    search_rng = np.random.default_rng(0)

    def approximate(search: Search, position: Array, stage: Stage) -> Search:
        settings = search.settings(position)
        if stage == "last":
            Z, trace = choose_inducing_points(*settings, search.data, count, search_rng, chunks)
        else:
            size = min(count, _COARSE_COUNT) if stage == "coarse" else count
            Z, trace = draw_pivots(*settings, search.data.X, size, search_rng, chunks)
        bound = partial(SparseBound, Z, chunks)
        return dataclasses.replace(search, likelihood=bound, likelihood_error=_TRACE_ERROR * trace)

    total = _PASSES * sum(sizes) if problem.optimize else len(data.X)
    with _in_chunks(count, Progress(progress, total, "rows")) as chunks:
        if problem.optimize:
            search = problem.search()
            starts = [search.starts[0], *subset_optima(search)]
            search, optimum = climb_in_stages(search, starts, approximate, sizes)
            warn_if_unconverged(search, optimum)
            kernel, noise = search.settings(optimum.position)
            verify_derivatives(kernel, data.X)
        else:
            kernel, noise = problem.unfitted_settings()
        component, value = _condition(problem, kernel, noise, count, rng, chunks)
    if problem is not given and given.noise is not None:
        noise = given.noise  # The model reports the user's zeros.
    return problem.attributes(kernel, noise, value, component.observed(noise=Noise.of(noise)))


@contextmanager
def _in_chunks(count: int, progress: Progress) -> Iterator[Chunks]:
    try:
        with Chunks(count, progress) as chunks:
            yield chunks
    except LinAlgError as error:
        raise ValueError(
            f"The inducing points' Gram matrix cannot be factored: it is {error}. Raise "
            "noise_variance, or check that the kernel is positive definite and suits X's scale."
        ) from None


def _condition(
    problem: Problem,
    kernel: Kernel,
    noise: float | Array,
    count: int,
    rng: np.random.Generator,
    chunks: Chunks,
) -> tuple[Component, float]:
    """Choose the inducing points, and condition through them. Returns the bound too."""
    data = problem.data
    own = noise if data.noise_factors is data.extra_noise is None else data.total_noise(noise)
    data = data._replace(noise_factors=None, extra_noise=None)
    quick = RadialSum.of(kernel, data.X.shape[1]) or kernel

    def with_missed(Z: Array, usual: float) -> float | Array:
        """A few rows that are missed by far more would otherwise bend the fit to all the others."""
        if not (problem.takes_default_fit or data.sites is not None):
            return own
        return own + np.maximum(usual, missed_variances(quick, data.X, Z, chunks))

    def bound_through(Z: Array, noises: float | Array) -> tuple[SparseBound, Data, float]:
        def condition(rows: Data) -> tuple[SparseBound, Array, Array]:
            bound = SparseBound(Z, chunks, quick, rows.total_noise(noises), rows)
            return bound, *bound.held_out(rows, chunks)

        if data.sites is None:
            return SparseBound(Z, chunks, quick, noises, data), data, 0.0
        return propagate(data, data.row_noise(noises), condition, _PATIENCE)

    usual, gaussian, noises = 0.0, data, own
    if problem.takes_default_fit:
        # These hyperparameters are an exact GP's. What the points miss of it acts as more noise.
        usual = max(draw_pivots(quick, 1.0, data.X, count, rng, chunks)[1] / len(data.X), 0)
    if data.sites is not None:
        # A few points give sites that are good enough to choose the others by.
        few = draw_pivots(quick, own, data.X, min(count, _COARSE_COUNT), rng, chunks)[0]
        gaussian = bound_through(few, with_missed(few, usual))[1]
        noises = gaussian.total_noise(own)
    Z, _ = choose_inducing_points(
        quick, noises + usual, gaussian, count, rng, chunks, _NEGLIGIBLE_TRACE
    )
    bound, _, rest = bound_through(Z, with_missed(Z, usual))
    component = Component(
        KernelBasis(kernel, Z),
        bound.weights,
        bound.factor(),
        has_prior=True,
        mean=problem.trend.fitted(bound.model.coefficients),
        observation=Observation(problem.new_noise(noise)),
    )
    return component, bound.value + rest


def _with_some_noise(problem: Problem, count: int) -> Problem:
    """Give a tiny noise to rows whose noise is fixed at zero.

    They are then almost sure to become inducing points, and are fitted to about four digits.
    """
    noise = problem.noise
    is_fixed = isinstance(noise, np.ndarray) or (noise is not None and not problem.optimize)
    if not is_fixed or np.all(noise):
        return problem
    is_exact = np.broadcast_to(noise == 0, len(problem.X))
    if is_exact.sum() > count:
        finding = f"noise_variance is 0 for {is_exact.sum():,} rows, and each of those must be one"
        remedy = f" of the {count:,} inducing points. Give them some noise, or raise "
        raise ValueError(Message(finding, remedy, Argument("n_inducing"), "."))
    least = _LEAST_NOISE * (problem.y.var() or 1.0)
    return dataclasses.replace(problem, noise=np.where(is_exact, least, noise))  # type: ignore[arg-type]
