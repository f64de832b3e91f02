"""The model that the flags of ``gpattr fit`` describe."""

import dataclasses
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa

from gpattr._adapters import to_posterior
from gpattr._cli.console import flag_of, say
from gpattr._cli.files.training import as_table
from gpattr._cli.fit_table import FitTable
from gpattr._models import (
    BayesianLinearRegression,
    FittedModel,
    GaussianProcess,
    GaussianProcessClassifier,
    RandomFeatureGP,
    SparseGP,
)
from gpattr._posterior import Logarithm
from gpattr._support.errors import TargetWarning
from gpattr.kernels import Kernel, SquaredExponential

Model = (
    GaussianProcess
    | GaussianProcessClassifier
    | SparseGP
    | RandomFeatureGP
    | BayesianLinearRegression
)

#: The flags that each model has no use for.
_INAPPLICABLE_FLAGS = {
    "exact": ("frequencies", "inducing"),
    "sparse": ("frequencies", "draws"),
    "random-features": ("inducing", "target_range"),
    "linear": ("frequencies", "inducing", "draws", "kernel", "isotropic", "mean", "target_range"),
}


def named_model(args: Namespace) -> str | None:
    """The model that the flags ask for, or None if the number of rows is to decide."""
    model = args.model or ("sparse" if args.inducing else "exact")
    for flag in _INAPPLICABLE_FLAGS[model]:
        if getattr(args, flag):
            raise ValueError(
                f"{flag_of(flag)} does not apply to --model {model}. Change one of them."
            )
    if args.target_range and args.log_target:
        raise ValueError("--target-range does not go with --log-target. Leave one out.")
    return model if args.model or args.inducing or args.draws else None


def settle_model(args: Namespace, table: FitTable) -> None:
    """If no flag has named the model, the number of rows decides."""
    if args.model is None and not table.has_classes:
        args.model = "exact" if len(table.numbers) <= args.max_rows else "sparse"
        if args.model == "sparse":
            too_many = f"{len(table.numbers):,} rows are too many for an exact GP"
            say(f"{too_many}, so this fits --model sparse")


def fit_to_table(args: Namespace, table: FitTable) -> tuple[FittedModel, FittedModel]:
    """The model to save, and its estimator."""
    y = pa.table({name: np.log(y) if args.log_target else y for name, y in table.targets.items()})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TargetWarning)  # The printed description says the same.
        model = _fit_model(args, as_table(table.features, table.columns), y, table.has_classes)
    # This is no longer an estimator: calling `fit` again would not take logarithms.
    is_log = args.log_target
    return FittedModel(to_posterior(model).with_link(Logarithm())) if is_log else model, model


def _fit_model(args: Namespace, X: pa.Table, y: pa.Table, are_classes: bool) -> Model:
    """The model takes the targets' names from the columns of `y`."""
    model = _build_classifier(args, X) if are_classes else _build_model(args, X)
    if isinstance(model, BayesianLinearRegression):
        return model.fit(X, y)
    return model.fit(X, y, progress=args.progress)


def _build_classifier(args: Namespace, X: pa.Table) -> GaussianProcessClassifier:
    most_rows = max(X.num_rows, 1000) if args.model == "exact" else args.inducing or 1000
    options = {"n_draws": args.draws or "auto", "n_inducing": most_rows, "random_state": args.seed}
    return GaussianProcessClassifier(_kernel(args, X.num_columns), **options)


def _build_model(args: Namespace, X: pa.Table) -> Model:
    # A GP would start its search from a single noise variance, but holds one for each row fixed.
    noise = None if args.noise_variance is None else np.full(X.num_rows, args.noise_variance)
    if args.model == "linear":
        return BayesianLinearRegression(noise_variance=noise)
    kernel = _kernel(args, X.num_columns)
    shared = {"noise_variance": noise, "mean": args.mean or "constant", "random_state": args.seed}
    if args.target_range:
        ranges = tuple(map(tuple, args.target_range))
        shared["target_range"] = ranges if ranges[1:] else ranges[0]
    if args.model == "exact":
        return GaussianProcess(kernel, n_draws=args.draws or "auto", **shared)
    if args.model == "sparse":
        return SparseGP(kernel, n_inducing=args.inducing or 1000, **shared)
    return RandomFeatureGP(kernel, n_frequencies=args.frequencies, n_draws=args.draws, **shared)


def _kernel(args: Namespace, n_features: int) -> Kernel | None:
    """None leaves the choice to the model."""

    def with_a_scale_for_each_feature(leaf: Any) -> Kernel:
        return dataclasses.replace(leaf, **dict.fromkeys(leaf._PER_FEATURE, np.ones(n_features)))

    if args.isotropic:
        return args.kernel or SquaredExponential()
    return args.kernel and args.kernel._map(with_a_scale_for_each_feature)
