"""What an exact GP's weights say of its own training rows.

With C = K + diag(noise) and α = C⁻¹(y - mean), a row's y is f + noise · α. Predicted from the other
rows, it has the error α_i / C⁻¹_ii and the variance 1 / C⁻¹_ii.
"""

from dataclasses import replace

import numpy as np

from gpattr._backends.executor import no_baseline
from gpattr._explain.observations import prediction_of_y
from gpattr._posterior import Component, Link, Logarithm, Moments, Posterior, Transformed
from gpattr._results.check import Check, HeldOut, Predictive
from gpattr._results.labels import Labels
from gpattr._rules import Value
from gpattr._support.types import Array, Indices


def held_targets(component: Component) -> Array | None:
    """F plus its noise at each centre, or None if the component is no exact GP."""
    if (noise := component.observation.row_noise) is None:
        return None
    f = component.latent.predict(component.basis.centres)
    return component.shift + component.scale * (f + noise * component.weights)


def leave_one_out(posterior: Posterior, output: int, rows: Indices) -> Check | None:
    """For these centres, or None if the model cannot tell. The hyperparameters stay as they are."""
    mixture, link = posterior.outputs[output], posterior.link_of(output)
    first, moments = mixture.components[0], []
    if (
        type(link) not in (Link, Logarithm, Transformed)
        or len(rows) < 3
        or (y := held_targets(first)) is None
    ):
        return None
    for component in mixture.components:
        own, factor = held_targets(component), component.factor
        if own is None or factor is None or own.shape != y.shape:
            return None
        if np.abs(own - y).max() > 1e-3 * np.ptp(y):  # The models of a list had different rows.
            return None
        precisions = np.einsum("rn,rn->n", factor.matrix, factor.matrix)[rows]
        errors = component.scale * component.weights[rows] / precisions
        moments.append([y[rows] - errors, component.scale**2 / precisions])
    means, variances = np.swapaxes(moments, 0, 1)
    predictive = Predictive(slice(None), mixture.shares, Moments(means, variances), link)
    held_out = HeldOut(link.undo(y[rows]), prediction_of_y(posterior, output, means), [predictive])
    names, rule = posterior.encoding.names, Value(posterior.encoding)
    labels = Labels.of(posterior, rule, no_baseline(posterior)[0], names).for_output(output)
    return Check(replace(labels, method="leave_one_out", units="y", notes=[""]), [held_out])
