"""Where a result gets whatever its own arrays do not hold, before and after it is pickled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Protocol

from gpattr._inputs.groups import Grouping
from gpattr._inputs.table import Table
from gpattr._posterior import Moments
from gpattr._results.baseline import ShownBaseline, stored
from gpattr._results.labels import Labels
from gpattr._support.errors import UncertaintyUnavailableError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Uncertainty

#: A pickle gets the covariances between features, unasked, if they are no more numbers than this.
_MOST_COVARIANCES = 2**16


class ResultSource(Protocol):
    """The request behind a result. Asking it again spares storing every mixture component."""

    @property
    def labels(self) -> Labels: ...
    @property
    def table(self) -> Table: ...
    @property
    def baseline(self) -> ShownBaseline: ...
    @property
    def uncertainty(self) -> Uncertainty: ...

    def take(self, rows: Any) -> "ResultSource": ...
    def for_output(self, output: int) -> "ResultSource": ...
    def predict(self) -> Array: ...
    def run(self) -> tuple[dict[str, Array], Array]: ...
    def regrouped(self, grouping: Grouping) -> "ResultSource": ...

    def summed(self, columns: Sequence[int]) -> "ResultSource | None":
        """As `Rule.summed`."""

    def unmixed_batches(self, uncertainty: Uncertainty) -> Iterator[tuple[slice, list[Moments]]]:
        """For each batch: its rows, and each output's moments under each of its components."""

    def all_unmixed(self, uncertainty: Uncertainty) -> list[Moments]: ...


@dataclass(frozen=True, eq=False)
class StoredSource:
    """What a request is pickled as: its own numbers, without the model or the background."""

    labels: Labels
    table: Table
    baseline: ShownBaseline
    uncertainty: Uncertainty
    #: For each output, its components' means and spreads (C, P, ...), by the kind of spread.
    parts: list[dict[Uncertainty, Moments]]
    #: (P, outputs), for a rule that does not give them.
    predictions: Array | None

    @classmethod
    def of(cls, source: ResultSource, predicts: bool) -> "StoredSource":
        labels, table, is_edited = source.labels, source.table, source.table.is_edited()
        P, G, parts = len(table), len(labels.feature_names), []
        is_small = P * G * G * sum(map(len, labels.shares)) <= _MOST_COVARIANCES
        for output, shares in enumerate(labels.shares):
            kinds: set[Uncertainty] = {"variance", source.uncertainty} if len(shares) > 1 else set()
            if is_small and source.uncertainty == "variance":
                kinds.add("covariance")
            if source.uncertainty == "none" or is_edited:
                kinds.clear()
            parts.append({kind: _unmixed(source, output, kind) for kind in sorted(kinds)})
        predictions = source.predict() if predicts and not is_edited else None
        return cls(
            labels,
            table.without_model(),
            stored(source.baseline, labels.is_category),
            source.uncertainty,
            parts,
            predictions,
        )

    def take(self, rows: Any) -> "StoredSource":
        def taken(moments: Moments) -> Moments:
            assert moments.spread is not None
            return Moments(moments.mean[:, rows], moments.spread[:, rows])

        parts = [{kind: taken(moments) for kind, moments in part.items()} for part in self.parts]
        return replace(
            self,
            table=self.table.take(rows),
            baseline=self.baseline.take(rows),
            parts=parts,
            predictions=None if self.predictions is None else self.predictions[rows],
        )

    def for_output(self, output: int) -> "StoredSource":
        return replace(
            self,
            labels=self.labels.for_output(output),
            parts=[self.parts[output]],
            predictions=None if self.predictions is None else self.predictions[:, [output]],
        )

    def predict(self) -> Array:
        self.table.require_unedited()
        assert self.predictions is not None
        return self.predictions

    def run(self) -> NoReturn:
        raise ValueError(
            "A pickled result does not hold its model, so it cannot be regrouped. Explain its "
            "points again, with groups=."
        )

    def regrouped(self, grouping: Grouping) -> NoReturn:
        self.run()

    def summed(self, columns: Sequence[int]) -> None:
        return None

    def unmixed_batches(self, uncertainty: Uncertainty) -> Iterator[tuple[slice, list[Moments]]]:
        yield slice(0, len(self.table)), self.all_unmixed(uncertainty)

    def all_unmixed(self, uncertainty: Uncertainty) -> list[Moments]:
        self.table.require_unedited()
        if not all(uncertainty in part for part in self.parts):
            raise UncertaintyUnavailableError(
                "There is no covariance between the features: a pickled result does not hold its "
                'model. Explain with uncertainty="covariance" first, or pickle fewer rows.'
            )
        return [part[uncertainty] for part in self.parts]


def _unmixed(source: ResultSource, output: int, kind: Uncertainty) -> Moments:
    G = len(source.labels.feature_names)
    size = (
        len(source.labels.shares[output]) * len(source.table) * (G if kind == "variance" else G * G)
    )
    remedy = "Pickle result[rows] in parts, or keep only its mean, std and interval()."
    require_memory(3 * size, "The pickle of this mixture's result", remedy)
    return source.for_output(output).all_unmixed(kind)[0]
