"""A rule's answer at each point: a mean and a spread for each column."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from gpattr._inputs.groups import position_of
from gpattr._posterior import Moments
from gpattr._results import distribution
from gpattr._results.gaussians import Summary
from gpattr._results.labels import Labels
from gpattr._results.notes import feature_list
from gpattr._results.result import PrintedTable, attrs_of
from gpattr._results.rows import PRINTED_ROWS, RowResult, selection
from gpattr._results.source import ResultSource, StoredSource
from gpattr._support.checks import as_floats, one_of, probability
from gpattr._support.errors import import_extra
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array, Uncertainty

_Self = TypeVar("_Self", bound="Pointwise")


class Pointwise(RowResult):
    def __init__(self, source: ResultSource, arrays: dict[str, Array]) -> None:
        self._source, self._arrays = source, arrays

    def __getstate__(self) -> dict[str, Any]:
        source = self._source
        if not isinstance(source, StoredSource):
            source = StoredSource.of(source, predicts="prediction" not in self._arrays)
        return super().__getstate__() | {"_source": source}

    @cached_property
    def _labels(self) -> Labels:  # type: ignore[override]
        """Made on first use, since that would add a tenth to a call on one point."""
        return self._source.labels

    def _array(self, name: str) -> Array:
        """One that is on a GPU comes to the host when it is first read."""
        self._arrays[name] = np.asanyarray(self._arrays[name])
        return self._arrays[name]

    @cached_property
    def mean(self) -> Array:
        """(P, D): the posterior means."""
        return self._array("mean")

    @property
    def uncertainty(self) -> Uncertainty:
        """What was computed beside the means: "none", "variance" or "covariance"."""
        return self._source.uncertainty

    @property
    def variance(self) -> Array:
        """(P, D): the posterior variances."""
        self._require("variance")
        if "variance" in self._arrays:
            return self._array("variance")
        return np.einsum("pii...->pi...", self.covariance)

    @cached_property
    def std(self) -> Array:
        """(P, D): the posterior standard deviations."""
        return super().std

    @property
    def covariance(self) -> Array:
        """(P, D, D): between the features of each point."""
        self._require("covariance")
        return self._array("covariance")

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
    def is_outside(self) -> np.ndarray:
        """(P,): True for a row that lies far outside everything that the model was trained on.

        Such a row has a number that is beyond the training range by more than that range's width.
        """
        return self._source.table.is_outside.copy()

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

    @property
    def gaps(self) -> np.ndarray:
        """(P, D): True where a value was missing, so the answer averages over likely ones."""
        if not self._labels.takes_gaps:
            return np.zeros((len(self), len(self.feature_names)), dtype=bool)
        lacks = self._source.table.missing()
        return np.column_stack([lacks[:, own].any(axis=1) for own in self.group_members])

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """As for any result. If any value was missing, `gaps` is among the keys."""
        gaps = self.gaps
        return super().to_dict(level) | ({"gaps": gaps.tolist()} if gaps.any() else {})

    def _tables(self) -> Iterator[tuple[PrintedTable, list[str]]]:
        lacking = np.flatnonzero(self[:PRINTED_ROWS].gaps.any(axis=0)).tolist()
        for table, captions in super()._tables():
            if lacking:
                names = feature_list(lacking, self.feature_names)
                captions.append(f"Where {names} had no value, this averages over the likely ones")
            yield table, captions

    def __len__(self) -> int:
        return len(self._source.table)

    def __getitem__(self: _Self, rows: Any) -> _Self:
        rows = selection(rows, len(self), self.index)
        return self._part(self._source.take(rows), rows)

    def _for_output(self: _Self, position: int) -> _Self:
        return self._part(self._source.for_output(position), (..., position))

    def _part(self: _Self, source: ResultSource, index: Any) -> _Self:
        return type(self)(source, {name: array[index] for name, array in self._arrays.items()})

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

    def to_frame(self, level: float = 0.95, *, wide: str | None = None) -> Any:
        """A tidy pandas table: a row for each point, feature and output, under the point's label.

        The columns are feature, output (if the model has several), value and mean. If there are
        variances, std follows, with low and high, the ends of `interval(level)`. If any value was
        missing, is_gap marks it, and is_outside marks any rows far outside the training rows.

        With `wide`, such as "mean" or "std", it holds that statistic alone, in a row for each
        point and a column for each feature and output.
        """
        if wide is None:
            frame = super().to_frame(level)
            cells = self.feature_values.repeat(self.n_outputs)
            frame.insert(frame.columns.get_loc("mean"), "value", cells)
            if (gaps := self.gaps).any():
                frame["is_gap"] = gaps.repeat(self.n_outputs)
            return frame
        pandas, ends = import_extra("pandas", "pandas"), ("low", "high")
        one_of(wide, "wide", ("mean", "std", *ends))
        values = self.interval(level)[ends.index(wide)] if wide in ends else getattr(self, wide)
        names = self._keys()["feature"]
        header = pandas.Index(names, name="feature")
        if self.multi_output:
            outputs = self.output_names or range(self.n_outputs)
            header = pandas.MultiIndex.from_product([names, outputs], names=["feature", "output"])
        values = values.reshape(len(self), len(header))
        frame = pandas.DataFrame(values, self._row_labels(pandas), header, copy=True)
        frame.attrs.update(attrs_of(self))
        return frame

    def _summary(self, of: Summary, *size: int) -> Array:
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
                own = None, ..., *axis
                whole = Moments(self.mean[own], getattr(self, uncertainty)[own])
                pieces = iter([(slice(0, len(self)), [whole])])
            else:
                pieces = self._source.for_output(output).unmixed_batches(uncertainty)
            for rows, [(means, spreads)] in pieces:
                assert spreads is not None
                for part in blocks(means.shape[1], cost * len(shares) * means.shape[2]):
                    piece = slice(rows.start + part.start, rows.start + part.stop)
                    yield piece, axis, shares, means[:, part], spreads[:, part]


def is_category(result: Pointwise, column: int) -> bool:
    """Even if its levels are numbers."""
    return result._labels.is_category[result.group_members[column][0]]
