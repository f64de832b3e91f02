"""A rule's answer at each point: a mean and a spread for each column."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from gpattr._inputs.groups import position_of
from gpattr._results import distribution
from gpattr._results.labels import Labels
from gpattr._results.result import Result, attrs_of, named_units, statistics, with_method
from gpattr._results.rows import ByLabel, selection
from gpattr._results.source import ResultSource, StoredSource
from gpattr._support.checks import as_floats, one_of, probability
from gpattr._support.errors import UncertaintyUnavailableError, import_extra
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array, Uncertainty

_Self = TypeVar("_Self", bound="Pointwise")


class Pointwise(Result):
    def __init__(self, source: ResultSource, arrays: dict[str, Array]) -> None:
        super().__init__(*source.outputs)
        self._source, self._arrays = source, arrays

    def __getstate__(self) -> dict[str, Any]:
        source = self._source
        if not isinstance(source, StoredSource):
            source = StoredSource.of(source, predicts="prediction" not in self._arrays)
        return super().__getstate__() | {"_source": source}

    @property
    def _labels(self) -> Labels:
        return self._source.labels

    @cached_property
    def mean(self) -> Array:
        return self._arrays["mean"]

    @property
    def uncertainty(self) -> Uncertainty:
        """What was computed beside the means: "none", "variance" or "covariance"."""
        return self._source.uncertainty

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
    def method(self) -> str:
        """What made it: "integrated_gradients", "shapley" or "gradient"."""
        return self._labels.method

    @property
    def units(self) -> str:
        return self._labels.units

    @property
    def input_names(self) -> list[str]:
        """The names of the model's features, which `data` follows."""
        return list(self._labels.input_names)

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `mean`: any groups, then the other features."""
        return list(self._labels.feature_names)

    @property
    def group_members(self) -> tuple[tuple[int, ...], ...]:
        """For each column of `mean`, the positions in `input_names` of the features in it."""
        return self._labels.grouping.members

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
        if not self._labels.grouping.group_names:
            return self.data
        values = self.data[:, [members[0] for members in self.group_members]]
        values[:, [len(members) > 1 for members in self.group_members]] = np.nan
        return values

    def __len__(self) -> int:
        return len(self._source.table)

    def __getitem__(self: _Self, rows: Any) -> _Self:
        rows = selection(rows, len(self), self.index)
        return self._part(self._source.take(rows), rows)

    @property
    def loc(self: _Self) -> ByLabel[_Self]:
        """Selects points by their labels in `index`, as in ``result.loc[262]``."""
        return ByLabel(self)

    def __array__(self, *_: Any, **__: Any) -> Array:
        # NumPy would otherwise descend for ever into result[0][0]...
        raise TypeError("A result is not an array. Use result.mean or result.std.")

    def output(self: _Self, output: int | str) -> _Self:
        """The result for one of several outputs, by position or by name."""
        position = self._position_of(output)
        if not self.multi_output:
            return self
        return self._part(self._source.for_output(position), (..., position))

    def _part(self: _Self, source: ResultSource, index: Any) -> _Self:
        return type(self)(source, {name: array[index] for name, array in self._arrays.items()})

    def _units_of(self, output: int) -> str:
        return named_units(self.units, self.output_names, output)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of each attribution's central posterior interval."""
        tail = (1 - probability(level, "level")) / 2
        end = partial(distribution.interval_end, tail=tail)
        return self._summary(partial(end, sign=-1)), self._summary(partial(end, sign=1))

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
        result = np.empty(self.mean[:, 0].shape)
        for rows, axis, shares, mean, covariance in self._components("covariance", 1):
            result[(rows, *axis)] = distribution.probability_larger(
                shares, mean[..., pair], covariance[..., pair, :][..., pair]
            )
        return result

    def _interval_of_sum(self, columns: Sequence[int], level: float) -> Array:
        """(2, P), from the covariance of these columns."""
        self._require("variance")
        tail, ends = (1 - probability(level, "level")) / 2, np.empty((2, *self.mean[:, 0].shape))
        for rows, axis, shares, means, covariances in self._components("covariance", 1):
            variance = covariances[..., columns, :][..., columns].sum(axis=(-1, -2))
            mean, std = means[..., columns].sum(axis=-1), np.sqrt(np.maximum(variance, 0))
            for end, sign in zip(ends, (-1, 1), strict=True):
                end[(rows, *axis)] = distribution.interval_end(shares, mean, std, sign, tail)
        return ends

    def to_frame(self, *, wide: str | None = None) -> Any:
        """A tidy pandas table: a row for each point, feature and output, under the point's label.

        The columns are feature, output (if the model has several), value and mean; then, if there
        are variances, std and the 95% interval's ends, low and high.

        With `wide`, such as "mean" or "std", it holds that statistic alone, in a row for each
        point and a column for each feature and output.
        """
        pandas = import_extra("pandas", "pandas")
        names = np.array(self.feature_names, dtype=object)
        index = pandas.RangeIndex(len(self), name="row") if self.index is None else self.index
        if wide is not None:
            one_of(wide, "wide", ("mean", "std", "low", "high"))
            ends = ("low", "high")
            values = self.interval()[ends.index(wide)] if wide in ends else getattr(self, wide)
            header = pandas.Index(names, name="feature")
            if self.multi_output:
                outputs = self.output_names or range(self.n_outputs)
                header = pandas.MultiIndex.from_product(
                    [names, outputs], names=["feature", "output"]
                )
            frame = pandas.DataFrame(
                values.reshape(len(self), len(header)), index, header, copy=True
            )
            frame.attrs.update(attrs_of(self))
            return frame
        require_memory(12 * self.mean.size, "The tidy table", "Convert result[rows], in parts.")
        columns = {"feature": np.tile(names.repeat(self.n_outputs), len(self))}
        if self.multi_output:
            columns["output"] = np.tile(np.arange(self.n_outputs), len(self) * len(names))
        columns["value"] = self.feature_values.repeat(self.n_outputs)
        frame = pandas.DataFrame(
            columns | statistics(self), index=index.repeat(len(names) * self.n_outputs)
        )
        return with_method(frame, self)

    def _require(self, uncertainty: Uncertainty) -> None:
        if self.uncertainty not in (uncertainty, "covariance"):
            reason = self._labels.why_no_variance or (
                f"it was not computed. Explain with uncertainty={uncertainty!r}"
            )
            raise UncertaintyUnavailableError(f"There is no {uncertainty}: {reason}.")

    def _summary(self, of: Callable[[Array, Array, Array], Array], *size: int) -> Array:
        """`of(shares, means, stds)` for every attribution, a block at a time."""
        self._require("variance")
        needed = self.mean.size * math.prod(size)
        require_memory(needed, f"The answer for {len(self):,} points", "Select some rows first.")
        result = np.empty((*self.mean.shape, *size))
        for rows, axis, shares, mean, variance in self._components("variance", math.prod(size)):
            result[(rows, slice(None), *axis)] = of(shares, mean, np.sqrt(variance))
        return result

    def _components(
        self, uncertainty: Uncertainty, cost: int
    ) -> Iterator[tuple[Any, Any, Array, Array, Array]]:
        """Rows and an index on any output axis, with their mixture's shares, means and spreads."""
        for output, shares in enumerate(self._labels.shares):
            axis = (output,) if self.multi_output else ()
            if len(shares) == 1 and self.uncertainty in (uncertainty, "covariance"):
                mean, spread = (
                    a[(None, ..., *axis)] for a in (self.mean, getattr(self, uncertainty))
                )
                pieces = iter([(slice(0, len(self)), mean, spread)])
            else:
                pieces = self._source.components(output, uncertainty)
            for rows, means, spreads in pieces:
                for part in blocks(means.shape[1], cost * len(shares) * means.shape[2]):
                    piece = slice(rows.start + part.start, rows.start + part.stop)
                    yield piece, axis, shares, means[:, part], spreads[:, part]


def is_category(result: Pointwise, column: int) -> bool:
    """Even if its levels are numbers."""
    return result._labels.is_category[result.group_members[column][0]]  # noqa: SLF001
