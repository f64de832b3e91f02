"""Functions of the posterior's mean and variance at a point."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from gpattr._posterior.dual import Dual
from gpattr._posterior.observation import (
    Bounds,
    Link,
    Logarithm,
    Member,
    Sigmoid,
    Transformed,
    bounds_of,
    shares_by_member,
)
from gpattr._posterior.posterior import Posterior
from gpattr._support.types import Array


class Marginals(NamedTuple):
    """One output at P points: the mean and variance (C, P) under each of its components."""

    shares: Array
    mean: Dual
    variance: Dual


class Quantity(ABC):
    """`units` says what it is measured in, with "y" for the target's name."""

    units: str
    needs_variance = True
    #: Whether it is one number, however many outputs the model has.
    joins_outputs = False

    def reads(self, output: int, n_outputs: int) -> Sequence[int]:
        """The model's outputs that this output of the quantity depends on."""
        return [output]

    @property
    def of_one_function(self) -> "Quantity | None":
        """What this summarises of each possible F, if anything. That gives it error bars."""
        return None

    def limits(self, output: int) -> tuple[float, float]:
        """The least and the most that it can be."""
        return -np.inf, np.inf

    def is_plain(self, output: int) -> bool:
        """Whether for this output it is just the mean."""
        return False

    @abstractmethod
    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        """The quantity (P,) for one output, from the marginals of those that it `reads`."""


@dataclass(frozen=True)
class Std(Quantity):
    units: str

    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        shares, mean, variance = marginals[output]
        gap = mean - mean.average(shares)
        return (variance + gap * gap).average(shares).sqrt()


@dataclass(frozen=True)
class Probability(Quantity):
    link: Sigmoid
    units = "probability"

    def reads(self, output: int, n_outputs: int) -> Sequence[int]:
        return range(n_outputs) if self.link.is_normalised else [output]

    @property
    def of_one_function(self) -> Quantity:
        return self

    def limits(self, output: int) -> tuple[float, float]:
        return 0.0, 1.0

    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        each = {k: self._probability(*own[1:]) for k, own in marginals.items()}
        probability = each[output]
        if self.link.is_normalised:
            probability = probability / reduce(add, each.values())
        return probability.average(marginals[output].shares)

    def _probability(self, mean: Dual, variance: Dual) -> Dual:
        """The mean of Φ(rate · F) is Φ(rate · μ/√(1 + rate² σ²))."""
        terms = zip(self.link.weights, self.link.rates, strict=True)
        return reduce(add, (w * _cdf(mean / (variance + rate**-2).sqrt()) for w, rate in terms))


@dataclass(frozen=True)
class Response(Quantity):
    """y as the model predicts it. For a list of models, that is the average of theirs."""

    logarithm: Logarithm
    #: For each output, `Posterior.members_of`.
    members: Sequence[tuple[Member, ...]]
    units = "y"

    @property
    def needs_variance(self) -> bool:  # type: ignore[override]
        return any(member.predicts_mean for own in self.members for member in own)

    @property
    def of_one_function(self) -> Quantity:
        return replace(self, members=[(Member(1),)] * len(self.members))

    def limits(self, output: int) -> tuple[float, float]:
        return self.logarithm.floor, np.inf

    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        shares, mean, variance = marginals[output]
        members, rate = self.members[output], np.log(self.logarithm.base)

        def part_of(member: Member, own: Array) -> Dual:
            if member.predicts_mean:
                return (mean * rate + variance * (rate**2 / 2)).exp().average(own)
            return (mean.average(own / own.sum()) * rate).exp() * own.sum()

        parts = map(part_of, members, shares_by_member(shares, members))
        return reduce(add, parts) + self.logarithm.floor


class OwnPrediction(Quantity):
    """y, for a model whose prediction is not F's mean. It is what such a model is asked for."""

    units = "y"

    @property
    def of_one_function(self) -> Quantity:
        return self

    @abstractmethod
    def variance(self, marginals: dict[int, Marginals], output: int) -> Array: ...


def own_prediction(posterior: Posterior) -> OwnPrediction | None:
    """None if the model predicts F's mean."""
    if not isinstance(posterior.link, (Bounds, Transformed)):
        return None
    links = [posterior.link_of(k) for k in range(len(posterior.outputs))]
    is_bounded = isinstance(posterior.link, Bounds)
    return Clipped(list(map(bounds_of, links))) if is_bounded else Untransformed(links)


@dataclass(frozen=True)
class Untransformed(OwnPrediction):
    """Each output's link is the identity or `Transformed`."""

    links: Sequence[Link]

    def is_plain(self, output: int) -> bool:
        return not isinstance(self.links[output], Transformed)

    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        (shares, mean, variance), link = marginals[output], self.links[output]
        if not isinstance(link, Transformed):
            return mean.average(shares)
        if link.kind == "log":
            return (mean + variance * 0.5).exp().average(shares)
        F = mean.average(shares)
        return F.through(link.undo(F.value), np.exp(np.abs(F.value - link.centre)))

    def variance(self, marginals: dict[int, Marginals], output: int) -> Array:
        (shares, mean, variance), link = marginals[output], self.links[output]
        if isinstance(link, Transformed) and link.kind == "log":
            squares = shares @ np.exp(2 * mean.value + 2 * variance.value)
            return np.maximum(squares - self.of(marginals, output).value ** 2, 0)
        # As Ax reports it: that of a normal distribution whose 95% interval is as wide.
        F, z = shares @ mean.value, ndtri(0.975)
        half = z * np.sqrt(shares @ (variance.value + (mean.value - F) ** 2))
        return ((link.undo(F + half) - link.undo(F - half)) / (2 * z)) ** 2


