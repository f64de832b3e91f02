"""The distribution that a sensitivity analysis assumes, from its arguments and the model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpattr._inputs.cells import numbers_of
from gpattr._inputs.distributions.correlation import read_correlation
from gpattr._inputs.distributions.dependence import distribution_of
from gpattr._inputs.distributions.given import Given, read_input
from gpattr._inputs.distributions.joint import MOST_INPUTS, InputDistribution
from gpattr._inputs.distributions.salib import is_problem, read_problem
from gpattr._inputs.groups import position_of
from gpattr._inputs.ranges import known_range
from gpattr._posterior import Background, Posterior
from gpattr._support.checks import refusal
from gpattr._support.errors import Argument, Message

#: Values within this share of the data's range beyond its ends count as inside it.
_MARGIN = 0.05


class Assumptions(NamedTuple):
    """What a result says about its inputs. It holds no rows."""

    names: list[str]
    #: For each feature that was named, in words.
    given: dict[int, str]
    #: What the other features follow, such as "training table".
    stands_for: str
    #: Sets of features that vary together, and whether the user said so.
    dependent: list[list[int]]
    is_correlation_given: bool
    #: Features that are dependent in the training rows, but were taken as independent.
    separated: list[int]
    #: For each feature that was named, its probability of lying beyond the training rows.
    outside: dict[int, float]


def by_name(inputs: Any, model: Posterior) -> tuple[Mapping[Any, Any], list[str], dict[str, Any]]:
    """`inputs` as a mapping, the names of the model's features, and any groups that it brings."""
    names = model.encoding.names
    if is_problem(inputs):
        inputs, groups = read_problem(inputs)
        # SALib's examples count from x1, so its names must not be matched to our x0, x1, ...
        if not model.encoding.named and len(inputs) != len(names):
            why = f"has {len(inputs)} names, and the model {len(names)} features without names"
            raise refusal("inputs", f"{why}. They match in order, so list them all.")
        return inputs, names if model.encoding.named else list(inputs), groups
    if not isinstance(inputs, Mapping | None):
        example = f"{{{names[0]!r}: (0, 1)}}"
        raise refusal("inputs", f"must map features to ranges, such as {example}; got {inputs!r}.")
    return inputs or {}, names, {}


def read_distribution(
    inputs: Mapping[Any, Any],
    correlation: Any,
    names: list[str],
    model: Posterior,
    table: Background | None,
) -> tuple[InputDistribution, Assumptions]:
    """Features that `inputs` does not name vary as they do in `table`."""
    encoding = model.encoding
    used = [j for j, feature in enumerate(encoding.features) if not feature.ignored]
    if len(used) > MOST_INPUTS:
        raise ValueError(
            f"The model has {len(used):,} features, and sensitivity takes up to {MOST_INPUTS}. "
            "Use importance to find those that matter, and fit a model to them."
        )
    listed = [position_of(name, names, "inputs") for name in inputs]
    if len(set(listed)) < len(listed):
        raise refusal("inputs", f"names a feature twice: {list(inputs)}.")
    given = {
        j: read_input(replace(encoding.features[j], name=names[j]), entry)
        for j, entry in zip(listed, inputs.values(), strict=True)
        if j in used
    }
    outside = {j: _share_outside(own, names[j], model, j) for j, own in given.items()}
    others = [j for j in used if j not in given]
    if table is None and others:
        why = f"This model does not keep how {[names[j] for j in others]} vary in training. Give "
        remedy = ", or pass training rows as ", Argument("background="), "."
        raise ValueError(Message(why, "each a range in ", Argument("inputs"), *remedy))
    table = table or Background.of(np.zeros((1, encoding.width)))

    found = distribution_of(table, encoding, others if correlation is None else [])
    marginals = [given[j].marginal if j in given else own for j, own in enumerate(found.marginals)]
    distribution, separated = replace(found, marginals=marginals), []
    if correlation is not None:
        matrix = read_correlation(correlation, names, listed)
        distribution = replace(distribution, correlation=matrix)
    elif given:
        in_training = distribution_of(table, encoding, used).dependent_sets
        separated = [j for own in in_training for j in own if j in distribution.owners]
        separated = [j for j in separated if j in given]
    if not len(distribution.owners):
        raise ValueError("Every input is fixed, so the prediction has no variance to share out.")
    return distribution, Assumptions(
        names,
        {j: own.description for j, own in given.items()},
        table.stands_for if others else "",
        distribution.dependent_sets,
        correlation is not None,
        separated,
        outside,
    )


def _share_outside(given: Given, name: str, model: Posterior, position: int) -> float:
    """Most of it is refused. A fit that found a feature flat is as sure of that beyond the data."""
    if model.encoding.features[position].levels or not (ends := known_range(model, position)):
        return 0.0
    (low, high), values = ends, numbers_of(given.values)
    margin = _MARGIN * (high - low) + 1e-6 * abs(low) * (low == high)
    share = float(given.marginal.masses @ ((values < low - margin) | (values > high + margin)))
    if share > 0.5:
        raise refusal(
            "inputs",
            f"puts {share:.0%} of {name!r} ({given.description}) outside the training rows, which "
            f"run from {low:g} to {high:g}. The model can only guess there. Check the units, "
            "narrow the range, or add rows that cover it.",
        )
    return share
