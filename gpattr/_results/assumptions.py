"""What a sensitivity analysis assumed about its inputs, in words."""

from collections.abc import Sequence

from gpattr._inputs.distributions.reading import Assumptions
from gpattr._results.notes import feature_list

#: Less of an input than this beyond the data is not worth a sentence.
_NOTABLY_OUTSIDE = 0.1


def input_of(assumed: Assumptions, members: Sequence[int]) -> str:
    """For one feature, or for the members of a group."""
    default = f"as in the {assumed.stands_for}" if assumed.stands_for else "not used"
    return "; ".join(dict.fromkeys(assumed.given.get(j, default) for j in members))


def assumption_line(assumed: Assumptions) -> str:
    sources = ["as given"] * bool(assumed.given)
    if assumed.stands_for:
        sources.append(f"as in the {assumed.stands_for}")
    source = ", or else ".join(sources)
    if not assumed.dependent:
        return f"The inputs vary independently, {source}"
    sets = "; so do ".join(feature_list(own, assumed.names) for own in assumed.dependent[1:])
    why = "by the correlation given" if assumed.is_correlation_given else "as they plainly do there"
    first = feature_list(assumed.dependent[0], assumed.names)
    return f"The inputs vary {source}. {first} vary together, {why}{sets and '; so do '}{sets}"


def caveats(assumed: Assumptions) -> list[str]:
    found = []
    if assumed.dependent:
        found.append(
            "An input that varies with others shares their credit, so the first-order and total "
            "indices need not add up."
        )
    if assumed.separated:
        found.append(
            f"The training rows tie {feature_list(assumed.separated, assumed.names)} to other "
            "features, so varying independently reaches combinations that they lack."
        )
    for j, share in assumed.outside.items():
        if share >= _NOTABLY_OUTSIDE:
            name = feature_list([j], assumed.names)
            found.append(f"{share:.0%} of {name} lies outside the training rows.")
    return found