@dataclass(frozen=True)
class Clipped(OwnPrediction):
    """The mean of F once it is held between each output's bounds."""

    bounds: Sequence[tuple[float, float]]

    def limits(self, output: int) -> tuple[float, float]:
        return self.bounds[output]

    def is_plain(self, output: int) -> bool:
        return not np.isfinite(self.bounds[output]).any()

    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        shares, mean, variance = marginals[output]
        (low, high), std = self.bounds[output], variance.sqrt()
        value, in_mean, in_std = np.clip(mean.value, low, high), np.ones(mean.value.shape), 0.0
        for sign, bound in (1, low), (-1, high):
            u = _in_stds(sign * (bound - mean.value), std.value)
            value += sign * std.value * (np.exp(_log_density(u)) - np.abs(u) * ndtr(-np.abs(u)))
            in_mean, in_std = in_mean - ndtr(u), in_std + sign * np.exp(_log_density(u))
        found = (mean.through(value, in_mean) + std.through(0 * value, in_std)).average(shares)
        return Dual(np.clip(found.value, low, high), found.slope)

    def variance(self, marginals: dict[int, Marginals], output: int) -> Array:
        """About the mean that `of` gives."""
        shares, mean, variance = marginals[output]
        centre, std = self.of(marginals, output).value, np.sqrt(variance.value)
        a, b = (_in_stds(bound - mean.value, std) for bound in self.bounds[output])
        gap, (at_a, at_b) = mean.value - centre, np.exp(_log_density(np.array([a, b])))
        squares = (gap**2 + std**2) * (ndtr(b) - ndtr(a)) + 2 * gap * std * (at_a - at_b)
        squares += std**2 * (a * at_a - b * at_b)
        for bound, beyond in zip(self.bounds[output], (ndtr(a), ndtr(-b)), strict=True):
            squares += (bound - centre) ** 2 * beyond if np.isfinite(bound) else 0
        return np.maximum(shares @ squares, 0)


def _in_stds(gap: Array, std: Array) -> Array:
    """Beyond 40, a normal tail is 0 in double precision."""
    with np.errstate(over="ignore"):
        return np.clip(gap / np.maximum(std, 1e-300), -40, 40)


@dataclass(frozen=True)
class Acquisition(Quantity):
    """A function of the μ and σ of offset + Σ weights · y, averaged over the components."""

    units: str
    form: Literal["bound", "improvement", "probability"]
    #: One for each output. To minimise, these and the offset are negated.
    weights: tuple[float, ...]
    #: For an improvement or its probability, this includes minus the best value so far.
    offset: float = 0.0
    #: A bound is μ times the first, plus σ times the second.
    bound: tuple[float, float] = (1.0, 0.0)
    is_logarithm: bool = False
    #: Whether each y is exp(F), and is taken for a Gaussian of the same mean and variance.
    is_lognormal: bool = False
    least_variance: float = 0.0
    joins_outputs = True

    def reads(self, output: int, n_outputs: int) -> Sequence[int]:
        return [k for k, weight in enumerate(self.weights) if weight] or [0]

    def of(self, marginals: dict[int, Marginals], output: int) -> Dual:
        parts = [(self.weights[k], *self._moments_of_y(*own[1:])) for k, own in marginals.items()]
        mean = reduce(add, (w * mean for w, mean, _ in parts)) + self.offset
        variance = reduce(add, (w**2 * variance for w, _, variance in parts))
        std = variance.at_least(self.least_variance).sqrt()
        shares = marginals[min(marginals)].shares
        if self.form == "bound":
            return (self.bound[0] * mean + self.bound[1] * std).average(shares)
        u = mean / std
        logs = _log_cdf(u) if self.form == "probability" else _log_improvement(u) + std.log()
        if not self.is_logarithm:
            return logs.exp().average(shares)
        largest = logs.value.max(axis=0)
        return (logs - largest).exp().average(shares).log() + largest

    def _moments_of_y(self, mean: Dual, variance: Dual) -> tuple[Dual, Dual]:
        if not self.is_lognormal:
            return mean, variance
        mean = (mean + 0.5 * variance).exp()
        growth = variance.through(np.expm1(variance.value), np.exp(variance.value))
        return mean, mean * mean * growth


def _log_density(u: Array) -> Array:
    return -0.5 * (u * u + np.log(2 * np.pi))


def _mills_ratio(u: Array) -> Array:
    """Φ(u)/φ(u). It overflows to infinity above u = 37."""
    return np.sqrt(np.pi / 2) * erfcx(-u / np.sqrt(2))


def _cdf(u: Dual) -> Dual:
    return u.through(ndtr(u.value), np.exp(_log_density(u.value)))


def _log_cdf(u: Dual) -> Dual:
    return u.through(log_ndtr(u.value), 1 / _mills_ratio(u.value))


def _log_improvement(u: Dual) -> Dual:
    """log h, where h = φ(u) + u Φ(u) has the derivative Φ(u). Below 0 its two terms cancel."""
    above, below = np.maximum(u.value, 0), np.minimum(u.value, 0)
    h = np.exp(_log_density(above)) + above * ndtr(above)
    # As written, h/φ has a relative error of u² eps. Below -50, six terms of its series are exact.
    ratio = _mills_ratio(below)
    series = np.polyval([-10395, 945, -105, 15, -3, 1, 0], np.minimum(below, -50) ** -2)
    h_over_density = np.where(below > -50, 1 + below * ratio, series)
    value = np.where(u.value > 0, np.log(h), _log_density(below) + np.log(h_over_density))
    return u.through(value, np.where(u.value > 0, ndtr(above) / h, ratio / h_over_density))
