"""The `fit` that all models with a kernel share."""

import textwrap
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np

from gpattr._models.arguments import checked_noise, checked_table, checked_targets
from gpattr._models.description import describe
from gpattr._models.estimator import Estimator
from gpattr._models.problem import Problem
from gpattr._models.target_advice import advice_on, piles_of
from gpattr._models.targets import Attributes, Target, fit_targets
from gpattr._posterior import Encoding
from gpattr._posterior.observation import bounds_of
from gpattr._support.checks import checked_seed
from gpattr._support.errors import TargetWarning, warn
from gpattr._support.types import Array, Seed

_Model = TypeVar("_Model", bound="KernelEstimator")


class KernelEstimator(Estimator, ABC):
    """A subclass stores the arguments that `Problem.of` reads, and supplies `_fit`."""

    _ALLOWS_ZERO_NOISE: ClassVar[bool] = True
    # Pickles from the first release may lack this argument.
    random_state: Seed = 0

    def fit(self: _Model, X: Any, y: Any, *, progress: bool | None = None) -> _Model:
        """Fit the model, and return it. A fit that fails leaves the model as it was.

        Parameters
        ----------
        X : (N, D) array or table
            A table's text columns become categories. A row with gaps counts for less.
        y : (N,) array, or (N, K) array or table
            The target, or several. Each then gets its own fit, in which a row that lacks it is left
            out, and each fitted attribute is a list. A column of shape (N, 1) is read as (N,).
        progress : bool, optional
            Whether to show a bar. By default it appears after two seconds, in a terminal or a
            notebook. A single exact fit of a given kernel has none.
        """
        checked_seed(self.random_state)
        encoding, X = checked_table(X)
        targets, attributes = self._targets(y, encoding, len(X))
        noise = self._noise(len(X))

        def fit(encoding: Encoding, table: Array, target: Target) -> Attributes:
            problem = Problem.of(self, encoding, table, target, noise)
            return self._fit(problem, checked_seed(self.random_state), progress)

        self._keep(fit_targets(fit, encoding, X, targets) | attributes)
        return self

    def _targets(self, y: Any, encoding: Encoding, n_rows: int) -> tuple[list[Target], Attributes]:
        """With any fitted attributes that follow from y alone."""
        targets = checked_targets(y, encoding, n_rows, getattr(self, "target_range", None))
        piles = [piles_of(own.y, *bounds_of(own.link)) for own in targets]
        for own, found in zip(targets, piles, strict=True):
            if len(found):
                warn(advice_on(found, own.name or "y"), TargetWarning)
        piles_or_none = [own if len(own) else None for own in piles]
        is_any = any(map(len, piles))
        return targets, {"piles_": piles_or_none if piles[1:] else piles[0]} if is_any else {}

    def _noise(self, n_rows: int) -> float | Array | None:
        given = getattr(self, "noise_variance", None)
        return checked_noise(given, n_rows, allow_zero=self._ALLOWS_ZERO_NOISE)

    def __str__(self) -> str:
        """Once it is fitted, what the fit chose, in plain words."""
        if self._posterior is None:
            return repr(self)
        sentences = (textwrap.fill(line, 100) for line in describe(self, self._posterior))
        return "\n".join([repr(self), *sentences])

    @abstractmethod
    def _fit(
        self, problem: Problem, rng: np.random.Generator, progress: bool | None
    ) -> dict[str, Any]:
        """The fitted attributes: `problem.attributes`, and any of the model's own."""
