"""SALib's description of a problem, as distributions by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpattr._support.checks import as_floats, refusal

#: For each of SALib's distributions, what the numbers in its `bounds` are.
_BOUNDS = {
    "unif": "low, high",
    "logunif": "low, high",
    "norm": "mean, std",
    "lognorm": "mean of the logarithm, std of the logarithm",
    "truncnorm": "low, high, mean, std",
    "triang": "low, high, the peak as a share of the way",
    "weibull": "shape, scale, start",
}


def is_problem(inputs: Any) -> bool:
    return isinstance(inputs, Mapping) and {"names", "bounds"} <= inputs.keys()


def read_problem(problem: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The inputs by name, and the groups of two or more."""
    names = [str(name) for name in problem["names"]]
    optional = {"dists": ["unif"] * len(names), "groups": names}
    lists = optional | {k: problem[k] for k in ("bounds", *optional) if problem.get(k) is not None}
    if len(set(names)) < len(names) or problem.get("num_vars", len(names)) != len(names):
        raise refusal("inputs", f"must have num_vars different names; got {names}.")
    for key, values in lists.items():
        if len(values) != len(names):
            raise refusal("inputs", f"has {len(names)} names, but {len(values)} {key}.")
    entries = zip(names, lists["dists"], lists["bounds"], strict=True)
    inputs = {name: distribution_named(kind, bounds, name) for name, kind, bounds in entries}
    groups: dict[str, list[str]] = {}
    for name, group in zip(names, lists["groups"], strict=True):
        groups.setdefault(str(group), []).append(name)
    return inputs, {group: members for group, members in groups.items() if members != [group]}


def distribution_named(kind: str, bounds: Any, name: str) -> Any:
    """A range, or a frozen distribution of scipy.stats."""
    from scipy import stats  # It would nearly double the time of `import gpattr`.

    match kind, as_floats(bounds, f"The input {name!r}").tolist():
        case "unif", [low, high]:
            return low, high
        case "logunif", [low, high] if 0 < low < high:
            return stats.loguniform(low, high)
        case "norm", [mean, std] if std > 0:
            return stats.norm(mean, std)
        case "lognorm", [mean, std] if std > 0:
            return stats.lognorm(std, 0, np.exp(mean))
        case "truncnorm", [low, high, mean, std] if low < high and std > 0:
            return stats.truncnorm((low - mean) / std, (high - mean) / std, mean, std)
        case "triang", [low, high, peak] if low < high and 0 <= peak <= 1:
            return stats.triang(peak, low, high - low)
        case "weibull", [shape, scale, *start] if shape > 0 and scale > 0 and len(start) < 2:
            return stats.weibull_min(shape, sum(start), scale)
    if kind not in _BOUNDS:
        raise refusal("inputs", f"gives {name!r} the distribution {kind!r}. Use {list(_BOUNDS)}.")
    why = f"gives {name!r} the bounds {list(bounds)}, which are not those of {kind!r}"
    raise refusal("inputs", f"{why}: {_BOUNDS[kind]}.")
