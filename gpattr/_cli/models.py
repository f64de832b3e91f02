"""The model that the flags of ``gpattr fit`` describe."""

import operator
from argparse import Namespace
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from gpattr import kernels
from gpattr._models import BayesianLinearRegression, GaussianProcess, RandomFeatureGP, SparseGP
from gpattr._support.types import Array

Model = GaussianProcess | SparseGP | RandomFeatureGP | BayesianLinearRegression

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
    "exact": ("frequencies", "inducing"),
    "sparse": ("frequencies", "draws"),
    "random-features": ("inducing",),
    "linear": ("frequencies", "inducing", "draws", "kernel", "isotropic", "mean"),
}


def named_model(args: Namespace) -> str | None:
    """The model that the flags ask for, or None if the number of rows is to decide."""
    model = args.model or ("sparse" if args.inducing else "exact")
    for flag in _IDLE_FLAGS[model]:
        if getattr(args, flag):
            raise ValueError(f"--{flag} does not apply to --model {model}. Change one of them.")
    return model if args.model or args.inducing or args.draws else None


def fit_model(args: Namespace, X: pa.Table, y: Array | pa.Table) -> Model:
    """As a table, y gives the model its name."""
    model = _build_model(args, X)
    if isinstance(model, BayesianLinearRegression):
        return model.fit(X, y)
    return model.fit(X, y, progress=args.progress)


def _build_model(args: Namespace, X: pa.Table) -> Model:
    # To a GP, one number is only a start, but one for each row is known.
    noise = None if args.noise_variance is None else np.full(X.num_rows, args.noise_variance)
    if args.model == "linear":
        return BayesianLinearRegression(noise_variance=noise)
    kernel = None
    if args.kernel or args.isotropic:
        kernel = _kernel(args.kernel or [["se"]], 1.0 if args.isotropic else np.ones(X.num_columns))
    shared = {"noise_variance": noise, "mean": args.mean or "constant", "random_state": args.seed}
    if args.model == "exact":
        return GaussianProcess(kernel, n_draws=args.draws or 1, **shared)
    if args.model == "sparse":
        return SparseGP(kernel, n_inducing=args.inducing or 1000, **shared)
    return RandomFeatureGP(kernel, n_frequencies=args.frequencies, n_draws=args.draws, **shared)


def _kernel(terms: list[list[str]], ones: Array | float) -> kernels.Kernel:
    def leaf(name: str) -> kernels.Kernel:
        return _KERNELS[name](lengthscale=ones, **({"period": ones} if name == "periodic" else {}))

    return reduce(operator.add, (reduce(operator.mul, map(leaf, term)) for term in terms))
