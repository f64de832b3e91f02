"""A list of models as one model: their equal-weight mixture."""

from dataclasses import replace

import numpy as np

from gpattr._background import for_mixture
from gpattr._inputs.training import column_ranges
from gpattr._posterior import Link, Mixture, Posterior, Sigmoid
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._posterior.joining import on_one_encoding
from gpattr._posterior.observation import UnknownLink
from gpattr._posterior.stored_links import stored_name
from gpattr._support.errors import UnsupportedModelError


def mixture_of(members: list[Posterior]) -> Posterior:
    """Equal shares for each model, whatever its own number of components."""
    if not members:
        raise ValueError("model is an empty list. A mixture needs at least one fitted model.")
    first = members[0]
    for position, member in enumerate(members):
        for what, same in (
            ("features", member.encoding.names == first.encoding.names),
            ("number of outputs", len(member.outputs) == len(first.outputs)),
            ("units", _have_same_scale(member.link, first.link)),
        ):
            if not same:
                raise UnsupportedModelError(
                    f"model[{position}] differs from model[0] in its {what}. The models of a "
                    "mixture must be fitted to the same columns and the same target."
                )
    return for_mixture(_joined(on_one_encoding(members)), members)


def _have_same_scale(first: Link, second: Link) -> bool:
    """Whether functions with these links can be averaged."""
    # Classifiers that turn their functions into probabilities differently may still share a scale.
    first, second = (link.latent if isinstance(link, Sigmoid) else link for link in (first, second))
    if isinstance(first, UnknownLink) or isinstance(second, UnknownLink):
        # A name is all that is known of such a link, as when an old file stored nothing more.
        return stored_name(first) == stored_name(second)
    return first == second


def _joined(members: list[Posterior]) -> Posterior:
    outputs = tuple(
        Mixture(
            tuple(part for member in members for part in member.outputs[k].components),
            np.concatenate([member.outputs[k].shares for member in members]) / len(members),
            tuple(inner for member in members for inner in member.members_of(k)),
        )
        for k in range(len(members[0].outputs))
    )
    means = [member.training_mean for member in members if member.training_mean is not None]
    # As offsets from the first, so that equal means give that mean to the bit.
    mean = means[0] + np.mean([m - means[0] for m in means], axis=0) if means else None
    ranges = [member.training_range for member in members if member.training_range is not None]
    names = {member.output_names for member in members} - {None}
    return replace(
        members[0],
        outputs=outputs,
        training_mean=mean,
        diagnostics=_diagnostics(members),
        output_names=names.pop() if len(names) == 1 else None,
        training_range=column_ranges(np.vstack(ranges)) if ranges else None,
    )


def _diagnostics(members: list[Posterior]) -> Diagnostics | None:
    """A mixture ignores a feature only if every model does."""
    found = [member.diagnostics for member in members if member.diagnostics is not None]
    if len(found) < len(members):
        return None
    idle = tuple(j for j in found[0].idle if all(j in diagnostics.idle for diagnostics in found))
    return replace(found[0], idle=idle)
