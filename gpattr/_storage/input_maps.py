"""Warps and mixers as JSON records. The names here are part of the file format."""

from typing import Any

import numpy as np

from gpattr._posterior.mixing import Mixer, Monomials, UnitLength, Warps
from gpattr._posterior.warps import KINDS, Warp
from gpattr._storage.container import Record, typed

_ORDERS = {"1": 1.0, "2": 2.0, "inf": np.inf}


def write_warp(warp: Warp) -> list[Any]:
    return [[kind, list(parameters)] for kind, parameters in warp.steps]


def read_warp(steps: Any) -> Warp:
    warp = Warp()
    for kind, stored in steps:
        values, count = np.array(stored, dtype=np.float64), KINDS[kind].n_parameters
        fits = values.size == count if count is not None else values.size and values.size % 2 == 0
        if values.ndim != 1 or not fits or not np.isfinite(values).all():
            raise ValueError(f"the parameters of its {kind} transform are not valid")
        warp = warp.then(kind, *values)
    return warp


def write_mixer(mixer: Mixer) -> Record:
    if isinstance(mixer, Monomials):
        return {"kind": "monomials", "powers": mixer.powers.astype(int).tolist()}
    if isinstance(mixer, UnitLength):
        return {"kind": "unit_length", "order": f"{mixer.order:g}"}
    return {"kind": "warps", "warps": list(map(write_warp, mixer.warps))}


def read_mixer(record: Record, n_inputs: int) -> Mixer:
    if record["kind"] == "unit_length":
        return UnitLength(_ORDERS[record["order"]])
    if record["kind"] == "warps" and len(warps := typed(record, "warps", list)) == n_inputs:
        return Warps(tuple(map(read_warp, warps)))
    if record["kind"] == "monomials":
        powers = np.array(record["powers"], dtype=np.float64)
        if powers.shape[1:] == (n_inputs,) and np.all((powers >= 0) & (powers % 1 == 0)):
            return Monomials(powers)
    raise ValueError("a step of its input map does not fit the rest of the model")
