"""What the kernel models share before and after their own fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._background import for_rows
from gpattr._inputs.training import column_ranges
from gpattr._models.arguments import bound_kernel, checked_data, checked_noise, reusable_kernel
from gpattr._models.fitting.hyperparameters import prepare_search, unfitted_settings
from gpattr._models.fitting.likelihood import Data
from gpattr._models.fitting.search import Search
from gpattr._models.trend import Trend
from gpattr._posterior import Component, Encoding, Mixture, Noise, Posterior
from gpattr._posterior.diagnostics import (
    MOST_ROWS_FOR_DRAWS,
    Diagnostics,
    collinear_features,
    idle_features,
    sample_of,
)
from gpattr._support.checks import checked_flag
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel


@dataclass(frozen=True)
class Problem:
    """A model's arguments, checked against its training table."""

    encoding: Encoding
    X: Array
    y: Array
    kernel: Kernel
    is_kernel_given: bool
    noise: float | Array | None
    mean: Any
    optimize: bool
    output_names: tuple[str] | None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, *, allow_zero_noise: bool) -> "Problem":
        optimize = checked_flag(model.optimize, "optimize")
        encoding, X, y, names = checked_data(X, y)
        # Sums round differently in another layout, and the fit should not depend on the user's.
        X = np.ascontiguousarray(X)
        noise = checked_noise(model.noise_variance, len(X), allow_zero=allow_zero_noise)
        kernel = bound_kernel(model.kernel, encoding, X)
        is_given = model.kernel is not None
        return cls(encoding, X, y, kernel, is_given, noise, model.mean, optimize, names)

    @cached_property
    def trend(self) -> Trend:
        return Trend.of(self.mean, self.X, self.y)

    @cached_property
    def data(self) -> Data:
        return Data(self.X, self.y - self.trend.known(self.X), self.trend.columns(self.X))

    def take(self, rows: Indices) -> "Problem":
        noise = self.noise[rows] if isinstance(self.noise, np.ndarray) else self.noise
        return replace(self, X=self.X[rows], y=self.y[rows], noise=noise)

    def search(self) -> Search:
        return prepare_search(self.kernel, self.noise, self.data, self.is_kernel_given)

    def unfitted_settings(self) -> tuple[Kernel, float | Array]:
        return unfitted_settings(self.kernel, self.noise, self.data, self.is_kernel_given)

    def attributes(
        self,
        kernel: Kernel,
        noise: float | Array,
        log_likelihood: float,
        *components: Component,
        has_draws: bool = False,
    ) -> dict[str, Any]:
        """The fitted attributes of a model that is an equal mixture of these components."""
        rows, owners = sample_of(self.X), self.encoding.owners
        idle: tuple[int, ...] = ()
        if self.optimize and not has_draws:
            idle = idle_features(kernel, rows, owners, self.y.std(), Noise.of(noise))
        is_large = len(self.X) > MOST_ROWS_FOR_DRAWS
        diagnostics = Diagnostics(idle, collinear_features(rows, owners), has_draws, is_large)
        posterior = Posterior(
            (Mixture.of(*components),),
            self.encoding,
            self.trend.origin,
            diagnostics=diagnostics,
            output_names=self.output_names,
            training_range=column_ranges(self.X),
        )
        keeps_rows = len(components[0].basis.centres) > 0
        return {
            "kernel_": reusable_kernel(kernel, self.encoding),
            "noise_variance_": noise,
            "log_marginal_likelihood_": float(log_likelihood),
            "_posterior": for_rows(posterior, self.X, is_private=not keeps_rows),
        }
