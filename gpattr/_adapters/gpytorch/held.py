"""What the model predicts as the user holds it: in its own precision, and from its caches."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from gpytorch import settings
from linear_operator.utils.errors import CachingError
from linear_operator.utils.memoize import get_from_cache

from gpattr._adapters.gpytorch import transforms
from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.gpytorch.parts import ModelParts, gp_of
from gpattr._adapters.gpytorch.prior import moments
from gpattr._support.types import Array

#: The means (M, P) and the covariances (M, P, P) of a batch.
Prediction = tuple[Array, Array]

#: One nudge now and then rounds much as the model does. Several rarely all do.
_MOST_NUDGES = 4


class HeldModel:
    """Predictions at probe points, each from a new copy that keeps the original's dtypes."""

    def __init__(self, parts: ModelParts, points: Array, category_columns: list[int]) -> None:
        self._parts, self._gp = parts, gp_of(parts.original)
        inputs = self._gp.train_inputs if parts.keeps_training_rows else ()
        dtypes = [t.dtype for t in (*inputs, *self._gp.parameters()) if t.is_floating_point()]
        self._eps = max((torch.finfo(dtype).eps for dtype in dtypes), default=0.0)
        self._x = torch.from_numpy(points).to(dtypes[0] if dtypes else torch.float64)
        #: The points, moved to values that the model can take.
        self.points = self._x.double().numpy().copy()
        self.points[:, category_columns] = points[:, category_columns]
        self._nudged: dict[int, Prediction | None] = {}

    def predict(self, *, caches: bool = False, nudge: int | None = None) -> Prediction | None:
        """None if the model cannot predict in its own precision, which leaves no rival answer."""
        copy = copy_model(self._parts.original, caches=caches)
        transforms.remove_log(copy if self._parts.is_botorch else None)
        if nudge is not None:
            self._nudge(gp_of(copy), np.random.default_rng(nudge))
        try:
            copy.eval()
            prediction = moments(self._parts.posterior_of(copy, self._x))
        except RuntimeError:  # A matrix that is not positive definite, or dtypes that do not mix.
            return None
        return prediction if all(np.isfinite(values).all() for values in prediction) else None

    @cached_property
    def uncached(self) -> Prediction | None:
        return self.predict()

    def conditioned_root(self) -> Any:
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

    def mismatch(self, exact: Prediction, held: Prediction, only_mean: bool = False) -> str | None:
        """A clause that says how far apart they are, if that is more than the model rounds by."""
        means, covariances = exact
        std = np.sqrt(np.abs(np.einsum("mii->mi", covariances)))
        swing = np.abs(means - np.median(means, axis=1, keepdims=True))
        tolerances = (
            1e-3 * (np.median(swing, axis=1, keepdims=True) + swing + std)
            + 8 * self._eps * np.abs(means),
            1e-3 * std[:, :, None] * std[:, None, :],
        )
        for moment, name in enumerate(["mean"] if only_mean else ["mean", "covariance"]):
            gap = np.abs(exact[moment] - held[moment])
            if not self._is_rounding(gap - tolerances[moment], moment):
                return f"its {name} is off by {gap.max():.3g} at probe points"
        return None

    def _is_rounding(self, excess: Array, moment: int) -> bool:
        """Whether a change in the parameters' last bits moves the prediction about as much.

        In float32, rounding ranges from 1e-7 to the whole prediction, so it has to be measured.
        """
        excess = excess.reshape(len(excess), -1).max(axis=1)
        left = excess > 0
        for nudge in range(_MOST_NUDGES):
            if not left.any():
                break
            if nudge not in self._nudged:
                # Jitter, where float32 needs it, is an error of precision too.
                with settings.cholesky_jitter(3 * settings.cholesky_jitter.value(torch.float32)):
                    self._nudged[nudge] = self.predict(nudge=nudge)
            if self.uncached is None or (nudged := self._nudged[nudge]) is None:
                return True
            moved = np.abs(nudged[moment] - self.uncached[moment])
            left &= excess > 10 * moved.reshape(len(moved), -1).max(axis=1)
        return not left.any()

    def _nudge(self, gp: Any, rng: np.random.Generator) -> None:
        for _, values, constraint in gp.named_parameters_and_constraints():
            # A raw value near zero must move enough to survive its softplus.
            size = values.abs() + bool(constraint is not None and constraint.enforced)
            values += 16 * self._eps * size * torch.tensor(rng.normal(size=values.shape))
