"""Transformers that are not affine: those of single columns, and those that mix columns."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import preprocessing

from gpattr._adapters.sklearn.parts import dense, kind_of, unsupported
from gpattr._adapters.sklearn.quantiles import quantile_warps
from gpattr._adapters.sklearn.tracing import Case, Column, Form, Trace, Undecided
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
    unscaled = copy.copy(step).set_params(standardize=False)
    made = _warped(unscaled, columns, warps, trace)
    if not step.standardize:
        return made
    forms, scaler = [trace.as_number(column) for column in made], step._scaler
    trace.note_means(forms, scaler.mean_)
    return trace.scaled(scaler, forms, dense(scaler.mean_), 1 / dense(scaler.scale_), 0.0)


def quantile_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    warps = quantile_warps(step, [trace.as_number(column) for column in columns], trace)
    return _warped(step, columns, warps, trace)


def mixing_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    trace.reject_gaps(columns)
    forms = [trace.as_number(column) for column in columns]
    if kind_of(step) is preprocessing.Normalizer:
        if id(step) in trace.float32_steps:
            forms = [_with_float32_zero(form, trace) for form in forms]
        made = trace.mixed(type(step).__name__, UnitLength(_ORDERS[step.norm]), forms)
        trace.undecided.append(Undecided(step, {f for form in made for f in form.features}))
        return list(made)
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


def _with_float32_zero(form: Form, trace: Trace) -> Form:
    """A Normalizer leaves a row shorter than 10 eps as it is, and makes any other a unit long.

    So the column must be 0 where the model's is, and is scaled by the ratio of the two eps.
    """
    route, zero, centre = form.route, np.zeros(1), 0.0
    first, last = route.preimage(zero, zero, (np.float32,) * len(route.steps), np.float32)
    if first[0] <= last[0] and not route.is_mixed:
        # Where several numbers give 0, rows hold the one that the scaler has recorded.
        origin = trace.origins.get(min(form.features, default=-1), 0.0)
        start = dense(np.float32(np.clip(origin, first, last)))
        trace.note_jumps(form, start, np.float32)
        centre = float(route.warp(start)[0])
    return form.rescaled(centre, 2.0**-29, 0.0, route)


def _warped(step: Any, columns: list[Column], warps: list[Warp], trace: Trace) -> list[Column]:
    forms = [trace.as_number(column) for column in columns]
    made = [_of_one_feature(form, warp, trace) for form, warp in zip(forms, warps, strict=True)]
    rest = [place for place, form in enumerate(made) if form is None]
    inputs, mixer = [forms[place] for place in rest], Warps(tuple(warps[place] for place in rest))
    trace.reject_gaps(inputs)
    cause = f"{type(step).__name__}, after a step that combines columns,"
    mixed = iter(trace.mixed(cause, mixer, inputs) if rest else ())
    return [
        replace(new or next(mixed), route=trace.passed(step, place, form, warp))
        for place, (form, warp, new) in enumerate(zip(forms, warps, made, strict=True))
    ]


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
