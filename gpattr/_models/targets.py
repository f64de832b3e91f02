"""Fitting each target of a table on its own, and joining the fits into one model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gpattr._background import for_rows
from gpattr._inputs.gaps import central, imputer_for
from gpattr._inputs.training import column_ranges
from gpattr._models.gap_noise import gap_effects, through_warps
from gpattr._models.trend import column_means
from gpattr._posterior import Encoding, Link, Posterior
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._posterior.joining import on_one_encoding
from gpattr._posterior.observation import IDENTITY
from gpattr._support.errors import silenced
from gpattr._support.types import Array, Indices

#: A model's fitted attributes, with its posterior under "_posterior".
Attributes: TypeAlias = dict[str, Any]
#: A usual variance for the latent function of a class.
_CLASS_VARIANCE = 4.0


@dataclass(frozen=True, eq=False)
class Target:
    #: The rows of the table that have it, and its values there.
    rows: Indices
    y: Array
    name: str | None = None
    link: Link = IDENTITY
    #: For each of those rows: 1 if y is only a lower limit, -1 if an upper one, and else 0.
    sides: Array | None = None
    #: For each of those rows, the variance that its gaps add.
    extra_noise: Array | None = None
    #: Whether its fit serves only to find that variance, and may be rough.
    is_pilot: bool = False


#: Fits one target to an encoded table without gaps.
FitTarget: TypeAlias = Callable[[Encoding, Array, Target], Attributes]


def fit_targets(fit: FitTarget, encoding: Encoding, X: Array, targets: list[Target]) -> Attributes:
    """With several targets, each fitted attribute is a list. X has NaN in its gaps."""
    table, completed, extras = X, X, {}
    if np.isnan(X.sum()):
        is_gap = np.isnan(X[:, [span.start for span in encoding.spans]])
        imputer, which = imputer_for(X, encoding), np.flatnonzero(is_gap.any(axis=1))
        order = np.lexsort(X.T)
        completed = imputer.completed(X[order], np.random.default_rng(0))[np.argsort(order)]
        table, extras = X.copy(), {"gaps_": is_gap.sum(axis=0)}
        for rows in np.array_split(which, len(which) // 1024 + 1):
            table[rows] = central(imputer.fillings(X[rows]))

        def with_gap_noise(target: Target) -> Target:
            own, has_gap = X[target.rows], is_gap[target.rows].any(axis=1)
            # No gap hides more than the variance of y, so the pilot trusts these rows little.
            scale = _CLASS_VARIANCE if not target.link.is_regression else target.y.var()
            with silenced():
                pilot = replace(target, extra_noise=np.where(has_gap, scale, 0.0), is_pilot=True)
                posterior = fit(encoding, table, pilot)["_posterior"]
            shifts, variances = np.zeros((2, len(own)))
            shifts[has_gap], variances[has_gap] = gap_effects(posterior, imputer, own[has_gap])
            return replace(target, y=target.y - shifts, extra_noise=variances)

        targets = list(map(with_gap_noise, targets))

    fits = [fit(encoding, table, target) for target in targets]
    posteriors = [
        own.pop("_posterior").with_link(target.link)
        for own, target in zip(fits, targets, strict=True)
    ]
    posterior = _joined(posteriors, completed, encoding)
    if len(fits) > 1:
        names = dict.fromkeys(name for own in fits for name in own)
        fits = [{name: [own.get(name) for own in fits] for name in names}]
    return fits[0] | extras | {"_posterior": posterior}


def _joined(posteriors: list[Posterior], table: Array, encoding: Encoding) -> Posterior:
    """One model with an output for each, and with the summaries of this table."""
    members = on_one_encoding(posteriors)
    joint, names = members[0].encoding, [name for own in members for name in own.output_names or ()]
    mean = column_means(table)
    if joint.has_warps:
        table, mean = (
            through_warps(table, encoding, joint),
            through_warps(mean[None], encoding, joint)[0],
        )
    posterior = Posterior(
        tuple(own.outputs[0] for own in members),
        joint,
        mean,
        multi_output=len(members) > 1,
        diagnostics=Diagnostics.of_outputs([own.diagnostics for own in members]),
        output_names=tuple(names) if len(set(names)) == len(members) else None,
        training_range=column_ranges(table),
        takes_gaps=True,
    )
    keeps_rows = len(posterior.components[0].basis.centres) > 0
    return for_rows(posterior, table, is_private=not keeps_rows)
