"""The unfitted model that the flags of ``gpattr fit`` describe."""

import operator
from argparse import Namespace
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from gpattr import kernels
from gpattr._models import BayesianLinearRegression, GaussianProcess, RandomFeatureGP
from gpattr._support.types import Array

Model = GaussianProcess | RandomFeatureGP | BayesianLinearRegression

_KERNELS: dict[str, Callable[..., kernels.Kernel]] = {
    "se": kernels.SquaredExponential,
    "matern12": partial(kernels.Matern, nu=0.5),
    "matern32": partial(kernels.Matern, nu=1.5),
    "matern52": partial(kernels.Matern, nu=2.5),
    "rq": kernels.RationalQuadratic,
    "linear": kernels.Linear,
    "polynomial": kernels.Polynomial,
    "periodic": kernels.Periodic,
}
_IDLE_FLAGS = {
    "exact": ("frequencies", "draws"),
    "random-features": (),
    "linear": ("frequencies", "draws", "kernel", "isotropic", "mean"),
}


def require_flags_apply(args: Namespace) -> None:
    for flag in _IDLE_FLAGS[args.model]:
        if getattr(args, flag):
            raise ValueError(
                f"--{flag} does not apply to --model {args.model}. Change one of them."
            )


def build_model(args: Namespace, X: pa.Table, y: Array) -> Model:
    # To a GP, one number is only a start, but one for each row is known.
    noise = None if args.noise_variance is None else np.full(len(y), args.noise_variance)
    if args.model == "linear":
        return BayesianLinearRegression(prior_covariance=_wide_prior(X, y), noise_variance=noise)
    kernel = None
    if args.kernel or args.isotropic:
        kernel = _kernel(args.kernel or [["se"]], 1.0 if args.isotropic else np.ones(X.num_columns))
    mean = args.mean or "constant"
    if args.model == "exact":
        return GaussianProcess(kernel, noise_variance=noise, mean=mean)
    return RandomFeatureGP(
        kernel,
        n_frequencies=args.frequencies or 100,
        n_draws=args.draws or 1,
        noise_variance=noise,
        mean=mean,
        random_state=args.seed,
    )


def _kernel(terms: list[list[str]], ones: Array | float) -> kernels.Kernel:
    def leaf(name: str) -> kernels.Kernel:
        return _KERNELS[name](lengthscale=ones, **({"period": ones} if name == "periodic" else {}))

    return reduce(operator.add, (reduce(operator.mul, map(leaf, term)) for term in terms))


def _wide_prior(X: pa.Table, y: Array) -> Array:
    """The unit prior of standardised data, in the table's own units."""
    columns = [c.to_numpy() if pa.types.is_floating(c.type) else np.zeros(1) for c in X.columns]
    return (y.var() or 1.0) / np.array([c.var() if np.ptp(c) else 1.0 for c in columns])
