"""Transformers that are not affine: those of single columns, and those that mix columns."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import preprocessing

from gpattr._adapters.sklearn.parts import dense, sklearn_class, unsupported
from gpattr._adapters.sklearn.quantiles import quantile_warps
from gpattr._adapters.sklearn.tracing import AffineForm, Case, Column, Trace, UnknownDtype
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
    return warped(step, columns, [warp] * len(columns), trace)


def power_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    warps = [Warp().then(step.method.replace("-", "_"), power) for power in step.lambdas_]
    unscaled = copy.copy(step).set_params(standardize=False)
    made = warped(unscaled, columns, warps, trace)
    if not step.standardize:
        return made
    forms, scaler = trace.as_numbers(made), step._scaler
    trace.note_means(forms, scaler.mean_)
    return trace.scaled(scaler, forms, dense(scaler.mean_), 1 / dense(scaler.scale_), 0.0)


def quantile_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    warps = quantile_warps(step, trace.as_numbers(columns), trace)
    return warped(step, columns, warps, trace)


def mixing_transformer(step: Any, columns: list[Column], trace: Trace) -> list[Column]:
    trace.reject_gaps(columns)
    forms = trace.as_numbers(columns)
    if sklearn_class(step) is preprocessing.Normalizer:
        if id(step) in trace.float32_steps:
            forms = [_with_float32_zero(form, trace) for form in forms]
        made = trace.mixed(type(step).__name__, UnitLength(_ORDERS[step.norm]), forms)
        trace.unknown_dtypes.append(UnknownDtype(step, {f for form in made for f in form.features}))
        return list(made)
    # The constant and the columns themselves stay affine, so their training means can be read.
    powers = dense(step.powers_)
    higher = powers[powers.sum(axis=1) > 1]
    products = trace.mixed(type(step).__name__, Monomials(higher), forms) if len(higher) else []
    affine = [
        forms[row.argmax()] if row.any() else AffineForm({}, 1.0) for row in powers if row.sum() < 2
    ]
    return [*affine, *products]  # scikit-learn orders its outputs by degree.


def _with_float32_zero(form: AffineForm, trace: Trace) -> AffineForm:
    """A Normalizer leaves a row shorter than 10 eps as it is, and scales any other to length 1.

    So our column must be exactly 0 where the model's float32 one is. It is also scaled by
    float64's eps over float32's, so that the same rows count as short.
    """
    history, zero = form.history, np.zeros(1)
    centre = 0.0
    first, last = history.preimage(zero, zero, (np.float32,) * len(history.steps), np.float32)
    if first[0] <= last[0] and not history.is_mixed:
        # Where several numbers give 0, rows hold the one that the scaler has recorded.
        origin = trace.origins.get(min(form.features, default=-1), 0.0)
        start = dense(np.float32(np.clip(origin, first, last)))
        trace.note_jumps(form, start, np.float32)
        centre = float(history.warp(start)[0])
    return form.rescaled(centre, 2.0**-29, 0.0, history)


def warped(step: Any, columns: list[Column], warps: list[Warp], trace: Trace) -> list[Column]:
    forms = trace.as_numbers(columns)
    made = [_of_one_feature(form, warp, trace) for form, warp in zip(forms, warps, strict=True)]
    # A column that depends on several features cannot be warped in the encoding.
    rest = [place for place, form in enumerate(made) if form is None]
    inputs = [forms[place] for place in rest]
    mixer = Warps(tuple(warps[place] for place in rest))
    trace.reject_gaps(inputs)
    cause = f"{type(step).__name__}, after a step that combines columns,"
    mixed = iter(trace.mixed(cause, mixer, inputs) if rest else ())
    return [
        replace(new or next(mixed), history=trace.history_after(step, place, form, warp))
        for place, (form, warp, new) in enumerate(zip(forms, warps, made, strict=True))
    ]


def _of_one_feature(form: AffineForm, warp: Warp, trace: Trace) -> AffineForm | None:
    """The warped column, or None unless it is a function of just one of the user's features."""

    def at(value: float) -> float:
        return float(warp(np.float64(value)))

    if not form.terms:
        return AffineForm({}, at(form.constant))
    feature, *others = form.features
    values = form.value_cases
    if others or feature >= trace.n_features or len(values) > 1:
        return None
    if not values:
        if feature in trace.levels:
            cases = [*trace.levels[feature], Case.MISSING, Case.OTHER]
            terms = {(feature, case): at(form.value_for((feature, case))) for case in cases}
            return AffineForm(_finite(terms))
        present, absent = at(form.constant), at(form.value_for((feature, Case.MISSING)))
        return AffineForm({(feature, Case.MISSING): absent - present}, present)
    if len(form.terms.keys() - {(feature, Case.MISSING)}) > 1:
        return None
    (case,) = values
    weight = form.terms[feature, case]
    before = Warp() if case is Case.VALUE else case
    origin = trace.origins[feature] if case is Case.VALUE else 0.0
    if (weight, form.constant) != (1, origin):
        before = before.then("affine", origin, weight, form.constant)
    whole = Warp(before.steps + warp.steps)
    gap = at(form.value_for((feature, Case.MISSING)))
    return AffineForm(_finite({(feature, whole): 1.0, (feature, Case.MISSING): gap}))


def _finite(terms: dict[Any, float]) -> dict[Any, float]:
    """NaN marks a case that later steps reject."""
    return {symbol: weight if np.isfinite(weight) else np.nan for symbol, weight in terms.items()}
