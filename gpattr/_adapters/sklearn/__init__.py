"""Fitted scikit-learn models as posteriors."""

import threading
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._adapters.sklearn.check import check
from gpattr._adapters.sklearn.encoding import EncodedColumns
from gpattr._adapters.sklearn.parts import unsupported
from gpattr._adapters.sklearn.tracing import Form, Trace
from gpattr._adapters.sklearn.wrappers import Head, column_names, heads
from gpattr._posterior import Mixture, Posterior

#: `catch_warnings` swaps process-wide filters, and two threads could restore each other's.
_WARNING_FILTERS = threading.Lock()


def convert(model: Any) -> Posterior:
    """Rebuild `model`, and check the result against its own predictions."""
    # The model is shown made-up rows. What it says about them is no news for the user.
    with _WARNING_FILTERS, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        names, named = column_names(model)
        trace = Trace(names)
        found = heads(model, trace.start(), trace)
        encoded = EncodedColumns(trace, [form for head in found for form in head.inputs], named)
        if not encoded.encoding.width:
            raise unsupported(model, "its preprocessing keeps no feature", "Keep at least one.")
        found = [_with_inputs(head, encoded) for head in found]
        check(model, found, encoded)
    readings = [head.reading for head in found]
    return Posterior(
        tuple(Mixture.of(component) for reading in readings for component in reading.components),
        encoded.encoding,
        encoded.training_mean(),
        readings[0].multi_output,
        readings[0].units,
        found[0].logarithm if len({head.logarithm for head in found}) == 1 else None,
        link=readings[0].link if len(readings) == 1 else None,
        output_names=readings[0].classes if len(readings) == 1 else None,
    )


def _with_inputs(head: Head, encoded: EncodedColumns) -> Head:
    ones = [Form({}, 1.0)] * (head.reading.components[0].basis.n_inputs - len(head.inputs))
    inputs = encoded.affine_map(head.inputs + ones)
    components = [replace(component, inputs=inputs) for component in head.reading.components]
    return replace(head, reading=replace(head.reading, components=components))
