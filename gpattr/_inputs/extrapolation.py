"""Whether a baseline lies too far from the training data to be informed by it."""

import numpy as np

from gpattr._inputs.baselines import Baseline, OwnBaselines
from gpattr._posterior import Basis, Component, Posterior
from gpattr._support.errors import Argument, BaselineWarning, Message, warn
from gpattr._support.memory import blocks
from gpattr._support.types import Array

#: A baseline less correlated than this with every training row is far from the data.
_FAR_CORRELATION = 1e-3
#: About this many baselines are checked when each point has its own, and this many components.
_ROWS_CHECKED, _COMPONENTS_CHECKED = 64, 4


def warn_if_far(baseline: Baseline, posterior: Posterior) -> None:
    """Warn when no training row informs a baseline. Of many baselines, a sample is checked."""
    if isinstance(baseline, OwnBaselines):
        step = max(1, len(baseline.table) // _ROWS_CHECKED)
        try:
            encoded = baseline.table.take(slice(None, None, step)).encode()
        except ValueError:
            # Raise the same error again, with the row's number in the whole table.
            baseline.table.check()
            raise
    else:
        step, encoded = 1, baseline.encoded
    far = np.ones(len(encoded), dtype=bool)
    with np.errstate(over="ignore", invalid="ignore"):
        for component in posterior.components[:_COMPONENTS_CHECKED]:
            for rows in blocks(len(encoded), component.basis.size):
                if far[rows].any():
                    far[rows] &= _is_far(component, component.to_inputs(encoded[rows]))
    if far.any():
        which = "The baseline" if len(encoded) == 1 else f"Baseline row {far.argmax() * step}"
        advice = (
            f"{which} is so far from the training data that the model knows nothing there, so "
            "the attributions mostly reflect the prior. Choose a baseline among the data. If "
            "the data has clusters or few distinct values, pass some of its rows as "
        )
        warn(Message(advice, Argument("background="), "."), BaselineWarning)


def _is_far(component: Component, Z: Array) -> np.ndarray:
    basis = component.basis
    if len(basis.centres):
        return _is_far_from_centres(basis, Z)
    if len(basis.frequencies) and component.factor is not None:
        return _is_far_from_features(basis, component.factor.matrix, Z)
    return np.zeros(len(Z), dtype=bool)


def _is_far_from_centres(basis: Basis, Z: Array) -> np.ndarray:
    # A constant correlates everything, and says nothing about a place.
    terms = basis.varying_terms
    local = [term for term in terms if term._stationary]
    if not local:
        return np.zeros(len(Z), dtype=bool)
    nearest = [term._gram(Z, basis.centres).max(axis=1) / term._diagonal(Z) for term in local]
    far = np.max(nearest, axis=0) < _FAR_CORRELATION
    if len(local) < len(terms) and far.any():
        # A trend is known all over the data's range, however short the other terms' scales.
        far &= ((basis.centres.min(axis=0) > Z) | (basis.centres.max(axis=0) < Z)).any(axis=1)
    return far


def _is_far_from_features(basis: Basis, R: Array, Z: Array) -> np.ndarray:
    """Random features keep no rows, so distance from their centre, in length scales, stands in."""
    phases = np.median(np.abs((Z - basis.origin) @ basis.frequencies.T), axis=1)
    # On data that spans many length scales, only a rise in variance shows that the rows end.
    variance = ((basis(np.vstack([basis.origin, Z])) @ R.T) ** 2).sum(axis=1)
    return (phases > 5) & (variance[1:] > 10 * variance[0])
