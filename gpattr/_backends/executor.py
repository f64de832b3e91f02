"""Running any rule over a posterior's outputs and components, a batch of points at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any, TypeVar

import numpy as np

from gpattr._backends.backend import Backend
from gpattr._backends.fillings import Filled, predict_with_gaps
from gpattr._backends.row_sums import prediction_from_sums
from gpattr._backends.sharing import fill_batches
from gpattr._inputs.baselines import Baseline, OwnBaselines, SharedBaseline
from gpattr._inputs.table import Table
from gpattr._posterior import Component, DerivedMean, Moments, Posterior, mixture_moments
from gpattr._rules import Batch, Rule
from gpattr._support.errors import overflow_error
from gpattr._support.progress import Progress
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array, Uncertainty
from gpattr._support.workers import Workers

_Found = TypeVar("_Found")


@dataclass(eq=False)
class Executor:
    """A rule, a posterior and a backend, with the points that they are asked about."""

    posterior: Posterior
    rule: Rule
    backend: Backend
    table: Table
    baseline: Baseline
    #: From `base_value_of`, which an explainer calls once for many tables.
    base_value: Array
    uncertainty: Uncertainty

    @property
    def tables(self) -> list[Table]:
        if isinstance(self.baseline, OwnBaselines):
            return [self.table, self.baseline.table]
        return [self.table]

    def batch(self, rows: slice = slice(None)) -> Batch:
        points, baseline = self.table.encode(rows), self.baseline
        needs_rates = self.rule.needs_rates and not self.table.encoding.is_plain
        rates = self.table.rates(rows) if needs_rates else None
        return Batch(points, baseline.for_rows(rows), baseline.weights, rates)

    def by_output(
        self, work: Callable[[Component], _Found]
    ) -> Iterator[tuple[Array, Iterator[_Found]]]:
        """For each output: its mixture's shares, and `work` on each component as it is read."""
        for mixture in self.posterior.outputs:
            yield mixture.shares, map(work, mixture.components)

    def mixed(
        self, batch: Batch, uncertainty: Uncertainty, mean_out: Array | None = None
    ) -> Iterator[Moments]:
        """Each output's moments. The first output's means may be written into `mean_out`."""
        return starmap(mixture_moments, self.by_output(self._moments(batch, uncertainty, mean_out)))

    def unmixed(self, batch: Batch, uncertainty: Uncertainty) -> Iterator[Moments]:
        """Each output's moments under each of its components, which lie along the first axis."""
        for _, components in self.by_output(self._moments(batch, uncertainty)):
            means, spreads = zip(*components, strict=True)
            yield Moments(np.array(means), None if uncertainty == "none" else np.array(spreads))

    def _moments(
        self, batch: Batch, uncertainty: Uncertainty, mean_out: Array | None = None
    ) -> Callable[[Component], Moments]:
        unused, filled = iter([mean_out]), Filled.of(self.posterior, batch)

        def moments(component: Component) -> Moments:
            if filled:
                found = self.backend.moments(self.rule, component, filled.batch, uncertainty)
                return filled.moments(found)
            return self.backend.moments(
                self.rule, component, batch, uncertainty, next(unused, None)
            )

        return moments

    def unmixed_batches(self, uncertainty: Uncertainty) -> Iterator[tuple[slice, list[Moments]]]:
        """`unmixed` for the whole table, with the rows of each batch."""
        for table in self.tables:
            table.require_unedited()
        sizes = self._sizes(uncertainty, n_kept=len(self.posterior.components))
        for rows in self.backend.batches(len(self.table), *sizes):
            yield rows, list(self.unmixed(self.batch(rows), uncertainty))

    def all_unmixed(self, uncertainty: Uncertainty, progress: bool | None = False) -> list[Moments]:
        """`unmixed` for the whole table at once."""
        P, G = len(self.table), self.rule.n_columns
        whole = [
            Moments.empty((len(mixture.shares), P, G), uncertainty)
            for mixture in self.posterior.outputs
        ]
        with Progress(progress, P) as bar:
            for rows, found in self.unmixed_batches(uncertainty):
                for moments, part in zip(whole, found, strict=True):
                    moments.mean[:, rows] = part.mean
                    if moments.spread is not None:
                        moments.spread[:, rows] = part.spread
                bar.advance(rows.stop - rows.start)
        return whole

    def fill_all(self, arrays: dict[str, Any], progress: bool | None) -> None:
        """Write the answers for the whole table into those of `named` that `arrays` has."""
        P = len(self.table)

        def fill(backend: Backend, rows: slice) -> None:
            backend.fill_rows(replace(self, backend=backend), arrays, rows)

        n_workers = 1 if P == 1 else self.backend.n_workers(self.rule, self.posterior.components)
        with Workers(n_workers) as workers, Progress(progress, P) as bar:
            for table in self.tables:
                table.keep(workers)
            if P == 1:  # Sizing the batches would add a tenth to its time.
                self.backend.fill_rows(self, arrays, slice(0, 1))
                bar.advance(1)
            else:
                fill_batches(fill, P, self._sizes(self.uncertainty), self.backend, workers, bar)

    def fill(self, arrays: dict[str, Any], rows: slice) -> None:
        """`fill_all` for these rows. It refuses an overflow, and names the row."""
        batch, mean = self.batch(rows), arrays["mean"]
        is_direct = isinstance(mean, np.ndarray) and not self.posterior.multi_output
        found = self.mixed(batch, self.uncertainty, mean[rows] if is_direct else None)
        for output, (moments, base) in enumerate(zip(found, self._base_values(batch), strict=True)):
            prediction = None
            if self.rule.has_baseline:
                prediction = self._predict(output, batch, base, moments.mean)
                _require_finite(prediction, rows)
            if not self._sums_to_prediction:  # Else an overflow has shown in the prediction.
                _require_finite(moments.mean, rows)
            if moments.spread is not None:
                _require_finite(moments.spread, rows)
            answers = self.named(moments, prediction, base)
            for name, array in arrays.items():
                array[self.place(rows, output)] = answers[name]

    def named(self, moments: Moments, prediction: Any, base_value: Any) -> dict[str, Any]:
        """One output's answers, under the names of a result's arrays."""
        answers = {"mean": moments.mean, "prediction": prediction, "base_value": base_value}
        if moments.spread is not None:
            answers |= {"variance": moments.variances, self.uncertainty: moments.spread}
        return answers

    def place(self, rows: slice, output: int) -> Any:
        """Where those answers go in a result's arrays."""
        return (rows, ..., output) if self.posterior.multi_output else rows

    def _sizes(self, uncertainty: Uncertainty, n_kept: int = 0) -> tuple[list[int], int]:
        """Each component's tile, and a point's temporary values with `n_kept` components held."""
        rule, components, M = self.rule, self.posterior.components, self.baseline.n_baselines
        tiles = [self.backend.tile(rule, component, M, uncertainty) for component in components]
        values = (M + n_kept) * max(map(rule.width, components))
        if uncertainty == "covariance":
            values += (1 + n_kept) * rule.n_columns**2
        return [*tiles, rule.least_batch], values

    @property
    def _sums_to_prediction(self) -> bool:
        """A complete rule's columns give the prediction far faster than the model does.

        A derived quantity's come from quadrature, and would lose a tiny probability's digits.
        """
        means = (mixture.components[0].mean for mixture in self.posterior.outputs)
        return self.rule.is_complete and not any(isinstance(mean, DerivedMean) for mean in means)

    def _predict(self, output: int, batch: Batch, base_value: Any, mean: Array) -> Array:
        mixture, predict = (
            self.posterior.outputs[output],
            partial(predict_with_gaps, self.posterior, output),
        )
        if self._sums_to_prediction:
            return prediction_from_sums(mixture, predict, batch.points, base_value, mean)
        return predict(batch.points)

    def _base_values(self, batch: Batch) -> Any:
        """For each output, one number, or one for each point if each has its own baseline."""
        if not isinstance(self.baseline, OwnBaselines):
            return self.base_value
        baselines = Batch(batch.baselines[:, 0], _central_row(self.posterior)[None])
        if not self._sums_to_prediction:
            return self.posterior.predict(baselines.points).T
        return [
            self._predict(output, baselines, self.base_value[output], moments.mean)
            for output, moments in enumerate(self.mixed(baselines, "none"))
        ]


def base_value_of(baseline: Baseline, posterior: Posterior) -> Array:
    """(outputs,). With a baseline for each point it is a central row's, and theirs follow."""
    rows = _central_row(posterior) if isinstance(baseline, OwnBaselines) else baseline.encoded
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        return np.average(posterior.predict(rows), axis=0, weights=baseline.weights)


def no_baseline(posterior: Posterior) -> tuple[Baseline, Array]:
    """Stand-ins for a baseline and its base value, for a rule that reads neither."""
    row = _central_row(posterior)
    return SharedBaseline(row, row[0]), np.zeros(len(posterior.outputs))


def _central_row(posterior: Posterior) -> Array:
    mean = posterior.training_mean
    return np.zeros((1, posterior.encoding.width)) if mean is None else mean[None]


def _require_finite(values: Array, rows: slice) -> None:
    if not np.isfinite(values).all():
        raise overflow_error(f"row {rows.start + np.argwhere(~np.isfinite(values))[0, 0]}")
