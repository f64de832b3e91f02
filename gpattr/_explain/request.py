"""One call of an explainer: running it a batch at a time, and running parts of it again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gpattr._backends import Backend
from gpattr._explain.buffers import result_arrays
from gpattr._explain.sharing import fill_batches
from gpattr._inputs.baselines import Baseline, OwnBaselines, SharedBaseline
from gpattr._inputs.groups import Grouping
from gpattr._inputs.table import Table
from gpattr._posterior import DerivedMean, Mixture, Moments, Posterior, mixture_moments
from gpattr._results.labels import Labels
from gpattr._rules import Batch, Rule
from gpattr._support.errors import RoundingWarning, overflow_error, warn
from gpattr._support.memory import blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array, Indices, Uncertainty
from gpattr._support.workers import Workers

#: A sum this many times smaller than one of its terms has lost that many digits.
DWARFING = 1e4
_typical_sizes: WeakKeyDictionary[Mixture, float] = WeakKeyDictionary()


def typical_size(model: Mixture) -> float:
    """Kept, since nearly every large batch asks for it."""
    if model not in _typical_sizes:
        with single_threaded_blas():
            _typical_sizes[model] = model.typical_size()
    return _typical_sizes[model]


def base_value_of(baseline: Baseline, posterior: Posterior) -> Array:
    """(outputs,). With a baseline for each point it is `_central_row`'s, and theirs follow."""
    rows = _central_row(posterior) if isinstance(baseline, OwnBaselines) else baseline.encoded
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        return np.average(posterior.predict(rows), axis=0, weights=baseline.weights)


def _central_row(posterior: Posterior) -> Array:
    mean = posterior.training_mean
    return np.zeros((1, posterior.encoding.width)) if mean is None else mean[None]


def no_baseline(posterior: Posterior) -> tuple[Baseline, Array]:
    """Stand-ins for a baseline and its base value, for a rule that reads neither."""
    row = _central_row(posterior)
    return SharedBaseline(row, row[0]), np.zeros(len(posterior.outputs))


