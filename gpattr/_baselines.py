"""What the points are explained against: one row, a row for each point, or a background."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._errors import BaselineWarning, warn
from gpattr._posterior import Component, Encoding, Feature, FourierBasis, KernelBasis, Posterior
from gpattr._table import Table, as_mapping
from gpattr._types import Array
from gpattr._validation import is_number

#: The variance costs the square of this for each point.
MAX_BACKGROUND_ROWS = 1000
#: A baseline less correlated than this with every training row is out of the data's reach.
_FAR_CORRELATION = 1e-3


@dataclass(frozen=True, eq=False)
class SharedBaseline:
    """The same M rows for every point. M is 1 unless they are a background."""

    encoded: Array  # (M, E)
    shown: np.ndarray  # (D,), or (M, D) for a background

    @property
    def n_legs(self) -> int:
        return len(self.encoded)

    def starts(self, rows: slice) -> Array:
        return self.encoded[None]

    def take(self, rows: Any) -> "SharedBaseline":
        return self


@dataclass(frozen=True, eq=False)
class OwnBaselines:
    """One row for each point."""

    table: Table
    n_legs = 1

    @property
    def shown(self) -> np.ndarray:
        return self.table.values()

    def starts(self, rows: slice) -> Array:
        return self.table.encode(rows)[:, None]

    def take(self, rows: Any) -> "OwnBaselines":
        return OwnBaselines(self.table.take(rows))


Baseline = SharedBaseline | OwnBaselines


def read_baseline(baseline: Any, posterior: Posterior) -> Baseline:
    encoding = posterior.encoding
    named = {} if baseline is None else as_mapping(baseline)
    if named is not None and (encoding.named or isinstance(baseline, Mapping | None)):
        encoded = _from_mapping(named, posterior)
        return SharedBaseline(encoded[None], _decoded(encoded, encoding))
    if is_number(baseline):
        baseline = [baseline] * len(encoding.features)
    table = Table(baseline, encoding, "baseline")
    if len(table) == 1:
        return SharedBaseline(table.encode().copy(), table.values()[0].copy())
    table.check()
    return OwnBaselines(table)


def read_background(background: Any, encoding: Encoding) -> SharedBaseline:
    table = Table(background, encoding, "background")
    if not 1 <= len(table) <= MAX_BACKGROUND_ROWS:
        raise ValueError(
            f"background has {len(table):,} rows, and must have from 1 to "
            f"{MAX_BACKGROUND_ROWS:,}. A random sample of 20 to 100 rows is usually enough."
        )
    return SharedBaseline(table.encode().copy(), table.values().copy())


def _from_mapping(values: Mapping[str, Any], posterior: Posterior) -> Array:
    """The named features as given, and the rest at the training mean."""
    encoding = posterior.encoding
    unknown = [name for name in values if name not in encoding.names]
    if unknown:
        raise ValueError(
            f"baseline names {', '.join(map(repr, unknown))}, but the model's features are "
            f"{encoding.names}."
        )
    absent = [f.name for f in encoding.features if f.name not in values and not f.ignored]
    if absent and posterior.training_mean is None:
        raise ValueError(
            "This model does not keep the mean of its training rows, which is the default "
            f"baseline. Pass baseline= with a value for each of {absent}, such as that mean."
        )
    encoded = np.zeros(encoding.width)
    if posterior.training_mean is not None:
        encoded[:] = posterior.training_mean
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        if feature.name in values:
            cell = np.empty((1, 1), dtype=object)
            cell[0, 0] = values[feature.name]
            encoded[span] = Table(cell, Encoding((feature,), True), "baseline").encode()[0]
    return encoded


def _decoded(encoded: Array, encoding: Encoding) -> np.ndarray:
    if encoding.is_plain:
        return encoded.copy()
    cells = [_cell(f, encoded[s]) for f, s in zip(encoding.features, encoding.spans, strict=True)]
    return np.fromiter(cells, dtype=float if all(map(is_number, cells)) else object)


def _cell(feature: Feature, encoded: Array) -> Any:
    """A number, a level, or for a blend of levels a dict of their shares."""
    if feature.ignored:
        return np.nan
    if feature.levels is None:
        present = 1 - encoded[1] if feature.accepts_gaps else 1
        return encoded[0] / present if present > 0 else np.nan
    pairs = zip(feature.levels, encoded.tolist(), strict=False)
    shares = {level: share for level, share in pairs if share}
    return next(iter(shares)) if list(shares.values()) == [1] else shares


def warn_if_far(baseline: Baseline, posterior: Posterior) -> None:
    """Warn when no training row informs a baseline. Of many baselines, a spread is checked."""
    if isinstance(baseline, OwnBaselines):
        step = max(1, len(baseline.table) // 64)
        encoded = baseline.table.take(slice(None, None, step)).encode()
    else:
        step, encoded = 1, baseline.encoded
    far = np.flatnonzero(
        np.all([_is_far(part, encoded) for part in posterior.components[:4]], axis=0)
    )
    if len(far):
        which = "The baseline" if len(encoded) == 1 else f"Baseline row {far[0] * step}"
        warn(
            f"{which} is so far from the training data that the model knows nothing there, so "
            "the attributions mostly reflect the prior. Choose a baseline among the data.",
            BaselineWarning,
        )


def _is_far(component: Component, encoded: Array) -> np.ndarray:
    basis, Z = component.basis, component.to_inputs(encoded)
    if not isinstance(basis, KernelBasis):
        return _is_far_from_features(component, encoded)
    # A constant term correlates everything, and says nothing about any place.
    terms = [term for term in basis.kernel._terms() if term._stationary]
    if not terms or not basis.size:
        return np.zeros(len(Z), dtype=bool)
    nearest = [term._gram(Z, basis.centres).max(axis=1) / term._diagonal(Z) for term in terms]
    return np.max(nearest, axis=0) < _FAR_CORRELATION


def _is_far_from_features(component: Component, encoded: Array) -> np.ndarray:
    """Random features keep no rows, so distance from their centre, in length scales, stands in."""
    basis = component.basis
    if not isinstance(basis, FourierBasis) or component.factor is None:
        return np.zeros(len(encoded), dtype=bool)
    Z = component.to_inputs(encoded)
    turns = np.median(np.abs((Z - basis.origin) @ basis.frequencies.T), axis=1)
    # On data that spans many length scales, only a rise in variance shows that the rows end.
    variance = ((basis(np.vstack([basis.origin, Z])) @ component.factor.matrix.T) ** 2).sum(axis=1)
    return (turns > 5) & (variance[1:] > 10 * variance[0])
