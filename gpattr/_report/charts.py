"""The geometry of the page's charts, in percent of their width and height."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpattr._results.rounding import interval_cells
from gpattr._support.types import Array


class Estimate(NamedTuple):
    """Values with the ends of their intervals, which are None if there are no error bars."""

    mean: Array
    low: Array | None = None
    high: Array | None = None

    @classmethod
    def of(cls, result: Any) -> "Estimate":
        """From a result for one output."""
        has_posterior = getattr(result, "has_posterior", None)
        if result.uncertainty != "none" if has_posterior is None else has_posterior:
            return cls(result.mean, *result.interval())
        return cls(result.mean)

    def at(self, index: Any) -> "Estimate":
        return Estimate(*(None if own is None else own[index] for own in self))  # type: ignore[arg-type]

    @property
    def known(self) -> list[Array]:
        return [values for values in self if values is not None]

    @property
    def texts(self) -> list[str]:
        return interval_cells(*self)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    is_log: bool = False

    @classmethod
    def over(cls, values: Iterable[Any], margin: float = 0.0) -> "Axis":
        flat = np.concatenate([np.ravel(own).astype(float) for own in values])
        low, high = np.nanmin(flat), np.nanmax(flat)
        spare = margin * (high - low)
        if high - low <= 1e-12 * abs(low):
            spare = 0.05 * abs(low) or 0.5
        return cls(float(low - spare), float(high + spare))

    def place(self, values: Any) -> Any:
        x, low, high = np.asarray(values), self.low, self.high
        if self.is_log:
            x, low, high = np.log(np.maximum(x, 1e-300)), np.log(low), np.log(high)
        return np.round(100 * (x - low) / (high - low), 2)

    def value(self, places: Array) -> Array:
        if self.is_log:
            return self.low * (self.high / self.low) ** (places / 100)
        return self.low + (self.high - self.low) * places / 100

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Two to five round values, and fewer if they are long."""
        if self.is_log:
            first, last = np.log10(self.low) - 1e-9, np.log10(self.high) + 1e-9
            powers = 10.0 ** np.arange(np.ceil(first), last, np.ceil((last - first) / 3.5))
            texts = [
                f"{power:g}" if 1e-4 < power < 1e5 else _with_exponents(np.r_[power])[0]
                for power in powers
            ]
            return list(zip(self.place(powers).tolist(), texts, strict=True))
        span = self.high - self.low
        power = 10.0 ** math.floor(math.log10(span / 10))
        found: list[tuple[float, str]] = []
        for step in power * np.array([1, 2, 5, 10, 20, 50]):
            steps = np.arange(math.ceil(self.low / step - 1e-9), self.high / step + 1e-9)
            if len(steps) < 2:
                break
            texts = [f"{value + 0.0:.12g}" for value in step * steps]
            if max(map(len, texts)) > 6:
                texts = min(texts, _with_exponents(step * steps), key=lambda t: max(map(len, t)))
            found = list(zip(self.place(step * steps).tolist(), texts, strict=True))
            if len(steps) <= 5 and sum(map(len, texts)) <= 22:
                break
        return found

    @property
    def tick_width(self) -> int:
        return max(len(text) for _, text in self.ticks)


class Curve(NamedTuple):
    """SVG paths in a box of 100 by 100, whose y runs down."""

    line: str
    band: str
    label: str = ""

    @classmethod
    def of(cls, x: Array, y: Axis, estimate: Estimate, label: str = "") -> "Curve":
        """`x` are places. A single one is drawn right across."""
        if len(x) == 1:
            x, estimate = np.array([0, 100]), estimate.at([0, 0])
        mean, *ends = (np.round(100 - y.place(values), 2) for values in estimate.known)
        band = _path(np.r_[x, x[::-1]], np.r_[ends[0], ends[1][::-1]]) + "Z" if ends else ""
        return cls(_path(x, mean), band, label)


class Bar(NamedTuple):
    """One line of a chart that runs down the page."""

    label: str
    text: str
    place: float
    ends: tuple[float, ...]


def bars_of(
    labels: Sequence[str], axis: Axis, estimate: Estimate, texts: Sequence[str]
) -> list[Bar]:
    places = np.clip(axis.place(estimate.known), 0, 100).T.tolist()
    each = zip(labels, texts, places, strict=True)
    return [Bar(label, text, place, tuple(ends)) for label, text, (place, *ends) in each]


def _path(x: Array, y: Array) -> str:
    return "M" + "L".join(f"{a:g} {b:g}" for a, b in zip(x, y, strict=True))


def _with_exponents(values: Array) -> list[str]:
    texts = (np.format_float_scientific(value, 11, trim="-", exp_digits=1) for value in values)
    return [text.replace("e+", "e") if float(text) else "0" for text in texts]
