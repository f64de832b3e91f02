"""What a model knows of the values that a number took in training."""

import numpy as np

from gpattr._inputs.distributions.marginals import values_of
from gpattr._posterior import Component, Encoding, Posterior
from gpattr._posterior.mixing import affine_part
from gpattr._support.types import Array


def known_range(model: Posterior, position: int) -> tuple[float, float] | None:
    """The least and the greatest value, in the user's units, or None if the model has lost them."""
    encoding, span = model.encoding, model.encoding.spans[position]
    feature = encoding.features[position]
    if model.training_range is not None:
        values = model.training_range[:, span.start]
    else:
        values = np.concatenate([_among_centres(c, encoding, span.start) for c in model.components])
    values = feature.all_warps[0].inverse(values)
    if not np.isfinite(values).any() and (table := model.training_sample):
        values = values_of(feature, table.rows[:, span])
    values = values[np.isfinite(values)]
    return (values.min(), values.max()) if len(values) else None


def _among_centres(component: Component, encoding: Encoding, column: int) -> Array:
    """An encoded column's values at the centres. It is empty if the input map has lost them."""
    basis, inputs = component.basis, component.inputs
    if not len(basis.centres):
        return np.empty(0)
    if inputs is None:
        return basis.centres[:, column]
    inputs, kept = affine_part(inputs)
    centres = basis.centres[:, kept]
    # A missing number is then read as the value that was put in its place.
    matrix = inputs.matrix.copy()
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        if feature.levels is None and feature.accepts_gaps:
            matrix[:, span.stop - 1] = 0
    sizes = np.linalg.norm(matrix, axis=0)
    matrix, wanted = matrix / np.where(sizes > 0, sizes, 1), np.arange(encoding.width) == column
    weights = np.linalg.lstsq(matrix.T, wanted, rcond=None)[0]
    if not np.allclose(weights @ matrix, wanted, atol=1e-8):
        return np.empty(0)
    return (centres - inputs(np.zeros(encoding.width))) @ weights / sizes[column]
