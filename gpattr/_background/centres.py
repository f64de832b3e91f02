"""A kernel model's centres as rows of the user's table."""

from gpattr._background.choice import MOST_ROWS_READ
from gpattr._background.inversion import agree, read_back
from gpattr._posterior import Background, Component, Posterior
from gpattr._posterior.background import TRAINING_TABLE, pooled
from gpattr._posterior.diagnostics import sample_of
from gpattr._posterior.mixing import affine_part
from gpattr._support.types import Array


def rows_at_centres(
    posterior: Posterior, stands_for: str = TRAINING_TABLE, scales: Array | None = None
) -> Background | None:
    """The encoded rows at the centres. Each basis counts equally. `read_back` explains `scales`."""
    found = []
    for basis, inputs in dict.fromkeys((part.basis, part.inputs) for part in posterior.components):
        if len(basis.centres):
            centres = Background.of(sample_of(basis.centres, MOST_ROWS_READ), stands_for)
            found.append(read_back(centres, inputs, posterior, scales))
    return pooled(found)


def training_rows(posterior: Posterior) -> Background | None:
    """The rows at the centres, if those are the whole training table."""
    mean = posterior.training_mean
    is_whole = all(_keeps_every_row(component, mean) for component in posterior.components)
    return rows_at_centres(posterior) if is_whole else None


def _keeps_every_row(component: Component, training_mean: Array | None) -> bool:
    basis, factor = component.basis, component.factor
    if component.observation.row_noise is not None:  # Only an exact GP has it.
        return True
    # A variational model has positive signs, and takes its centres' mean for the training mean.
    is_variational = factor is not None and (factor.signs > 0).any()
    if not len(basis.centres) or training_mean is None or is_variational:
        return False
    centres, mean = basis.centres, training_mean
    if component.inputs is not None:
        affine, kept = affine_part(component.inputs)
        centres, mean = centres[:, kept], affine(mean)
    return centres.size > 0 and agree(mean, centres.mean(axis=0), centres)
