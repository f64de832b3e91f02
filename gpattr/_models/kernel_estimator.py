"""The `fit` that all models with a kernel share."""

import textwrap
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np

from gpattr._models.description import describe
from gpattr._models.estimator import Estimator
from gpattr._models.problem import Problem
from gpattr._support.checks import checked_seed
from gpattr._support.types import Seed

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
            A table's text columns become categories.
        y : (N,) array
            The target. A column of shape (N, 1) is read as (N,).
        progress : bool, optional
            Whether to show a bar. By default it appears after two seconds, in a terminal or a
            notebook. A single exact fit of a given kernel has none.
        """
        rng = checked_seed(self.random_state)
        problem = Problem.of(self, X, y, allow_zero_noise=self._ALLOWS_ZERO_NOISE)
        fitted = self._fit(problem, rng, progress)
        # One step drops the earlier fit and stores this one, so that Ctrl-C cannot mix the two.
        arguments = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = arguments | fitted
        return self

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
