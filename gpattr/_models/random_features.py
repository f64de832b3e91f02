"""A Gaussian process approximated by sines and cosines of random frequencies."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, solve_triangular
from scipy.special import logsumexp

from gpattr._models.arguments import (
    bound_kernel,
    checked_data,
    checked_flag,
    checked_noise,
    reusable_kernel,
)
from gpattr._models.estimator import Estimator
from gpattr._models.fitting.hyperparameters import choose_hyperparameters
from gpattr._models.fitting.likelihood import Data, blas_threads_for, least_squares, sound_cholesky
from gpattr._models.trend import Trend
from gpattr._posterior import Component, Factor, FourierBasis, Mixture, Posterior
from gpattr._support.checks import checked_seed, positive_int
from gpattr._support.errors import Argument, ConvergenceWarning, Message, warn
from gpattr._support.linalg import add_lower_gram, invert_lower
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array, Indices, Seed
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import draw_frequencies, peak_variance

#: Hyperparameters come from an exact GP on at most this many rows.
SUBSET_ROWS = 1000
#: Residuals with this many times the variance of the fitted noise earn a warning.
_POOR_FIT = 4.0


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
        Whether to fit the kernel and the noise. They are fitted by the marginal likelihood of an
        exact GP on a fixed random subset of at most 1,000 rows. The weights use every row.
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

    def fit(self, X: Any, y: Any) -> "RandomFeatureGP":
        """Fit to the rows of X (N, D), an array or a table, and the targets y (N,)."""
        count = positive_int(self.n_frequencies, "n_frequencies")
        n_draws = positive_int(self.n_draws, "n_draws")
        optimize = checked_flag(self.optimize, "optimize")
        rng = checked_seed(self.random_state)
        encoding, X, y = checked_data(X, y)
        n, width = X.shape
        require_memory(
            (n_draws + 1) * 2 * count * (2 * count + width),
            f"A model of {n_draws:,} draws of {count:,} frequencies",
            Message("Lower ", Argument("n_frequencies"), " or ", Argument("n_draws"), "."),
        )
        noise = checked_noise(self.noise_variance, n, allow_zero=False)
        kernel = bound_kernel(self.kernel, encoding, X)
        # A kernel without a spectrum is refused here, before the time is spent to fit it.
        draw_frequencies(kernel, 1, width, np.random.default_rng(0))
        with blas_threads_for(max(n, 2 * count)):
            trend = Trend.of(self.mean, X, y)
            rows = _subset(X, y)
            kernel, subset_noise = choose_hyperparameters(
                kernel,
                noise[rows] if isinstance(noise, np.ndarray) else noise,
                Data(X[rows], y[rows] - trend.known(X[rows]), trend.columns(X[rows])),
                kernel_given=self.kernel is not None,
                optimize=optimize,
            )
            noise = noise if isinstance(noise, np.ndarray) else subset_noise
            frequencies = np.stack(
                [draw_frequencies(kernel, count, width, rng) for _ in range(n_draws)]
            )
            frequencies.flags.writeable = False
            variance = peak_variance(kernel, width)
            draws = [
                _condition(FourierBasis(V, trend.origin), variance, noise, trend, X, y)
                for V in frequencies
            ]
        if optimize and isinstance(noise, float):
            _warn_if_poor(float(np.mean([draw.misfit for draw in draws])), count)
        mixture = Mixture.of(*(draw.component for draw in draws))
        log_likelihood = logsumexp([draw.log_likelihood for draw in draws]) - np.log(n_draws)
        # One step, so that an error or Ctrl-C leaves the earlier fit whole.
        vars(self).update(
            kernel_=reusable_kernel(kernel, encoding),
            noise_variance_=noise,
            frequencies_=frequencies,
            log_marginal_likelihood_=float(log_likelihood),
            _posterior=Posterior((mixture,), encoding, trend.origin),
        )
        return self


def _subset(X: Array, y: Array) -> Indices:
    """The rows on which hyperparameters are fitted."""
    size = min(len(X), SUBSET_ROWS)
    rows = np.sort(np.random.default_rng(0).choice(len(X), size, replace=False))
    _, first, owner = np.unique(X[rows], axis=0, return_index=True, return_inverse=True)
    # Repeats that all agree in y drive the noise to zero, which a few frequencies cannot match.
    repeats_agree = np.array_equal(y[rows][first][owner.ravel()], y[rows])
    return rows[np.sort(first)] if repeats_agree else rows


class _Draw(NamedTuple):
    component: Component
    log_likelihood: float
    #: rᵀG⁻¹r / N for the residual r from the prior mean: about 1 if the model suits the data.
    misfit: float


def _condition(
    basis: FourierBasis, variance: float, noise: float | Array, trend: Trend, X: Array, y: Array
) -> _Draw:
    """The posterior for one set of frequencies, whose weights have the prior N(0, variance/M)."""
    n, size = len(X), basis.size
    prior = variance / len(basis.frequencies)
    moments = _moments(basis, np.sqrt(prior), noise, trend, X, y)
    precision = np.ascontiguousarray(moments[:size, :size])
    precision.flat[:: size + 1] += 1
    try:
        L = sound_cholesky(precision)
    except LinAlgError:
        raise ValueError(
            "The random features' Gram matrix cannot be factored, because the noise is tiny "
            "beside the kernel's variance. Raise noise_variance, or rescale X and y."
        ) from None
    # By Woodbury's identity, S = [H t]ᵀ G⁻¹ [H t] for the mean's columns H and the target t.
    V = solve_triangular(L, moments[size:, :size].T, lower=True, check_finite=False)
    rest = moments[size:, size:]
    S = np.tril(rest) + np.tril(rest, -1).T - V.T @ V
    coefficients = least_squares(S[:-1, :-1], S[:-1, -1])
    to_residual = np.append(-coefficients, 1)
    weights = solve_triangular(L, V @ to_residual, lower=True, trans="T", check_finite=False)
    squares = to_residual @ S @ to_residual
    log_determinant = 2 * np.log(L.diagonal()).sum() + n * np.mean(np.log(noise))
    R = invert_lower(L)
    R *= np.sqrt(prior)
    component = Component(
        basis,
        np.sqrt(prior) * weights,
        Factor(R, np.ones(size), triangular=True),
        mean=trend.fitted(coefficients),
    )
    return _Draw(component, -(squares + log_determinant + n * np.log(2 * np.pi)) / 2, squares / n)


def _moments(
    basis: FourierBasis, amplitude: float, noise: float | Array, trend: Trend, X: Array, y: Array
) -> Array:
    """The lower triangle of ZᵀZ, where Z is [amplitude · Φ, H, target] over the noise's std."""
    width = basis.size + trend.columns(X[:1]).shape[1] + 1
    moments = np.zeros((width, width))
    variances = np.broadcast_to(noise, len(X))
    for rows in blocks(len(X), width, max(2**18, 256 * width)):
        x = X[rows]
        Z = np.column_stack([basis(x), trend.columns(x), y[rows] - trend.known(x)])
        Z[:, : basis.size] *= amplitude
        Z /= np.sqrt(variances[rows, None])
        add_lower_gram(moments, Z)
    return moments


def _warn_if_poor(misfit: float, count: int) -> None:
    if misfit > _POOR_FIT:
        finding = (
            f"With n_frequencies={count} the residuals have about {misfit:.3g} times the variance "
            "of the fitted noise, so error bars may be too small."
        )
        warn(Message(finding, " Raise ", Argument("n_frequencies"), "."), ConvergenceWarning)
