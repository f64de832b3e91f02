"""scikit-learn's kernels as ours."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels as theirs

from gpattr import kernels as ours
from gpattr._adapters.libraries import class_name
from gpattr._adapters.sklearn.parts import sklearn_class, unsupported
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Sigmoid, SineOfDistance


def from_object(kernel: Any, n_inputs: int) -> Kernel:
    """A kernel of `sklearn.gaussian_process.kernels`, without its white noise."""
    try:
        return _translate(kernel, n_inputs)
    except UnsupportedModelError:
        raise
    except ValueError as error:
        raise UnsupportedModelError(f"Cannot explain the kernel {kernel}: {error}") from error


def _translate(kernel: Any, n_inputs: int) -> Kernel:
    kind = sklearn_class(kernel)
    if class_name(kernel) == "bayes_opt.WrappedKernel":
        probes = np.linspace(0.1, 0.4, 2 * n_inputs).reshape(2, -1)
        if not np.allclose(kernel(probes), (plain := unwrapped(kernel))(probes), 1e-12, 0):
            why = "it rounds a whole number or a category"
            raise unsupported(kernel, why, "Pass the BayesianOptimization itself.")
        return _translate(plain, n_inputs)
    if kind in (theirs.Sum, theirs.Product):
        left, right = from_object(kernel.k1, n_inputs), from_object(kernel.k2, n_inputs)
        return left + right if kind is theirs.Sum else left * right
    if kind is theirs.Exponentiation:
        return _power(from_object(kernel.kernel, n_inputs), kernel.exponent)
    if kind is theirs.WhiteKernel:
        # It is 0 between any two sets of points, also as a factor: it is noise, not signal.
        return ours.Constant(0.0)
    if kind is theirs.ConstantKernel:
        return ours.Constant(kernel.constant_value)
    if kind is theirs.RBF or (kind is theirs.Matern and kernel.nu == np.inf):
        return ours.SquaredExponential(np.squeeze(kernel.length_scale))
    if kind is theirs.Matern:
        return ours.Matern(np.squeeze(kernel.length_scale), nu=kernel.nu)
    if kind is theirs.RationalQuadratic:
        return ours.RationalQuadratic(np.squeeze(kernel.length_scale), alpha=kernel.alpha)
    if kind is theirs.ExpSineSquared:
        if n_inputs == 1:
            return ours.Periodic(kernel.length_scale, period=kernel.periodicity)
        return SineOfDistance(kernel.periodicity / np.pi, smoothness=kernel.length_scale)
    if kind is theirs.DotProduct:
        return ours.Linear(offset=kernel.sigma_0**2)
    if kind is theirs.PairwiseKernel:
        settings = {"gamma": kernel.gamma, **(kernel.pairwise_kernels_kwargs or {})}
        return from_metric(kernel, kernel.metric, settings, n_inputs)
    raise unsupported(
        kernel,
        "gpattr does not know this kernel's derivatives",
        "Use a kernel of scikit-learn's own, or gpattr.kernels.Custom in gpattr.GaussianProcess.",
    )


def unwrapped(kernel: Any) -> Any:
    """bayes_opt's kernel, without the transform that it applies to its inputs first."""
    if class_name(kernel) != "bayes_opt.WrappedKernel":
        return kernel
    return type(kernel).__base__(**kernel.get_params(deep=False))  # type: ignore[misc]


def from_metric(owner: Any, metric: Any, settings: Mapping[str, Any], n_inputs: int) -> Kernel:
    """What `pairwise_kernels(metric=metric, **settings)` computes, with its defaults."""
    if isinstance(metric, theirs.Kernel):
        return from_object(metric, n_inputs)
    if metric not in ("rbf", "linear", "poly", "polynomial", "sigmoid"):
        raise unsupported(
            owner,
            f"its kernel is {getattr(metric, '__name__', metric)!r}",
            "Use 'rbf', 'linear', 'poly' or 'sigmoid'.",
        )
    if metric == "linear":
        return ours.Linear()
    gamma = 1 / n_inputs if settings.get("gamma") is None else float(settings["gamma"])
    if gamma <= 0:
        raise unsupported(owner, "with gamma=0 it ignores its inputs", "Use a positive gamma.")
    if metric == "rbf":
        return ours.SquaredExponential((2 * gamma) ** -0.5)
    offset, lengthscale = settings.get("coef0", 1.0), gamma**-0.5
    if metric == "sigmoid":
        return Sigmoid(offset=offset, lengthscale=lengthscale)
    return _power(ours.Linear(offset=offset, lengthscale=lengthscale), settings.get("degree", 3))


def _power(base: Kernel, exponent: float) -> Kernel:
    return ours.Constant(1.0) if exponent == 0 else base**exponent


def is_covariance(kernel: Kernel, rows: Array) -> bool:
    """Whether the kernel is positive semidefinite on some of `rows` and points between them.

    scikit-learn fits kernels that are not, such as ExpSineSquared on several columns, whenever
    the noise hides it. Their "variances" can be negative.
    """
    rng = np.random.default_rng(0)
    starts, ends = rows[rng.integers(len(rows), size=(2, 150))]
    points = np.vstack([starts, starts + rng.random((len(starts), 1)) * (ends - starts)])
    with np.errstate(invalid="ignore"):
        gram = kernel._gram(points, points)
    if not np.isfinite(gram).all():
        return False
    eigenvalues = np.linalg.eigvalsh(gram)
    return bool(eigenvalues[0] >= -1e-9 * eigenvalues[-1])
