"""Fitted scikit-learn models as posteriors."""

from dataclasses import replace
from typing import Any

from gpattr._adapters import to_posterior
from gpattr._adapters.probing import quietly
from gpattr._adapters.sklearn.background import with_background
from gpattr._adapters.sklearn.check import check
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.estimators import Estimator
from gpattr._adapters.sklearn.gpattr_models import is_gpattr_model
from gpattr._adapters.sklearn.parts import unsupported
from gpattr._adapters.sklearn.precision import trace_in_fitted_dtypes
from gpattr._adapters.sklearn.tracing import AffineForm
from gpattr._adapters.sklearn.wrappers import column_names, steps_of
from gpattr._posterior import Posterior, Sigmoid
from gpattr._posterior.observation import LOG_ODDS


def convert(model: Any) -> Posterior:
    """Rebuild `model`, and check the result against its own predictions."""
    first, *rest = steps_of(model)
    if is_gpattr_model(first) and not rest:
        return to_posterior(first)
    with quietly():
        columns, named = column_names(model)
        trace, estimators = trace_in_fitted_dtypes(model, columns)
        encoded = EncodedColumns(trace, [form for e in estimators for form in e.inputs], named)
        if not encoded.encoding.width:
            raise unsupported(model, "its preprocessing keeps no feature", "Keep at least one.")
        estimators = [_with_input_map(estimator, encoded) for estimator in estimators]
        check(model, estimators, encoded)
    outputs = tuple(output for estimator in estimators for output in estimator.outputs)
    names = tuple(name for estimator in estimators for name in estimator.names)
    posterior = Posterior(
        outputs,
        encoded.encoding,
        encoded.training_mean(),
        multi_output=len(outputs) > 1 or estimators[0].keeps_output_axis,
        output_names=names if len(set(names)) == len(outputs) else None,
    )
    # A Sigmoid normalises over all outputs, which is wrong for several multi-class classifiers.
    if isinstance(posterior.link, Sigmoid) and len(estimators) not in (1, len(outputs)):
        posterior = posterior.with_link(LOG_ODDS)
    return with_background(posterior, estimators, encoded)


def _with_input_map(estimator: Estimator, encoded: EncodedColumns) -> Estimator:
    inputs = encoded.input_map(
        estimator.inputs + [AffineForm({}, 1.0)] * estimator.n_constant_inputs
    )
    return estimator.with_each(lambda component: replace(component, inputs=inputs))
