"""Fitted scikit-learn models as posteriors."""

import threading
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._adapters.sklearn.background import with_background
from gpattr._adapters.sklearn.check import check
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.own import is_own
from gpattr._adapters.sklearn.parts import unsupported
from gpattr._adapters.sklearn.precision import traced
from gpattr._adapters.sklearn.tracing import Form
from gpattr._adapters.sklearn.wrappers import Head, column_names, steps_of
from gpattr._posterior import Mixture, Posterior, Sigmoid
from gpattr._posterior.observation import LOG_ODDS

#: `catch_warnings` swaps process-wide filters, and two threads could restore each other's.
_WARNING_FILTERS = threading.Lock()


def convert(model: Any) -> Posterior:
    """Rebuild `model`, and check the result against its own predictions."""
    first, *rest = steps_of(model)
    if is_own(first) and not rest:
        return to_posterior(first)
    # The model is shown made-up rows. What it says about them is no news for the user.
    with _WARNING_FILTERS, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        columns, named = column_names(model)
        trace, found = traced(model, columns)
        encoded = EncodedColumns(trace, [form for head in found for form in head.inputs], named)
        if not encoded.encoding.width:
            raise unsupported(model, "its preprocessing keeps no feature", "Keep at least one.")
        found = [_with_inputs(head, encoded) for head in found]
        check(model, found, encoded)
    readings = [head.reading for head in found]
    outputs = tuple(output for reading in readings for output in reading.outputs)
    names = tuple(name for reading in readings for name in reading.names or ())
    posterior = Posterior(
        outputs,
        encoded.encoding,
        encoded.training_mean(),
        readings[0].multi_output,
        output_names=names if len(set(names)) == len(outputs) else None,
    )
    # A link that shares out one probability cannot span several classifiers' sets of classes.
    if isinstance(posterior.link, Sigmoid) and len(readings) not in (1, len(outputs)):
        posterior = posterior.with_link(LOG_ODDS)
    return with_background(posterior, found, encoded)


def _with_inputs(head: Head, encoded: EncodedColumns) -> Head:
    ones = [Form({}, 1.0)] * (head.reading.components[0].basis.n_inputs - len(head.inputs))
    inputs = encoded.input_map(head.inputs + ones)
    reading = head.reading
    components = [replace(c.observed(link=reading.link), inputs=inputs) for c in reading.components]
    return replace(head, reading=replace(reading, components=components))
