"""Following columns through fitted transformers. A step that is not listed here is refused.

No probe can show that a step is affine: a clip beyond the probes would pass. So each step is
read from its fitted attributes, and the probes only confirm the reading.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import decomposition, impute, preprocessing, random_projection
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute._iterative import IterativeImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from gpattr._adapters.sklearn import imputers, warps
from gpattr._adapters.sklearn.categories import category_encoder
from gpattr._adapters.sklearn.history import History
from gpattr._adapters.sklearn.parts import (
    dense,
    require_fitted,
    require_width,
    sklearn_class,
    unsupported,
)
from gpattr._adapters.sklearn.tracing import AffineForm, Column, Trace, tabulate
from gpattr._posterior.warps import Warp
from gpattr._support.memory import require_memory

_APPLY_IT_YOURSELF = (
    "Apply it to X yourself and explain the steps after it, in terms of its outputs."
)


def flattened(step: Any) -> list[Any]:
    """The steps that `step` stands for, with pipelines opened and placeholders left out."""
    if step is None or (isinstance(step, str) and step == "passthrough"):
        return []
    if sklearn_class(step) is Pipeline:
        return [inner for _, part in step.steps for inner in flattened(part)]
    return flattened(step.estimator) if sklearn_class(step) is FrozenEstimator else [step]


def follow(transformer: Any, columns: list[Column], trace: Trace) -> list[Column]:
    """The columns that `transformer` makes of `columns`."""
    for step in flattened(transformer):
        kind = sklearn_class(step)
        tracer = _selector if issubclass(kind, SelectorMixin) else _TRACERS.get(kind)
        if kind in (RBFSampler, Nystroem):
            why = "it is not a direct step of the pipeline"
            raise unsupported(step, why, "Place it after the ColumnTransformer or FeatureUnion.")
        if tracer is None:
            why = "it is not among the transformers that gpattr can read"
            raise unsupported(step, why, _APPLY_IT_YOURSELF)
        if kind is not FeatureUnion:
            require_fitted(step)
        require_width(step, getattr(step, "n_features_in_", len(columns)), len(columns))
        columns = tracer(step, columns, trace)
    return columns


def _side_by_side(
    step: Any, branches: list[tuple[str, Any, list[Column]]], trace: Trace
) -> list[Column]:
    outputs: list[Column] = []
    for name, part, columns in branches:
        if not columns or (isinstance(part, str) and part == "drop"):
            continue
        made = follow(part, columns, trace)
        weight = (step.transformer_weights or {}).get(name)
        if weight is not None:
            made = [_weighted(form, weight) for form in trace.as_numbers(made)]
        outputs += made
    return outputs


def _weighted(form: AffineForm, weight: float) -> AffineForm:
    history = form.history.then(lambda x: x * weight, Warp().then("affine", 0, weight, 0))
    return form.rescaled(0.0, weight, 0.0, history)


def _column_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    places = step._transformer_to_input_indices
    branches = [
        (name, part, [columns[place] for place in places[name]])
        for name, part, _ in step.transformers_
    ]
    return _side_by_side(step, branches, trace)


def _union(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    branches = [(name, part, columns) for name, part in step.transformer_list]
    return _side_by_side(step, branches, trace)


def _selector(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    if not get_tags(step).input_tags.allow_nan:
        trace.reject_gaps(columns)
    return [columns[place] for place in step.get_support(indices=True)]


def _scaler(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    """(x - centre) · factor + shift."""
    if getattr(step, "clip", False):
        why = "with clip=True it is not affine"
        raise unsupported(step, why, "Set clip=False: the training rows are not changed by it.")
    if sklearn_class(step) is preprocessing.MinMaxScaler:
        forms = trace.as_numbers(columns, step.data_min_)
        return trace.scaled(step, forms, 0.0, dense(step.scale_), dense(step.min_))
    # StandardScaler records the mean even when it does not subtract it.
    middle = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    centre = dense(0.0 if middle is None else middle)
    forms = trace.as_numbers(columns, centre)
    if getattr(step, "mean_", None) is not None:
        trace.note_means(forms, step.mean_)
    return trace.scaled(
        step, forms, centre, 1 / dense(1.0 if step.scale_ is None else step.scale_), 0.0
    )


def _projection(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    """components_ @ (x - mean_), then PCA's whitening."""
    trace.reject_gaps(columns)
    matrix, mean = dense(step.components_), getattr(step, "mean_", None)
    forms = trace.as_numbers(columns, 0.0 if mean is None else mean)
    constants = np.array([form.constant for form in forms])
    if mean is not None:
        trace.note_means(forms, mean)
        constants -= mean
    shifts = matrix @ constants
    if sklearn_class(step) in (decomposition.PCA, decomposition.IncrementalPCA):
        if step.mean_.dtype == np.float32:
            # PCA projects its mean in float32, and the later steps were fitted with that error.
            shifts += matrix @ step.mean_ - (step.mean_[None] @ step.components_.T)[0]
        if step.whiten:
            spread = np.sqrt(step.explained_variance_)
            spread = np.maximum(spread, np.finfo(spread.dtype).eps)
            matrix, shifts = matrix / spread[:, None], shifts / spread
    symbols = list(dict.fromkeys(s for f in forms for s in f.terms if s not in trace.rejected))
    what = f"{type(step).__name__} on {len(forms):,} columns"
    require_memory(len(symbols) * (len(forms) + 16 * len(matrix)), what, _APPLY_IT_YOURSELF)
    mixed = (matrix @ tabulate(forms, symbols)).tolist()
    history = History(is_mixed=True, projected_in=step.components_.dtype.type)
    return [
        AffineForm(
            {s: weight for s, weight in zip(symbols, row, strict=True) if weight}, constant, history
        )
        for row, constant in zip(mixed, shifts, strict=True)
    ]


_TRACERS: dict[type, Callable[[Any, list[Column], Trace], list[Column]]] = {
    ColumnTransformer: _column_transformer,
    FeatureUnion: _union,
    preprocessing.FunctionTransformer: warps.function_transformer,
    preprocessing.PowerTransformer: warps.power_transformer,
    preprocessing.QuantileTransformer: warps.quantile_transformer,
    preprocessing.PolynomialFeatures: warps.mixing_transformer,
    preprocessing.Normalizer: warps.mixing_transformer,
    preprocessing.StandardScaler: _scaler,
    preprocessing.MinMaxScaler: _scaler,
    preprocessing.MaxAbsScaler: _scaler,
    preprocessing.RobustScaler: _scaler,
    preprocessing.OneHotEncoder: category_encoder,
    preprocessing.OrdinalEncoder: category_encoder,
    preprocessing.TargetEncoder: category_encoder,
    decomposition.PCA: _projection,
    decomposition.IncrementalPCA: _projection,
    decomposition.FastICA: _projection,
    decomposition.TruncatedSVD: _projection,
    random_projection.GaussianRandomProjection: _projection,
    random_projection.SparseRandomProjection: _projection,
    impute.SimpleImputer: imputers.simple_imputer,
    impute.MissingIndicator: imputers.missing_indicator,
    impute.KNNImputer: imputers.model_based_imputer,
    IterativeImputer: imputers.model_based_imputer,
}
