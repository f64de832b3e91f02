"""What the kernel models share before and after their own fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._inputs.copies import without_copied_classes, without_copies, without_rounded_copies
from gpattr._models.arguments import bound_kernel, reusable_kernel
from gpattr._models.fitting.data import Data, new_sites
from gpattr._models.fitting.hyperparameters import prepare_search, unfitted_settings
from gpattr._models.fitting.search import Search
from gpattr._models.targets import Target
from gpattr._models.trend import Trend, column_means
from gpattr._posterior import Component, Encoding, Mixture, Noise, Posterior, Warp
from gpattr._posterior.diagnostics import (
    MOST_ROWS_FOR_DRAWS,
    Diagnostics,
    collinear_features,
    idle_features,
    sample_of,
)
from gpattr._posterior.observation import EVEN_NOISE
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
    #: As it was given. `y` and `rows` below are of those rows that are still in X.
    target: Target
    #: The whole table, which stays when X loses some rows. `rows` are those in X.
    table: Array
    rows: Indices
    sides: Array | None = None
    extra_noise: Array | None = None
    #: How the noise varies with the prediction, with a mean of 1, and so its factor for each row.
    profile: Noise = EVEN_NOISE
    noise_factors: Array | None = None
    #: What the noise variance of a new row has beyond that of the fit.
    noise_shortfall: float = 0.0
    takes_default_fit: bool = False
    #: The rows that were dropped as copies. It is None until they have been looked for.
    copies: Indices | None = None

    @classmethod
    def of(
        cls, model: Any, encoding: Encoding, table: Array, target: Target, noise: Any
    ) -> "Problem":
        """`noise` has been checked against the table."""
        optimize, rows = checked_flag(model.optimize, "optimize"), target.rows
        X = table if len(rows) == len(table) else table[rows]
        noise = noise[rows] if isinstance(noise, np.ndarray) else noise
        settings = bound_kernel(model.kernel, encoding, X), model.kernel is not None, noise
        problem = cls(encoding, X, target.y, *settings, model.mean, optimize, target, table, rows)
        return replace(problem, sides=target.sides, extra_noise=target.extra_noise)

    def with_default_fit(self) -> "Problem":
        """Unless it has a kernel. Otherwise `kernel` is a squared exponential, scaled from X."""
        return replace(self, takes_default_fit=self.optimize and not self.is_kernel_given)

    @cached_property
    def trend(self) -> Trend:
        return Trend.of(self.mean, self.X, self.y)

    @cached_property
    def data(self) -> Data:
        target = self.y - self.trend.known(self.X)
        noises = self.noise_factors, self.extra_noise
        return Data(self.X, target, self.trend.columns(self.X), *noises, new_sites(self.sides))

    def take(self, rows: Indices) -> "Problem":
        names = "X", "y", "rows", "noise", "noise_factors", "sides", "extra_noise"
        arrays = {name: own for name in names if isinstance(own := getattr(self, name), np.ndarray)}
        taken: dict[str, Any] = {name: own[rows] for name, own in arrays.items()}
        return replace(self, **taken)

    def without_copies(self) -> "Problem":
        """Where the noise is fitted, copies of a row would drive it to zero."""
        sides = self.data.sides
        if not self.optimize or (isinstance(self.noise, np.ndarray) and not sides.all()):
            return replace(self, copies=self.rows[:0])
        if sides.all():
            distinct = self.take(without_copied_classes(self.X, sides))
            return replace(distinct, copies=np.setdiff1d(self.rows, distinct.rows))
        # Censored rows agree by their nature, and say nothing of the noise by that.
        y, measured = self.y, np.flatnonzero(sides == 0)
        kept = measured[without_copies(self.X[measured], y[measured])]
        if self.takes_default_fit:
            kept = kept[without_rounded_copies(self.X[kept], y[kept])]
        distinct = self.take(np.union1d(kept, np.flatnonzero(sides)))
        return replace(distinct, copies=np.setdiff1d(self.rows, distinct.rows))

    def warped(self, warps: dict[int, Warp]) -> "Problem":
        """With these columns, which hold numbers, read through these warps."""
        if not warps:
            return self
        features, table = list(self.encoding.features), self.table.copy()
        for column, warp in warps.items():
            owner = self.encoding.owners[column]
            features[owner] = replace(features[owner], warps=(warp,))
            table[:, column] = warp(table[:, column])
        encoding = replace(self.encoding, features=tuple(features))
        return replace(self, encoding=encoding, X=table[self.rows], table=table)

    def flattened(self) -> "Problem":
        """With a constant target, and rows that say nothing more.

        The posterior is then the prior about that constant, so error bars show how large the
        effects could be.
        """
        level = np.full(len(self.y), column_means(self.y[:, None]).item())
        return replace(self, y=level, noise_factors=np.full(len(level), 1e8), profile=EVEN_NOISE)

    def new_noise(self, noise: float | Array) -> Noise:
        """That of a new row."""
        if isinstance(noise, np.ndarray):
            return Noise.of(noise)
        return replace(self.profile, variance=float(noise) + self.noise_shortfall)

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
        found_nothing: bool = False,
    ) -> dict[str, Any]:
        """The fitted attributes of a model that is an equal mixture of these components."""
        rows, owners = sample_of(self.X), self.encoding.owners
        idle: tuple[int, ...] = ()
        if self.optimize and not (has_draws or self.takes_default_fit):
            idle = idle_features(kernel, rows, owners, self.y.std(), Noise.of(noise))
        is_large = len(self.X) > MOST_ROWS_FOR_DRAWS
        collinear = collinear_features(rows, owners)
        diagnostics = Diagnostics(idle, collinear, has_draws, is_large, bool(found_nothing))
        names = None if self.target.name is None else (self.target.name,)
        # `fit_targets` adds the summaries of the table.
        posterior = Posterior(
            (Mixture.of(*components),), self.encoding, None, False, diagnostics, names
        )
        left_out = {}
        if self.copies is not None:
            discounted = np.setdiff1d(self.target.rows, np.r_[self.rows, self.copies])
            left_out = {"copied_rows_": self.copies, "discounted_rows_": discounted}
        return left_out | {
            "kernel_": reusable_kernel(kernel, self.encoding),
            "noise_variance_": noise,
            "log_marginal_likelihood_": float(log_likelihood),
            "_posterior": posterior,
        }
