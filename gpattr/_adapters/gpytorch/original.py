"""Checks on the model as the user has it: in its own precision, and with its caches."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from gpytorch import settings
from linear_operator.utils.errors import CachingError
from linear_operator.utils.memoize import get_from_cache

from gpattr._adapters.gpytorch import transforms
from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.gpytorch.noise import with_noise_of_root
from gpattr._adapters.gpytorch.parts import ModelParts, gp_of
from gpattr._adapters.gpytorch.prior import Prediction, moments
from gpattr._posterior import Component
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: One perturbed copy may by chance round much as the model does. Several rarely all do.
_MOST_PERTURBATIONS = 4


class OriginalModel:
    """Its predictions at probe points. Each comes from a new copy that keeps its dtypes."""

    def __init__(self, parts: ModelParts, points: Array, category_columns: list[int]) -> None:
        self._parts, self._gp = parts, gp_of(parts.original)
        inputs = self._gp.train_inputs if parts.keeps_training_rows else ()
        dtypes = [t.dtype for t in (*inputs, *self._gp.parameters()) if t.is_floating_point()]
        self._eps = max((torch.finfo(dtype).eps for dtype in dtypes), default=0.0)
        self._x = torch.from_numpy(points).to(dtypes[0] if dtypes else torch.float64)
        #: The points, moved to values that the model can take.
        self.points = self._x.double().numpy().copy()
        self.points[:, category_columns] = points[:, category_columns]
        self._perturbed: dict[int, Prediction | None] = {}
        #: What to tell the user, if `check` finds that the caches disagree with the parameters.
        self.cache_warning: str | None = None

    def check(
        self, components: list[Component], encoded: Array, exact: Prediction
    ) -> list[Component]:
        """Compare with the float64 copy's `exact` prediction at the points, which are `encoded`.

        The components come back with any noise that only the caches hold.
        """
        parts, root = self._parts, self._conditioned_root()
        # The caches of a larger model come from iterative solves, and are expected to be off.
        size = parts.gp.train_targets.numel() if parts.tasks else components[0].basis.size
        is_small = size <= settings.max_cholesky_size.value()
        cached = self._predict(caches=True) if is_small or root is not None else None
        if cached is not None:
            expected = exact
            # A stale cache shows in the mean, and its root then says nothing about the noise.
            has_root = root is not None and not parts.tasks
            if has_root and not self._mismatch(exact, cached, only_mean=True):
                components = [with_noise_of_root(c, root, i) for i, c in enumerate(components)]
                expected = exact[0], np.array([c.covariance(encoded) for c in components])
            if not (mismatch := self._mismatch(expected, cached)):
                return components
            # train() deletes a fully Bayesian fit.
            is_bayesian = getattr(parts.model, "_is_fully_bayesian", False)
            self.cache_warning = (
                f"The {parts.name} predicts from caches that disagree with its parameters and "
                f"data: {mismatch}. gpattr explains the exact posterior for those parameters and "
                "data. Caches go stale when a parameter is set in eval mode, or may hold an "
                "approximate solve. Clear them with "
                f"{'set_train_data()' if is_bayesian else 'train().eval()'}."
            )
        if self._uncached is not None and (mismatch := self._mismatch(exact, self._uncached)):
            raise UnsupportedModelError(
                f"The {parts.name} does not predict as a float64 copy of it does: {mismatch}, "
                "which is more than rounding explains. Some part of it depends on the precision "
                "of its tensors. Build and fit it in float64."
            )
        return components

    def _predict(self, *, caches: bool = False, seed: int | None = None) -> Prediction | None:
        """None if the model cannot predict in its own precision. A `seed` perturbs it first."""
        copy = copy_model(self._parts.original, caches=caches)
        transforms.remove_log(copy if self._parts.is_botorch else None)
        if seed is not None:
            self._perturb(gp_of(copy), np.random.default_rng(seed))
        try:
            copy.eval()
            prediction = moments(self._parts.posterior_of(copy, self._x))
        except RuntimeError:  # A matrix that is not positive definite, or dtypes that do not mix.
            return None
        return prediction if all(np.isfinite(values).all() for values in prediction) else None

    @cached_property
    def _uncached(self) -> Prediction | None:
        return self._predict()

    def _conditioned_root(self) -> Any:
        """The root of K + noise that conditioning on new rows has cached, if the model uses it."""
        strategy = getattr(self._gp, "prediction_strategy", None)
        fast = settings.fast_pred_var
        is_used = fast.on() or (self._parts.is_botorch and fast.is_default())
        # Only conditioning gives the strategy a likelihood of its own.
        if strategy is None or strategy.likelihood is self._gp.likelihood or not is_used:
            return None
        try:
            cached = get_from_cache(strategy.lik_train_train_covar, "root_decomposition")
        except CachingError:
            return None
        return copy_model(cached, caches=True).root.to_dense()

    def _mismatch(self, exact: Prediction, own: Prediction, only_mean: bool = False) -> str | None:
        """A clause that says how far apart they are, if rounding does not explain that."""
        means, covariances = exact
        std = np.sqrt(np.abs(np.einsum("mii->mi", covariances)))
        deviation = np.abs(means - np.median(means, axis=1, keepdims=True))
        tolerances = (
            1e-3 * (np.median(deviation, axis=1, keepdims=True) + deviation + std)
            + 8 * self._eps * np.abs(means),
            1e-3 * std[:, :, None] * std[:, None, :],
        )
        for moment, name in enumerate(["mean"] if only_mean else ["mean", "covariance"]):
            gap = np.abs(exact[moment] - own[moment])
            if not self._is_rounding(gap - tolerances[moment], moment):
                return f"its {name} is off by {gap.max():.3g} on rows made up to check it"
        return None

    def _is_rounding(self, excess: Array, moment: int) -> bool:
        """Whether a change in the parameters' last bits moves the prediction about as much.

        In float32, rounding ranges from 1e-7 to the whole prediction, so it has to be measured.
        """
        excess = excess.reshape(len(excess), -1).max(axis=1)
        unexplained = excess > 0
        for seed in range(_MOST_PERTURBATIONS):
            if not unexplained.any():
                break
            if seed not in self._perturbed:
                # Jitter, where float32 needs it, is an error of precision too.
                with settings.cholesky_jitter(3 * settings.cholesky_jitter.value(torch.float32)):
                    self._perturbed[seed] = self._predict(seed=seed)
            if self._uncached is None or (perturbed := self._perturbed[seed]) is None:
                return True
            moved = np.abs(perturbed[moment] - self._uncached[moment])
            unexplained &= excess > 10 * moved.reshape(len(moved), -1).max(axis=1)
        return not unexplained.any()

    def _perturb(self, gp: Any, rng: np.random.Generator) -> None:
        for _, values, constraint in gp.named_parameters_and_constraints():
            # A raw value near zero must move enough to survive its softplus.
            size = values.abs() + (1 if constraint is not None and constraint.enforced else 0)
            values += 16 * self._eps * size * torch.tensor(rng.normal(size=values.shape))
