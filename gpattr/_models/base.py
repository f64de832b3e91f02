"""What every fitted model can do."""

import importlib
import sys
from typing import Any

import numpy as np

from gpattr._backends.prediction import covariance, predict, predict_quantity
from gpattr._background.reach import points_for
from gpattr._inputs.table import Table, WidthError
from gpattr._posterior import Posterior
from gpattr._posterior.quantities import own_prediction
from gpattr._support.errors import NotFittedError, UncertaintyUnavailableError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


class FittedModel:
    """A model that predicts and can be explained: gpattr's own, or one from another library."""

    _posterior: Posterior | None = None

    def __init__(self, posterior: Posterior | None = None) -> None:
        self._posterior = posterior

    def _fitted(self) -> Posterior:
        if self._posterior is None:
            kind = NotFittedError
            if "sklearn" in sys.modules:
                kind = importlib.import_module("gpattr._models.sklearn_errors").NotFittedError
            raise kind(f"This {type(self).__name__} is not fitted. Call fit(X, y) first.")
        return self._posterior

    @property
    def n_features_in_(self) -> int:
        """The number of features. A category counts as one."""
        return len(self._fitted().encoding.features)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The features' names: x0, x1 and so on if the model was fitted without any."""
        return np.array(self._fitted().encoding.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        # shap clears this on its copy of a model, to pass arrays. Those match by position anyway.
        if names is not None:
            raise AttributeError("feature_names_in_ comes from the fit. Fit on renamed columns.")

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The posterior mean of the latent function F, which leaves out observation noise.

        With a `target_range`, it is that of F held within the range. For a row with gaps, it is an
        average over the values that they might have had.

        Parameters
        ----------
        X : (P, D) array or table
        return_std, return_cov : bool
            Also return F's standard deviation, or its covariance.

        Returns
        -------
        array or tuple of two arrays
            The mean (P,), then any standard deviation (P,) or covariance (P, P). A model with
            several outputs adds a last axis for them.
        """
        posterior = self._fitted()
        if return_std and return_cov:
            raise ValueError("Ask for return_std or return_cov, not both.")
        lacking = [part.why_no_factor for part in posterior.components if part.factor is None]
        if (return_std or return_cov) and lacking:
            raise UncertaintyUnavailableError(f"There is no variance: {lacking[0]}.")
        if (own := own_prediction(posterior)) and return_cov:
            why = "A bounded or transformed target has a std, but no covariance."
            raise UncertaintyUnavailableError(why)
        table = self._table_of(X, 2 if return_std else 1)
        mean = np.empty((len(table), len(posterior.outputs)))
        std = np.empty_like(mean) if return_std else mean
        if own:
            mean = predict_quantity(posterior, table, own, std if return_std else None)
        else:
            predict(posterior, table, mean, std if return_std else None)
        table.report_outside()

        def shaped(values: Array) -> Array:
            return values if posterior.multi_output else values[..., 0]

        if return_cov:
            return shaped(mean), shaped(covariance(posterior, table))
        return (shaped(mean), shaped(std)) if return_std else shaped(mean)

    def _table_of(self, X: Any, values_per_output: int) -> Table:
        posterior = self._fitted()
        try:
            table = points_for(posterior, X)
        except WidthError as error:
            # scikit-learn's estimator checks look for these words.
            usual = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise ValueError(f"{error} (X has {error.found} features, but {usual}.)") from None
        size = len(table) * len(posterior.outputs) * values_per_output
        require_memory(size, f"Predicting {len(table):,} points", "Pass fewer rows at a time.")
        table.report_unknown_levels()
        return table
