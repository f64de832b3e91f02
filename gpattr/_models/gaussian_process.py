"""Exact Gaussian process regression."""

from typing import Any

import numpy as np
from scipy.linalg import LinAlgError

from gpattr._models.arguments import (
    bound_kernel,
    checked_data,
    checked_flag,
    checked_noise,
    reusable_kernel,
    verify_derivatives,
)
from gpattr._models.estimator import Estimator
from gpattr._models.fitting.hyperparameters import choose_hyperparameters
from gpattr._models.fitting.likelihood import Data, blas_threads_for, solve
from gpattr._models.trend import Trend
from gpattr._posterior import Component, Factor, KernelBasis, Mixture, Posterior
from gpattr._support.errors import Argument, Message
from gpattr._support.memory import require_memory
from gpattr.kernels import Kernel


class GaussianProcess(Estimator):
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

    Attributes
    ----------
    kernel_ : Kernel
    noise_variance_ : float or (N,) array
    log_marginal_likelihood_ : float
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise_variance: Any = None,
        mean: Any = "constant",
        optimize: bool = True,
    ) -> None:
        super().__init__(None)
        self.kernel = kernel
        self.noise_variance = noise_variance
        self.mean = mean
        self.optimize = optimize

    def fit(self, X: Any, y: Any) -> "GaussianProcess":
        """Fit to the rows of X (N, D), an array or a table, and the targets y (N,)."""
        optimize = checked_flag(self.optimize, "optimize")
        encoding, X, y = checked_data(X, y)
        n = len(X)
        gain = ", whose size does not grow with the rows, or fit a sample of them."
        remedy = Message("Use ", Argument("RandomFeatureGP"), gain)
        require_memory(n * (n + n // 8), f"An exact GP on {n:,} rows", remedy)
        X = np.array(X, order="C")
        noise = checked_noise(self.noise_variance, n, allow_zero=True)
        kernel = bound_kernel(self.kernel, encoding, X)
        with blas_threads_for(n):
            trend = Trend.of(self.mean, X, y)
            data = Data(X, y - trend.known(X), trend.columns(X))
            kernel, noise = choose_hyperparameters(
                kernel, noise, data, kernel_given=self.kernel is not None, optimize=optimize
            )
            # A formula can be right at its starting parameters, such as 1, and wrong at others.
            verify_derivatives(kernel, X)
            try:
                solution = solve(kernel, noise, data)
            except LinAlgError as error:
                raise ValueError(
                    f"The Gram matrix cannot be factored: it is {error}. Raise noise_variance "
                    "(try 1e-8 times the kernel's variance), drop duplicate rows, or check that "
                    "the kernel is positive definite and suits the scale of X."
                ) from None
            component = Component(
                KernelBasis(kernel, X),
                solution.alpha,
                Factor.of_exact_gp(solution.L),
                has_prior=True,
                mean=trend.fitted(solution.coefficients),
                noise=np.full(n, noise),
            )
        # One step, so that an error or Ctrl-C leaves the earlier fit whole.
        vars(self).update(
            kernel_=reusable_kernel(kernel, encoding),
            noise_variance_=noise,
            log_marginal_likelihood_=solution.log_likelihood,
            _posterior=Posterior((Mixture.of(component),), encoding, trend.origin),
        )
        return self
