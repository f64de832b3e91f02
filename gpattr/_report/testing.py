"""The fairest test that a model and its rows allow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpattr._explain.checking import check
from gpattr._explain.leave_one_out import leave_one_out
from gpattr._explain.overlap import find_overlap
from gpattr._explain.refitting import Refitter, is_refittable
from gpattr._inputs.folds import group_equal_rows
from gpattr._posterior import Logarithm
from gpattr._posterior.diagnostics import sample_of
from gpattr._report.listing import Centres
from gpattr._report.subject import Subject
from gpattr._results.check import Check, through_link
from gpattr._results.class_check import ClassCheck
from gpattr._results.text import count
from gpattr._support.errors import silenced
from gpattr._support.types import Indices

#: Up to this many rows there are five folds. Beyond it, half of the rows give nearly the same fit.
_MOST_FOR_FIVE_FOLDS = 5000
_MOST_ROWS = 100_000
#: With less of the training table than this, copies would be far worse than the model.
_LEAST_SHARE = 0.8


class Test(NamedTuple):
    #: One for each target. It is empty if there could be no test.
    checks: Sequence[Check | ClassCheck]
    #: How it was made, or why not.
    method: str


def test_of(subject: Subject, n_threads: int | None) -> Test:
    posterior, P = subject.posterior, len(subject.values)
    link = posterior.link
    if not (link.is_regression or subject.has_classes):
        return Test([], f"It gives its {link.units}, which cannot be compared with observations.")
    if subject.y is None or (posterior.trials and subject.X is posterior.trials.X):
        return _from_weights(subject) or Test([], "No observed values were given.")
    if subject.origin.estimator is not None:
        return _cross_validated(subject, n_threads)
    overlap = find_overlap(posterior, subject.encoded)
    if overlap.is_complete and not overlap.is_training_table:
        return _as_it_is(subject, np.flatnonzero(~overlap.is_seen), n_threads, "")
    largest = max(len(component.basis.centres) for component in posterior.components)
    if is_refittable(subject.model) and _LEAST_SHARE * largest <= P:
        return _cross_validated(subject, n_threads)
    if found := _from_weights(subject):
        return found
    if overlap.is_training_table or overlap.is_seen.any():
        return Test([], "It has seen these rows, and cannot be fitted again without them.")
    doubt = " The model does not record its rows. If it was fitted to these, that flatters it."
    return _as_it_is(subject, np.arange(P), n_threads, doubt)


def _observed(subject: Subject, rows: Indices) -> Any:
    """A single column has the shape in which other libraries take it."""
    y = subject.observed[rows]
    return np.array(y[:, 0].tolist()) if y.shape[1] == 1 else y


def _each(found: Check | ClassCheck) -> list[Check | ClassCheck]:
    return [found.output(k) for k in range(found.n_outputs)]


def _as_it_is(subject: Subject, rows: Indices, n_threads: int | None, doubt: str) -> Test:
    rows = sample_of(rows, _MOST_ROWS)
    with silenced():  # The report says what the check would warn of.
        X, y = subject.values[rows], _observed(subject, rows)
        model = subject.posterior if subject.posterior.trials else subject.model
        found = check(model, X, y, progress=False, n_threads=n_threads)
    return Test(_each(found), f"The model predicted {count(len(rows), 'new row')}.{doubt}")


def _cross_validated(subject: Subject, n_threads: int | None) -> Test:
    model, link, P = subject.fitted, subject.posterior.link, len(subject.values)
    rows = np.sort(sample_of(np.arange(P), _MOST_ROWS))
    y, is_log = _observed(subject, rows), model is not subject.model and isinstance(link, Logarithm)
    n_settings = group_equal_rows(list(subject.encoded[rows].T)).max() + 1
    n_folds = min(5 if len(rows) <= _MOST_FOR_FIVE_FOLDS else 2, int(n_settings))
    try:
        with silenced():
            X = subject.X if len(rows) == P else Refitter(model, subject.X).take(rows)
            y = np.log(y) if is_log else y
            found = check(model, X, y, cv=max(n_folds, 2), progress=False, n_threads=n_threads)
    except ValueError as error:  # As with very few rows. The rest of the report still holds.
        why = f"Cross-validation failed: {subject.origin.wording(error.args[0])}"
        return _from_weights(subject) or Test([], why)
    which = f"The {P:,} rows" if len(rows) == P else f"A random {len(rows):,} of the {P:,} rows"
    method = (
        f"{which} were split into {n_folds} parts, and each part was predicted by a new fit to the "
        "rest. That is called cross-validation."
    )
    return Test(_each(through_link(found, link) if is_log else found), method)


def _from_weights(subject: Subject) -> Test | None:
    posterior, checks = subject.posterior, []
    for output, mixture in enumerate(posterior.outputs):
        first = mixture.components[0]
        centres = Centres.of(posterior, first)
        rows = np.arange(len(first.basis.centres)) if centres is None else centres.own
        if (found := leave_one_out(posterior, output, rows)) is None:
            return None
        checks.append(found)
    method = (
        "Each of the model's own rows was predicted from all the others. How smooth and how noisy "
        "the data are was learnt from every row, so this flatters the model, most of all if rows "
        "are few or repeated."
    )
    return Test(checks, method)
