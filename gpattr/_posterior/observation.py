"""How a new observation y relates to the function F."""

from dataclasses import dataclass

import numpy as np

from gpattr._support.types import Array


@dataclass(frozen=True)
class Noise:
    """The variance that an observation adds to a component's f."""

    variance: float
    #: Whether the training rows each had their own, so that this is only their average.
    is_average: bool = False

    @classmethod
    def of(cls, variances: float | Array) -> "Noise":
        return cls(float(np.mean(variances)), bool(np.ptp(variances) > 1e-6 * np.max(variances)))


@dataclass(frozen=True)
class Logarithm:
    """g = log(y - floor) / log(base)."""

    floor: float = 0.0
    base: float = np.e
    #: Whether the model's own prediction of y is its mean, rather than its median.
    predicts_mean: bool = False

    @property
    def units(self) -> str:
        name = {10.0: "log10", 2.0: "log2"}.get(self.base, "log")
        sign = "+" if self.floor < 0 else "-"
        return f"{name}(y {sign} {abs(self.floor):g})" if self.floor else f"{name}(y)"

    def undo(self, g: Array) -> Array:
        return self.base**g + self.floor


@dataclass(frozen=True)
class Member:
    """One model of a list, which predicts y from its own components alone."""

    n_components: int
    #: As in `Logarithm`.
    predicts_mean: bool = False


def shares_by_member(shares: Array, members: tuple[Member, ...]) -> Array:
    """(members, C): each row has its own components' shares, and 0 for the others."""
    owners = np.repeat(np.arange(len(members)), [member.n_components for member in members])
    return shares * (owners == np.arange(len(members))[:, None])


@dataclass(frozen=True)
class Link:
    """A class's probability given F is Σ weights · Φ(rates · F). The default is the probit."""

    weights: tuple[float, ...] = (1.0,)
    rates: tuple[float, ...] = (1.0,)
    #: Whether the outputs' probabilities are then divided by their sum.
    is_normalised: bool = False
