"""What ``gpattr explain`` asks about each batch of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._explain.explainer import Explainer
from gpattr._results.attributions import Attributions
from gpattr._results.gradients import Gradients
from gpattr._results.interactions import entries_of
from gpattr._support.types import Indices


@dataclass(frozen=True, eq=False)
class Question:
    """It asks for attributions, or else for slopes or for the interactions of `pairs`."""

    explainer: Explainer
    is_gradient: bool = False
    pairs: Indices | None = None

    def __call__(self, X: Any, n_threads: int | None = None) -> Attributions | Gradients:
        """A result with a column for each feature, group or pair."""
        options: dict[str, Any] = {"progress": False, "n_threads": n_threads}
        if self.is_gradient:
            return self.explainer.gradient(X, **options)
        if self.pairs is not None:
            return entries_of(self.explainer.interactions(X, self.pairs, **options))[0]
        return self.explainer(X, **options)

    def for_no_rows(self) -> Attributions | Gradients:
        """An empty result, which shows the names, the method and whether there are variances."""
        return self(np.empty((0, self.explainer.model.n_features_in_)))
