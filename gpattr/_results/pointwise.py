"""The result of an explanation."""

import math
import numbers
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from gpattr._inputs.groups import Grouping, position_of
from gpattr._inputs.table import Table
from gpattr._results import distribution
from gpattr._support.checks import as_floats, probability
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array, Indices, Uncertainty


class Source(Protocol):
    """The work behind a result. Asking it again spares storing every mixture component."""

    @property
    def table(self) -> Table: ...
    @property
    def baseline(self) -> Any: ...
    @property
    def level(self) -> Uncertainty: ...
    @property
    def units(self) -> str: ...
    @property
    def grouping(self) -> Grouping: ...
    @property
    def why_no_variance(self) -> str | None: ...
    @property
    def n_components(self) -> int: ...
    def run(self) -> "Attributions": ...
    def take(self, rows: Any) -> "Source": ...
    def for_output(self, output: int) -> "Source": ...
    def regrouped(self, grouping: Grouping, level: Uncertainty) -> "Source": ...
    def components(
        self, output: int, level: Uncertainty
    ) -> Iterator[tuple[slice, Array, Array, Array]]: ...


class Attributions:
    """The posterior of the attributions of P points to D features or groups.

    Arrays are float64 in the units of the model's output. A model with several outputs adds a
    last axis to each. `result[rows]` selects points, and always keeps the first axis.

    Attributes
    ----------
    mean : (P, D) array
    prediction : (P,) array
        The posterior mean at each point: `base_value` plus the sum of its attributions.
    base_value : (P,) array
        The posterior mean at the baseline, or its average over the background.
    """

    def __init__(self, source: Source, arrays: dict[str, Array], base_value: Array) -> None:
        self._source, self._arrays = source, arrays
        self.mean, self.prediction = arrays["mean"], arrays["prediction"]
        self.base_value = base_value

    @property
    def uncertainty(self) -> Uncertainty:
        """What was computed beside the means: "none", "variance" or "covariance"."""
        return self._source.level

    @property
    def variance(self) -> Array:
        self._require("variance")
        if "variance" in self._arrays:
            return self._arrays["variance"]
        return np.einsum("pii...->pi...", self.covariance)

    @cached_property
    def std(self) -> Array:
        return np.sqrt(self.variance)

    @property
    def covariance(self) -> Array:
        """(P, D, D): between the features of each point."""
        self._require("covariance")
        return self._arrays["covariance"]

    @property
    def units(self) -> str:
        return self._source.units

    @property
    def input_names(self) -> list[str]:
        """The names of the model's features, which `data` and `baseline` follow."""
        return list(self._source.table.names)

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `mean`: any groups, then the other features."""
        return self._source.grouping.names(self.input_names)

    @property
    def baseline(self) -> np.ndarray:
        """One row; a row for each point; or the background's rows."""
        return self._source.baseline.shown

    @property
    def index(self) -> Any:
        """The index of the pandas table that was explained, or None."""
        return self._source.table.index

    @property
    def data(self) -> np.ndarray:
        """A copy of the points as they were explained, (P, inputs)."""
        return self._source.table.values()

    @property
    def feature_values(self) -> np.ndarray:
        """`data` in the columns of `mean`. A group of several features has NaN."""
        grouping = self._source.grouping
        if not grouping.group_names:
            return self.data
        values = self.data[:, [members[0] for members in grouping.members]]
        values[:, [len(members) > 1 for members in grouping.members]] = np.nan
        return values

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, rows: Any) -> "Attributions":
        rows = _selection(rows, len(self))
        arrays = {name: array[rows] for name, array in self._arrays.items()}
        return Attributions(self._source.take(rows), arrays, self.base_value[rows])

    def __array__(self, *_: Any, **__: Any) -> Array:
        # NumPy would otherwise descend for ever into result[0][0]...
        raise TypeError("A result is not an array. Use result.mean or result.std.")

    def output(self, output: int) -> "Attributions":
        """The result for one of several outputs."""
        count = self.mean.shape[2] if self.mean.ndim == 3 else 1
        if not isinstance(output, numbers.Integral) or not -count <= output < count:
            raise ValueError(f"output must be a position below {count}; got {output!r}.")
        if self.mean.ndim == 2:
            return self
        arrays = {name: array[..., output] for name, array in self._arrays.items()}
        return Attributions(self._source.for_output(output), arrays, self.base_value[..., output])

    def regroup(self, groups: Any) -> "Attributions":
        """Explain the same points with other `groups`, each with its true variance."""
        grouping = Grouping.read(groups, self.input_names)
        return self._source.regrouped(grouping, self.uncertainty).run()

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each attribution's central posterior interval."""
        tail = (1 - probability(level, "level")) / 2
        upper = distribution.upper_quantile
        low = self._summary(lambda shares, mean, std: 0 - upper(shares, -mean, std, tail))
        return low, self._summary(lambda shares, mean, std: upper(shares, mean, std, tail))

    def prob_positive(self) -> Array:
        """The posterior probability that each attribution is above zero."""
        return self._summary(partial(distribution.probability_above, threshold=0.0))

    def density(self, values: Any) -> Array:
        """Each attribution's posterior density at `values`, with their shape added last."""
        grid = as_floats(values, "values")
        flat = self._summary(partial(distribution.density, values=grid.ravel()), grid.size)
        return flat.reshape(*self.mean.shape, *grid.shape)

    def prob_outweighs(self, first: int | str, second: int | str) -> Array:
        """For each point, the probability that |`first`'s attribution| exceeds |`second`'s|."""
        self._require("variance")
        pair = [position_of(f, self.feature_names, "prob_outweighs") for f in (first, second)]
        result = np.empty(self.prediction.shape)
        for place, shares, mean, covariance in self._components("covariance", 1):
            result[place] = distribution.probability_larger(
                shares, mean[..., pair], covariance[..., pair, :][..., pair]
            )
        return result

    def to_frame(self) -> Any:
        """A tidy pandas table, with a row for each point and feature."""
        from gpattr._results.export import to_frame

        return to_frame(self)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for shap's own plots."""
        from gpattr._results.export import to_shap

        return to_shap(self)

    def __repr__(self) -> str:
        from gpattr._results.text import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from gpattr._results.text import as_html

        return as_html(self)

    def _require(self, level: Uncertainty) -> None:
        if self.uncertainty not in (level, "covariance"):
            reason = self._source.why_no_variance or (
                f"it was not computed. Explain with uncertainty={level!r}"
            )
            raise UncertaintyUnavailableError(f"There is no {level}: {reason}.")

    def _summary(self, of: Callable[[Array, Array, Array], Array], *size: int) -> Array:
        """`of(shares, means, stds)` for every attribution, a slab at a time."""
        self._require("variance")
        needed = self.mean.size * math.prod(size)
        require_memory(needed, f"The answer for {len(self):,} points", "Select some rows first.")
        result = np.empty((*self.mean.shape, *size))
        for place, shares, mean, variance in self._components("variance", math.prod(size)):
            where = place if len(place) == 1 else (place[0], slice(None), place[1])
            result[where] = of(shares, mean, np.sqrt(variance))
        return result

    def _components(
        self, level: Uncertainty, cost: int
    ) -> Iterator[tuple[tuple[Any, ...], Array, Array, Array]]:
        """Pieces (rows[, output]) with their mixture's shares, means and spreads."""
        stored = self._source.n_components == 1 and self.uncertainty in (level, "covariance")
        several = self.mean.ndim == 3
        for output in range(self.mean.shape[2] if several else 1):
            own = (..., output) if several else (...,)
            mean = self.mean[own]
            if stored:
                whole = (
                    slice(0, len(self)),
                    np.ones(1),
                    mean[None],
                    getattr(self, level)[own][None],
                )
            for rows, shares, means, spreads in (
                [whole] if stored else self._source.components(output, level)
            ):
                for part in blocks(means.shape[1], cost * len(shares) * mean.shape[1]):
                    piece = slice(rows.start + part.start, rows.start + part.stop)
                    yield (piece, *own[1:]), shares, means[:, part], spreads[:, part]


def _selection(rows: Any, length: int) -> slice | Indices:
    """A slice or positions, either of which keeps the first axis."""
    if isinstance(rows, slice):
        return rows
    if isinstance(rows, numbers.Integral) and not isinstance(rows, bool):
        if not -length <= int(rows) < length:
            raise IndexError(f"There is no row {rows} in a result of {length} rows.")
        return slice(int(rows) % length, int(rows) % length + 1)
    chosen = np.asarray(None if isinstance(rows, tuple) else rows)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise IndexError(
            "A result is indexed by rows alone: a position, a slice, positions or a mask. "
            "Index result.mean for columns."
        )
    return np.arange(length)[chosen if chosen.size else []]