@dataclass(eq=False)
class Request:
    posterior: Posterior
    rule: Rule
    backend: Backend
    table: Table
    baseline: Baseline
    #: From `base_value_of`, which an explainer calls once for many requests.
    base_value: Array
    uncertainty: Uncertainty

    @cached_property
    def labels(self) -> Labels:
        return Labels.of(self.posterior, self.rule, self.baseline, self.table.names)

    @property
    def outputs(self) -> tuple[tuple[int, ...], tuple[str, ...] | None]:
        return self.posterior.output_shape, self.posterior.output_names

    def batch(self, rows: slice = slice(None)) -> Batch:
        needs_rates = not (self.rule.has_baseline or self.table.encoding.is_plain)
        points, rates = self.table.encode(rows), self.table.rates(rows) if needs_rates else None
        return Batch(points, self.baseline.for_rows(rows), self.baseline.weights, rates)

    def run(self, out: Any = None, progress: bool | None = False) -> tuple[dict[str, Array], Array]:
        """The result's arrays by name, and its base values."""
        P, axis, uncertainty = len(self.table), self.posterior.output_shape, self.uncertainty
        shape, has_baseline = (P, self.rule.n_columns, *axis), self.rule.has_baseline
        arrays = result_arrays(out, shape, uncertainty, self.tables, has_baseline)
        n_workers = 1 if P == 1 else self.backend.n_workers(self.rule, self.posterior.components)
        with Workers(n_workers) as workers, Progress(progress, P) as bar:
            for table in self.tables:
                table.keep(workers)
            if P == 1:  # Sizing the batches would add a tenth to its time.
                self.fill(arrays, slice(0, 1))
                bar.advance(1)
            else:
                fill = partial(_fill_on, self, arrays)
                fill_batches(fill, P, self.sizes(uncertainty), self.backend, workers, bar)
        if (base_value := arrays.pop("base_value", None)) is None:
            base_value = np.broadcast_to(self.base_value, (P, *axis))
        return arrays, base_value

    def fill(self, arrays: dict[str, Array], rows: slice) -> None:
        """Write the answers for these rows of the table into arrays of that many rows."""
        batch, uncertainty = self.batch(rows), self.uncertainty
        for output, base in enumerate(self.base_value):
            place = (..., output) if self.posterior.multi_output else ...
            if isinstance(self.baseline, OwnBaselines):
                to_each = Batch(batch.baselines[:, 0], _central_row(self.posterior)[None])
                base = self._predict(output, to_each, base)
            moments = self._moments(output, batch, uncertainty, arrays["mean"][place])
            found = {"mean": moments.mean, "base_value": base}
            if self.rule.has_baseline:
                found["prediction"] = self._predict(output, batch, base, moments.mean)
                _require_finite(found["prediction"], rows)
            if not self._sums_columns(output):  # Else the prediction has met every mean.
                _require_finite(moments.mean, rows)
            if moments.spread is not None:
                _require_finite(moments.spread, rows)
                found |= {"variance": moments.variances, uncertainty: moments.spread}
            for name in found.keys() & arrays.keys():
                arrays[name][place] = found[name]

    def take(self, rows: Any) -> "Request":
        return replace(self, table=self.table.take(rows), baseline=self.baseline.take(rows))

    def for_output(self, output: int) -> "Request":
        one = self.posterior.for_output(output)
        return replace(self, posterior=one, base_value=self.base_value[[output]])

    def regrouped(self, grouping: Grouping) -> "Request":
        return replace(self, rule=type(self.rule)(self.rule.encoding, grouping))

    def summed(self, columns: Sequence[int]) -> "Request | None":
        rule = self.rule.summed(columns)
        return None if rule is None else replace(self, rule=rule)

    def predict(self) -> Array:
        """(P, outputs), from the model itself."""
        self.table.require_unedited()
        values = np.empty((len(self.table), len(self.posterior.outputs)))
        for rows in blocks(len(values), self.posterior.encoding.width):
            values[rows] = self.posterior.predict(self.table.encode(rows))
        return values

    def components(
        self, output: int, uncertainty: Uncertainty
    ) -> Iterator[tuple[slice, Array, Array]]:
        """For each batch: its rows, and the means and spreads of each of a mixture's components."""
        for table in self.tables:
            table.require_unedited()
        for rows, batch in self.batches(uncertainty, len(self.posterior.outputs[output].shares)):
            means, spreads = zip(*self._each_component(output, batch, uncertainty), strict=True)
            yield rows, np.array(means), np.array(spreads)

    @property
    def tables(self) -> list[Table]:
        if isinstance(self.baseline, OwnBaselines):
            return [self.table, self.baseline.table]
        return [self.table]

    def batches(self, uncertainty: Uncertainty, n_kept: int = 0) -> Iterator[tuple[slice, Batch]]:
        """The caller holds the moments of `n_kept` components at once."""
        for rows in self.backend.batches(len(self.table), *self.sizes(uncertainty, n_kept)):
            yield rows, self.batch(rows)

    def sizes(self, uncertainty: Uncertainty, n_kept: int = 0) -> tuple[list[int], int]:
        """Each component's tile, and the temporary values for a point."""
        rule, components, M = self.rule, self.posterior.components, self.baseline.n_baselines
        tiles = [self.backend.tile(rule, component, M, uncertainty) for component in components]
        values = (M + n_kept) * max(map(rule.width, components))
        return tiles, values + (1 + n_kept) * rule.n_columns**2 * (uncertainty == "covariance")

    def _each_component(
        self, output: int, batch: Batch, uncertainty: Uncertainty, first_out: Array | None = None
    ) -> Iterator[Moments]:
        for component in self.posterior.outputs[output].components:
            yield self.backend.moments(self.rule, component, batch, uncertainty, first_out)
            first_out = None

    def _moments(
        self, output: int, batch: Batch, uncertainty: Uncertainty, mean_out: Array | None = None
    ) -> Moments:
        components = self._each_component(output, batch, uncertainty, mean_out)
        return mixture_moments(self.posterior.outputs[output].shares, components)

    def _sums_columns(self, output: int) -> bool:
        """A complete rule's columns give the prediction far faster than the model does.

        A derived quantity's come from quadrature, and would lose a tiny probability's digits.
        """
        mean = self.posterior.outputs[output].components[0].mean
        return self.rule.is_complete and not isinstance(mean, DerivedMean)

    def _predict(self, output: int, batch: Batch, base: Any, mean: Array | None = None) -> Array:
        if not self._sums_columns(output):
            return self.posterior.outputs[output].predict(batch.points)
        mean = self._moments(output, batch, "none").mean if mean is None else mean
        # Several times faster than sum(axis=1) on short rows.
        prediction = base + np.einsum("pi->p", mean)
        if len(rows := _dwarfed(prediction, mean)):
            _correct(self.posterior.outputs[output], batch.points, mean, rows, prediction)
        return prediction


def _fill_on(request: Request, arrays: dict[str, Array], backend: Backend, rows: slice) -> None:
    replace(request, backend=backend).fill({name: a[rows] for name, a in arrays.items()}, rows)


def _dwarfed(values: Array, mean: Array) -> Indices:
    """The rows whose value is under a ten-thousandth of their largest attribution."""
    size = DWARFING * np.abs(values)
    # A bound for the whole batch clears nearly every row, far faster than each row's own.
    rows = np.flatnonzero(size < max(mean.max(), -mean.min()))
    return rows[size[rows] < np.abs(mean[rows]).max(axis=1)] if len(rows) else rows


def _correct(model: Mixture, points: Array, mean: Array, rows: Indices, sums_out: Array) -> None:
    """Ask the model for those of these rows whose attributions also dwarf its usual values.

    The others merely predict nearly zero, as a zero-mean GP does everywhere far from its data.
    """
    typical = typical_size(model)
    if not len(rows := rows[np.abs(mean[rows]).max(axis=1) > DWARFING * typical]):
        return
    with single_threaded_blas():
        direct = model.predict(points[rows])
    if (np.abs(sums_out[rows] - direct) > 1e-3 * (np.abs(direct) + typical)).any():
        warn(
            "Some attributions are so much larger than their prediction that rounding decides "
            "their sum. The prediction is right, and is not that sum. Choose a baseline nearer "
            "the data.",
            RoundingWarning,
        )
    sums_out[rows] = direct


def _require_finite(values: Array, rows: slice) -> None:
    if not np.isfinite(values).all():
        raise overflow_error(f"row {rows.start + np.argwhere(~np.isfinite(values))[0, 0]}")
