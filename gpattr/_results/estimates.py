"""A few numbers with their posterior, which do not belong to single points."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gpattr._posterior import Moments, mixture_moments
from gpattr._results import distribution
from gpattr._results.labels import Labels
from gpattr._results.result import Result, named_units, statistics, with_method
from gpattr._results.text import contents
from gpattr._support.checks import probability
from gpattr._support.errors import UncertaintyUnavailableError, import_extra
from gpattr._support.types import Array, Uncertainty

_Self = TypeVar("_Self", bound="Estimates")


class Estimates(Result):
    """For each output, `parts` has the means and variances (C, n) under each of its components."""

    #: Attributes that end in the axis for outputs.
    _PER_OUTPUT: tuple[str, ...] = ("base_value",)

    def __init__(self, labels: Labels, parts: list[Moments], base_value: Array) -> None:
        super().__init__(labels.output_shape, labels.output_names)
        self._labels, self._parts = labels, parts
        self.method, self.units = labels.method, labels.units
        self.measured_from, self.base_value = labels.measured_from, self._stacked(list(base_value))

    def _stacked(self, by_output: list[Array]) -> Array:
        return np.stack(by_output, axis=-1) if self.multi_output else by_output[0]

    @property
    def uncertainty(self) -> Uncertainty:
        """What was computed beside the means: "none" or "variance"."""
        return "none" if self._parts[0].spread is None else "variance"

    @property
    def mean(self) -> Array:
        pairs = zip(self._labels.shares, self._parts, strict=True)
        return self._stacked([shares @ part.mean for shares, part in pairs])

    @property
    def variance(self) -> Array:
        def mixed(shares: Array, mean: Array, std: Array) -> Array:
            return mixture_moments(shares, map(Moments, mean.copy(), std**2)).variances

        return self._summary(mixed)

    @property
    def std(self) -> Array:
        return np.sqrt(self.variance)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each central posterior interval."""
        tail = (1 - probability(level, "level")) / 2
        end = partial(distribution.interval_end, tail=tail)
        return self._summary(partial(end, sign=-1)), self._summary(partial(end, sign=1))

    def prob_positive(self) -> Array:
        """The posterior probability that each is above zero."""
        return self._summary(partial(distribution.probability_above, threshold=0.0))

    def output(self: _Self, output: int | str) -> _Self:
        """The result for one of several outputs, by position or by name."""
        k = self._position_of(output)
        if not self.multi_output:
            return self
        one = copy.copy(self)
        Result.__init__(one, (), self._name_of(k))
        vars(one).update(_labels=self._labels.for_output(k), _parts=[self._parts[k]])
        vars(one).update({name: getattr(self, name)[k] for name in self._PER_OUTPUT})
        return one

    def _summary(self, of: Callable[[Array, Array, Array], Array]) -> Array:
        if self.uncertainty == "none":
            why = (
                self._labels.why_no_variance or 'it was not computed. Leave out uncertainty="none"'
            )
            raise UncertaintyUnavailableError(f"There is no variance: {why}.")
        pairs = zip(self._labels.shares, self._parts, strict=True)
        return self._stacked(
            [of(shares, own.mean, np.sqrt(own.variances)) for shares, own in pairs]
        )

    def _shown(self, output: int) -> tuple[Array, Array | None, str]:
        """One output's means, its stds if it has any, and the end of its caption."""
        one, units = self.output(output), named_units(self.units, self.output_names, output)
        std = None if self.uncertainty == "none" else one.std
        return one.mean, std, f", in units of {units}{contents(self.uncertainty)}"

    @abstractmethod
    def _first_columns(self) -> dict[str, np.ndarray]:
        """The first columns of its table, with an entry for each mean."""

    def to_frame(self) -> Any:
        """A tidy pandas table, with a row for each entry of `mean`.

        The columns are feature, value (for an effect), output (if there are several) and mean;
        then, if there are variances, std and the 95% interval's ends, low and high.
        """
        frame = import_extra("pandas", "pandas").DataFrame(tidy_columns(self))
        return with_method(frame, self)


def tidy_columns(result: Estimates, level: float = 0.95) -> dict[str, np.ndarray]:
    labels = result._first_columns()  # noqa: SLF001
    columns = {name: values.repeat(result.n_outputs) for name, values in labels.items()}
    if result.multi_output:
        columns["output"] = np.tile(np.arange(result.n_outputs), len(result.mean))
    return columns | statistics(result, level)
