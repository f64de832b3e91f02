"""One description of an optimiser's run: its parameters, its trials and its surrogate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpattr._inputs.distributions.joint import SobolSequence
from gpattr._posterior import Link, Posterior
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array


@dataclass(frozen=True)
class Parameter:
    """A range of numbers, a list of `values`, or with neither, one that the model does not read."""

    name: str
    bounds: tuple[float, float] | None = None
    values: tuple[Any, ...] = ()
    #: Whether the values are labels, even if they are numbers.
    is_category: bool = False
    is_log: bool = False
    #: The distance between a range's values, which is 1 for whole numbers. 0 is for any value.
    step: float = 0.0
    #: Whether the model rounds a value between the steps, where others take it as it is.
    is_rounded: bool = False

    @property
    def is_fixed(self) -> bool:
        return len(set(self.bounds or ()) or self.values) < 2

    def at(self, uniform: Array) -> Any:
        """The values that a random search would take for these uniform numbers."""
        if self.bounds is None:
            values = np.fromiter(self.values or [None], dtype=object)
            return values[np.minimum(uniform * len(values), len(values) - 1).astype(int)]
        # Each end of a stepped range has half a step beyond it too.
        (low, high), half = self.bounds, self.step / 2
        start, end = max(low - half, low / 2) if self.is_log else low - half, high + half
        x = start * (end / start) ** uniform if self.is_log else start + (end - start) * uniform
        return (low + self.step * np.round((x - low) / self.step) if half else x).clip(low, high)


@dataclass(frozen=True)
class Run:
    #: What its model is, such as "the model of an Ax Client".
    origin: str
    parameters: Sequence[Parameter]
    metrics: Sequence[str]
    #: The completed trials, with a column for each parameter and each metric.
    trials: pd.DataFrame
    #: The library's own way from a table of parameters to the columns that its surrogate takes.
    columns: Callable[[pd.DataFrame], Any]
    #: The surrogate as a posterior on those columns, given rows that hold every level.
    surrogate: Callable[[Array], Posterior]
    #: The library's own predictions, (P, metrics). None if the surrogate is gpattr's own fit.
    predict: Callable[[pd.DataFrame], Any] | None
    #: By metric, what the library does to the surrogate's F: link.undo(shift + scale · F).
    shifts: Mapping[str, float] = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    links: Mapping[str, Link] = field(default_factory=dict)
    #: Whether it predicts the mean of a noisy measurement, which is larger after a logarithm.
    counts_noise: bool = False
    #: With constraints between the parameters: about this many random points that obey them.
    feasible: Callable[[int], pd.DataFrame] | None = None


def spread_over(parameters: Sequence[Parameter], count: int) -> pd.DataFrame:
    """Points that fill the space evenly. `count` is a power of 2."""
    uniform = SobolSequence(len(parameters), np.random.default_rng(0)).take(count)
    return pd.DataFrame({p.name: p.at(u) for p, u in zip(parameters, uniform.T, strict=True)})


def refusal(run: Any, why: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"Cannot explain this {type(run).__name__}: {why}")


def still_random(run: Any, remedy: str) -> UnsupportedModelError:
    return refusal(run, f"it is still in its random phase, and has no model yet. {remedy}")


def no_gaussian_process(run: Any, surrogate: Any) -> UnsupportedModelError:
    return refusal(
        run,
        f"its surrogate is a {type(surrogate).__name__}, which is no Gaussian process. To explain "
        "its trials all the same, fit gpattr.GaussianProcess() to them.",
    )


def conditional(run: Any, name: str) -> UnsupportedModelError:
    return refusal(
        run,
        f"its search space is conditional, since {name!r} exists only in some trials. Fit "
        "gpattr.GaussianProcess() to the trials of one branch.",
    )
