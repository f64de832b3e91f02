"""Testing any model on held-out rows, or by cross-validation."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._backends.prediction import predict_classes
from gpattr._explain.class_checking import labels_of_check, read_observed
from gpattr._explain.observations import Predicted, predict_rows
from gpattr._explain.refitting import Refitter
from gpattr._inputs.outputs import target_names
from gpattr._inputs.table import Table
from gpattr._inputs.targets import read_classes, read_targets
from gpattr._posterior import Encoding, Posterior, Sigmoid
from gpattr._results.check import Check, HeldOut, warn_if_miscalibrated
from gpattr._results.class_check import ClassCheck, unreliability
from gpattr._results.labels import Labels
from gpattr._results.text import count
from gpattr._support.checks import as_floats, positive_floats, refusal
from gpattr._support.errors import CalibrationWarning, UnsupportedModelError, warn
from gpattr._support.types import Array, Indices


def check(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    noise_variance: Any = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> Any:
    """R², RMS error and the coverage of 95% intervals, on rows that the model has not seen.

    A classifier gets a `ClassCheck` instead, with its log loss, its AUC and its reliability.

    With `cv`, no spare rows are needed: each row is predicted by a copy of the model that was
    fitted without it. The model itself is never changed.

    A `CalibrationWarning` says when the coverage is far from 95%, or when probabilities do not come
    true. A model of log(y) is checked in the units of y.

    Parameters
    ----------
    model
        Any model that `Explainer` takes. With `cv`, it is an estimator from gpattr or
        scikit-learn, or a pipeline, and need not be fitted.
    X : (P, D) array or table
        Rows that the model was not fitted to. With `cv`, all the rows that you have.
    y : (P,) array, or (P, outputs)
        Their observed targets or classes. With several targets, a row may lack some.
    cv : int, splitter or iterable of (train, test) positions, optional
        A number of folds, such as 5. They are shuffled in the same way at every call, and rows
        with equal features share one. A scikit-learn splitter, or your own splits, must test
        every row once.
    noise_variance : float or array like y, optional
        The variance of these rows' noise, in place of the model's own. For a model of log(y), it
        is that of the logarithm. It sets the intervals, and the fits of `cv` do not use it.
    progress, n_threads
        As in calling an `Explainer`.
    """
    posterior = to_posterior(model) if cv is None else None
    if isinstance(posterior.link, Sigmoid) if posterior else hasattr(model, "predict_proba"):
        if noise_variance is not None:
            raise refusal("noise_variance", "is for a regression model. Leave it out for classes.")
        classes = (
            _test_classes(model, posterior, X, y)
            if posterior
            else _cross_validate_classes(Refitter(model, X), y, cv, progress)
        )
        if finding := unreliability(classes):
            warn(finding, CalibrationWarning)
        return classes
    if posterior:
        report = _test(model, posterior, X, y, noise_variance, progress, n_threads)
    else:
        report = _cross_validate(Refitter(model, X), y, cv, noise_variance, progress, n_threads)
    warn_if_miscalibrated(report)
    return report


def _test(
    model: Any,
    posterior: Posterior,
    X: Any,
    y: Any,
    noise_variance: Any,
    progress: bool | None,
    n_threads: int | None,
) -> Check:
    table = Table(X, posterior.encoding, "X", posterior.takes_gaps)
    _require_regression(posterior, y)
    shape = (len(table), *posterior.output_shape)
    y = _like_targets(_observed(y), "y", shape)
    if not len(table):
        raise ValueError("X has no rows. A check needs at least one.")
    given = None if noise_variance is None else _read_noise(noise_variance, shape)
    table.report_unknown_levels()
    found = predict_rows(model, posterior, table, slice(None), given, None, progress, n_threads)
    return _report(found.labels, y, [found])


def _cross_validate(
    refitter: Refitter,
    y: Any,
    cv: Any,
    noise_variance: Any,
    progress: bool | None,
    n_threads: int | None,
) -> Check:
    names: tuple[str, ...] | None = target_names(y, [])
    if refitter.fitted:
        _require_regression(refitter.fitted, y)
        names = refitter.fitted.output_names or names
    y = _observed(y)
    shape = (refitter.n_rows, *(y.shape[1:2] if y.shape[1:] != (1,) else ()))
    y = _like_targets(y, "y", shape)
    noise = None if noise_variance is None else _read_noise(noise_variance, shape)
    folds: list[Predicted] = []
    fold, n_unknown = np.zeros(len(y), np.intp), 0
    for split, posterior in refitter.fits(y, cv, progress):
        _require_regression(posterior, y)
        rows = split[1]
        table, is_unknown = _with_average_levels(refitter.take(), posterior, rows)
        given, extra = None if noise is None else noise[rows], refitter.extra_noise(split)
        fold[rows], n_unknown = len(folds), n_unknown + int(is_unknown.sum())
        folds.append(predict_rows(None, posterior, table, rows, given, extra, False, n_threads))
    # A search over models may choose one without intervals in just some folds.
    labels = next((f.labels for f in folds if f.labels.why_no_variance), folds[0].labels)
    notes = [_note_on_levels(n_unknown)] * len(labels.shares)
    labels = replace(labels, method="cross_validated", output_names=names, notes=notes)
    return _report(labels, y, folds, fold)


def _test_classes(model: Any, posterior: Posterior, X: Any, y: Any) -> ClassCheck:
    if not len(table := Table(X, posterior.encoding, "X", posterior.takes_gaps)):
        raise ValueError("X has no rows. A check needs at least one.")
    observed = read_observed(model, posterior, y, len(table))
    table.report_unknown_levels()
    labels = labels_of_check(posterior, table, "held_out")
    return ClassCheck(labels, *observed, predict_classes(posterior, table))


def _cross_validate_classes(
    refitter: Refitter, y: Any, cv: Any, progress: bool | None
) -> ClassCheck:
    classes, codes = read_classes(y, refitter.n_rows)
    found, fold, n_unknown = np.zeros((len(codes), len(classes))), np.zeros_like(codes), 0
    for k, ((fitted, rows), posterior) in enumerate(refitter.fits(classes[codes], cv, progress)):
        table, is_unknown = _with_average_levels(refitter.take(), posterior, rows)
        # A class that a fit never saw keeps a probability of 0.
        found[np.ix_(rows, np.unique(codes[fitted]))] = predict_classes(posterior, table)
        fold[rows], n_unknown = k, n_unknown + int(is_unknown.sum())
    labels = labels_of_check(posterior, table, "cross_validated", _note_on_levels(n_unknown))
    return ClassCheck(labels, classes, codes, found, fold)


def _note_on_levels(n_unknown: int) -> str:
    which = f"For {count(n_unknown, 'row')}, the fit had not seen the level of a category"
    return f"{which}, and took the average level." if n_unknown else ""


def _observed(y: Any) -> Array:
    is_several = np.ndim(y) == 2 and np.shape(y)[1] > 1
    return read_targets(y, len(y)) if is_several else as_floats(y, "y")


def _with_average_levels(X: Any, posterior: Posterior, rows: Indices) -> tuple[Table, np.ndarray]:
    """These rows encoded, and which have a level that the model refuses. They get an even blend."""
    encoding = posterior.encoding
    accepting = [replace(f, accepts_gaps=True) if f.levels else f for f in encoding.features]
    wider = replace(encoding, features=tuple(accepting))
    encoded = Table(X, wider, "X", posterior.takes_gaps).encode()[rows]
    is_unknown, added = np.zeros(len(encoded), bool), []
    for feature, span in zip(encoding.features, wider.spans, strict=True):
        if feature.levels and not (feature.accepts_gaps or feature.ignored):
            added.append(other := span.stop - 1)
            encoded[:, span.start : other] += encoded[:, [other]] / len(feature.levels)
            is_unknown |= encoded[:, other] > 0
    plain = Encoding.numeric(encoding.width)
    return Table(np.delete(encoded, added, axis=1), plain, "X", posterior.takes_gaps), is_unknown


def _report(labels: Labels, y: Array, parts: list[Predicted], fold: Indices | None = None) -> Check:
    y = y.reshape(len(y), -1)
    prediction = np.empty_like(y)
    for part in parts:
        prediction[part.predictives[0].rows] = part.prediction
    outputs = [
        HeldOut(y[:, k], prediction[:, k], [part.predictives[k] for part in parts])
        for k in range(y.shape[1])
    ]
    return Check(labels, outputs, fold)


def _require_regression(posterior: Posterior, y: Any) -> None:
    link = posterior.link
    # Where the model does not say what it is for, only y shows that.
    if not link.is_regression and (
        not link.may_be_identity or np.isin(as_floats(y, "y"), (0, 1)).all()
    ):
        raise UnsupportedModelError(
            f"The model gives {link.units}, and gpattr does not know how that relates to y. "
            "check takes a regression model, or a classifier with probabilities."
        )


def _like_targets(values: Array, name: str, shape: tuple[int, ...]) -> Array:
    if values.shape not in (shape, (*shape, 1)):
        raise ValueError(
            f"{name} must have shape {shape}, for X's rows and any outputs; got {values.shape}."
        )
    return values.reshape(shape)


def _read_noise(noise_variance: Any, shape: tuple[int, ...]) -> Array:
    """(P, outputs)."""
    given = positive_floats(np.ravel(noise_variance), "noise_variance", allow_zero=True)
    given = np.full(shape, given) if given.size == 1 else given.reshape(np.shape(noise_variance))
    return _like_targets(given, "noise_variance", shape).reshape(shape[0], -1)
