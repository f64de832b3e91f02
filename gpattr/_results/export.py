"""A result in other libraries' containers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpattr._support.errors import import_extra
from gpattr._support.memory import require_memory
from gpattr._support.types import Array

if TYPE_CHECKING:
    from gpattr._results.pointwise import Attributions


def to_frame(result: Attributions) -> Any:
    """A row for each point, feature and output, under the point's own index label.

    The columns are feature, output (if the model has several), value and mean; then, if there
    are variances, std and the 95% interval's ends, low and high.
    """
    pandas = import_extra("pandas", "pandas")
    require_memory(12 * result.mean.size, "The tidy table", "Convert result[rows], in parts.")
    n_rows, n_features = result.mean.shape[:2]
    n_outputs = result.mean.shape[2] if result.mean.ndim == 3 else 1

    names = np.array(result.feature_names, dtype=object)
    columns = {"feature": np.tile(names.repeat(n_outputs), n_rows)}
    if result.mean.ndim == 3:
        columns["output"] = np.tile(np.arange(n_outputs), n_rows * n_features)
    columns["value"] = result.feature_values.repeat(n_outputs)
    columns["mean"] = result.mean.ravel()
    if result.uncertainty != "none":
        low, high = result.interval()
        columns |= {"std": result.std.ravel(), "low": low.ravel(), "high": high.ravel()}
    index = pandas.RangeIndex(n_rows, name="row") if result.index is None else result.index
    return pandas.DataFrame(columns, index=index.repeat(n_features * n_outputs))


def to_shap(result: Attributions) -> Any:
    """A `shap.Explanation` whose bounds are the 95% intervals. It shares no array with `result`."""
    shap = import_extra("shap", "shap")
    spread: dict[str, Array] = {}
    if result.uncertainty != "none":
        low, high = result.interval()
        # shap cannot draw bounds that leave out the value, as a lopsided mixture's can.
        spread["lower_bounds"] = np.minimum(low, result.mean)
        spread["upper_bounds"] = np.maximum(high, result.mean)
        spread["error_std"] = result.std.copy()
    return shap.Explanation(
        result.mean.copy(),
        base_values=result.base_value.copy(),
        data=result.feature_values.copy(),
        feature_names=result.feature_names,
        **spread,
    )
