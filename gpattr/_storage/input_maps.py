"""Warps and mixers as JSON records. The names here are part of the file format."""

from typing import Any

import numpy as np

from gpattr._posterior.mixing import Mixer, Monomials, UnitLength, Warps
from gpattr._posterior.warps import KINDS, Warp
from gpattr._storage.container import Record, require, typed
from gpattr._support.errors import UnsupportedModelError

_ORDERS = {"1": 1.0, "2": 2.0, "inf": np.inf}


def write_warp(warp: Warp) -> list[Any]:
    steps = [[kind, list(map(float, parameters))] for kind, parameters in warp.steps]
    try:
        _read_warp(steps)
    except ValueError as error:
        raise UnsupportedModelError(f"The model cannot be saved: {error}. Fit it again.") from None
    return steps


def read_warps(record: Record) -> tuple[Warp, ...]:
    if not typed(record, "warps", list):
        raise ValueError("its list of warps is empty")
    return tuple(map(_read_warp, record["warps"]))


def _read_warp(steps: Any) -> Warp:
    if type(steps) is not list or not all(type(s) is list and len(s) == 2 for s in steps):
        raise ValueError("a warp is not a list of steps, each a kind and its parameters")
    for kind, parameters in steps:
        if type(kind) is not str or kind not in KINDS:
            raise ValueError(f"it has a transform of the unknown kind {kind!r}")
        if not _are_valid(kind, parameters):
            raise ValueError(f"the parameters of its {kind} transform are not valid")
    return Warp(tuple((kind, tuple(map(float, parameters))) for kind, parameters in steps))


def _are_valid(kind: str, parameters: Any) -> bool:
    if type(parameters) is not list or not all(type(p) in (int, float) for p in parameters):
        return False
    values, count = np.array(parameters, dtype=np.float64), KINDS[kind].n_parameters
    if not np.isfinite(values).all():
        return False
    if count is None:
        if not len(values) or len(values) % 2:
            return False
        # Interpolation is silently wrong among unsorted knots. Percentiles may dip by rounding.
        table = values.reshape(2, -1)
        return bool(np.all(np.diff(table) >= -1e-12 * np.abs(table).max(axis=1, keepdims=True)))
    if len(values) != count:
        return False
    if kind == "clip":
        return bool(values[0] <= values[1])
    return kind not in ("kumaraswamy", "soft_round") or bool(np.all(values > 0))


def write_mixer(mixer: Mixer) -> Record:
    if isinstance(mixer, Monomials):
        return {"kind": "monomials", "powers": mixer.powers.astype(int).tolist()}
    if isinstance(mixer, UnitLength):
        return {"kind": "unit_length", "order": f"{mixer.order:g}"}
    return {"kind": "warps", "warps": list(map(write_warp, mixer.warps))}


def read_mixer(record: Record, n_inputs: int) -> Mixer:
    kind = typed(record, "kind", str)
    stage = f"the {kind} stage"
    if kind == "unit_length":
        require(n_inputs and typed(record, "order", str) in _ORDERS, stage)
        return UnitLength(_ORDERS[record["order"]])
    if kind == "warps":
        require(len(warps := read_warps(record)) == n_inputs, stage)
        return Warps(warps)
    if kind == "monomials":
        rows = typed(record, "powers", list)
        require(rows and all(type(row) is list and len(row) == n_inputs for row in rows), stage)
        require(all(type(power) is int and power >= 0 for row in rows for power in row), stage)
        return Monomials(np.array(rows, dtype=np.float64))
    raise ValueError(f"its input map has a stage of the unknown kind {kind!r}")
