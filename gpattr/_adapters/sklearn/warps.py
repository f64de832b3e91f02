"""Transformers that are not affine: those of single columns, and those that mix columns."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from gpattr._adapters.sklearn.parts import dense, kind_of, unsupported
from gpattr._adapters.sklearn.tracing import Case, Column, Form, Trace
from gpattr._posterior.mixing import Monomials, UnitLength, Warps
from gpattr._posterior.warps import Warp

_FUNCTIONS = {getattr(np, kind): Warp().then(kind) for kind in ("log", "log1p", "exp", "expm1")}
_FUNCTIONS |= {getattr(np, kind): Warp().then(kind) for kind in ("sqrt", "cbrt", "arcsinh")}
_FUNCTIONS |= {f: Warp().then("log").then("affine", 0, f(np.e), 0) for f in (np.log2, np.log10)}
_ORDERS = {"l1": 1.0, "l2": 2.0, "max": np.inf}


def function_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    if step.validate:
        trace.reject_gaps(columns)
    if step.func is None or (step.func in (np.asarray, np.array) and not step.kw_args):
        return columns
    warp = _FUNCTIONS.get(step.func) if isinstance(step.func, np.ufunc) else None
    if warp is None or step.kw_args:
        known = ", ".join(f"np.{function.__name__}" for function in _FUNCTIONS)
        name = getattr(step.func, "__name__", step.func)
        raise unsupported(
            step,
            f"its function {name} is code that gpattr cannot read",
            f"Pass one of {known} itself, without kw_args. Or apply the function to X yourself, "
            "and explain the steps after it.",
        )
    return _warped(step, columns, [warp] * len(columns), trace)


def power_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    warps = [Warp().then(step.method.replace("-", "_"), power) for power in step.lambdas_]
    made = _warped(step, columns, warps, trace)
    if not step.standardize:
        return made
    forms, scaler = [trace.as_number(column) for column in made], step._scaler
    trace.note_means(forms, scaler.mean_)
    settings = zip(forms, dense(scaler.mean_), 1 / dense(scaler.scale_), strict=True)
    return [form.rescaled(centre, factor, 0.0) for form, centre, factor in settings]


def quantile_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    kind = "normal_quantile" if step.output_distribution == "normal" else "quantile"
    if not np.isfinite(step.quantiles_).all():
        raise unsupported(step, "a column was empty in training", "Drop that column, and refit.")
    warps = [Warp().then(kind, *knots, *step.references_) for knots in step.quantiles_.T]
    return _warped(step, columns, warps, trace)


def mixing_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    trace.reject_gaps(columns)
    forms = [trace.as_number(column) for column in columns]
    if kind_of(step) is preprocessing.Normalizer:
        return list(trace.mixed(type(step).__name__, UnitLength(_ORDERS[step.norm]), forms))
    # The constant and the columns themselves are affine, and tell the training mean.
    powers = dense(step.powers_)
    higher = powers[powers.sum(axis=1) > 1]
    products = iter(
        trace.mixed(type(step).__name__, Monomials(higher), forms) if len(higher) else ()
    )
    return [
        next(products) if row.sum() > 1 else forms[row.argmax()] if row.any() else Form({}, 1.0)
        for row in powers
    ]


def _warped(step: Any, columns: list[Column], warps: list[Warp], trace: Trace) -> list[Column]:
    forms = [trace.as_number(column) for column in columns]
    made = [_of_one_feature(form, warp, trace) for form, warp in zip(forms, warps, strict=True)]
    rest = [place for place, form in enumerate(made) if form is None]
    inputs, mixer = [forms[place] for place in rest], Warps(tuple(warps[place] for place in rest))
    trace.reject_gaps(inputs)
    cause = f"{type(step).__name__}, after a step that combines columns,"
    mixed = iter(trace.mixed(cause, mixer, inputs) if rest else ())
    return [next(mixed) if form is None else form for form in made]


def _of_one_feature(form: Form, warp: Warp, trace: Trace) -> Form | None:
    """None unless the column follows from one of the user's own features, by one route."""

    def at(value: float) -> float:
        return float(warp(np.float64(value)))

    if not form.terms:
        return Form({}, at(form.constant))
    feature, *others = form.features
    values = form.values
    if others or feature >= trace.n_features or len(values) > 1:
        return None
    if not values:
        cases = [*trace.levels.get(feature, [None]), Case.MISSING, Case.OTHER]
        if feature in trace.levels:
            return Form(_finite({(feature, c): at(form.holding((feature, c))) for c in cases}))
        present, absent = at(form.constant), at(form.holding((feature, Case.MISSING)))
        return Form({(feature, Case.MISSING): absent - present}, present)
    if len(form.terms) > 1 + ((feature, Case.MISSING) in form.terms):
        return None
    (case,), weight = values, form.terms[feature, values[0]]
    before = Warp() if case is Case.VALUE else case
    origin = trace.origins[feature] * (case is Case.VALUE)
    centre, shift = (
        (0.0, 0.0) if (weight, form.constant) == (1, origin) else (origin, form.constant)
    )
    whole = Warp(before.then("affine", centre, weight, shift).steps + warp.steps)
    gap = at(form.holding((feature, Case.MISSING)))
    return Form(_finite({(feature, whole): 1.0, (feature, Case.MISSING): gap}))


def _finite(terms: dict[Any, float]) -> dict[Any, float]:
    """NaN marks a case that later steps reject."""
    return {symbol: weight if np.isfinite(weight) else np.nan for symbol, weight in terms.items()}
