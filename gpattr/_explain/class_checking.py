"""Testing a classifier's probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._backends.prediction import predictor
from gpattr._inputs.cells import labels_of
from gpattr._inputs.table import Table
from gpattr._inputs.targets import one_column
from gpattr._posterior import Posterior
from gpattr._results.labels import Labels
from gpattr._support.checks import is_number
from gpattr._support.types import Indices


def read_observed(
    model: Any, posterior: Posterior, y: Any, n_rows: int
) -> tuple[np.ndarray, Indices]:
    """The model's classes, and the position of each row's among them."""
    labels, names = labels_of(one_column(y, n_rows)), posterior.output_names
    classes = getattr(model, "classes_", None)
    if classes is None:
        classes = list(names or [1])
        if len(classes) == 1:  # Only the second class has a name.
            others = [label for label in labels if position_among(label, classes) < 0]
            first = next((label for label in others if label is not None), "other")
            classes = [first if names else 0, *classes]
        classes = np.fromiter(classes, dtype=object)
    codes = {label: position_among(label, classes) for label in dict.fromkeys(labels)}
    for label in (label for label, code in codes.items() if code < 0):
        found = "a missing value" if label is None else repr(label)
        known = list(names or [0, 1]) if not hasattr(model, "classes_") else classes.tolist()
        raise ValueError(
            f"y has {found} at row {labels.index(label)}, but the model's classes include "
            f"only {known}."
        )
    return np.asarray(classes), np.array([codes[label] for label in labels], dtype=np.intp)


def position_among(label: Any, classes: Any) -> int:
    """-1 if it is none of them. A stored class is text, which a number matches by its value."""
    spellings = {str(label)}
    if is_number(label):
        spellings |= {str(float(label)), f"{float(label):.15g}"}
    found = (k for k, own in enumerate(classes) if own == label or str(own) in spellings)
    return -1 if label is None else next(found, -1)


def labels_of_check(posterior: Posterior, table: Table, method: str, note: str = "") -> Labels:
    executor = predictor(posterior, table, "none")
    labels = Labels.of(posterior, executor.rule, executor.baseline, posterior.encoding.names)
    return replace(
        labels.for_output(0), method=method, units="probability", notes=[note], output_names=None
    )
