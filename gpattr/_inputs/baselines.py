"""What the points are explained against: one row, a row for each point, or a background."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpattr._inputs.gaps import imputer_of
from gpattr._inputs.reading import as_mapping
from gpattr._inputs.table import Table
from gpattr._posterior import Background, Encoding, Feature, Posterior
from gpattr._support.checks import checked_weights, is_missing, is_number
from gpattr._support.errors import Argument, BaselineWarning, Message, warn
from gpattr._support.types import Array

#: The work for each point's variance grows as the square of the background's rows.
MAX_BACKGROUND_ROWS = 1000
_GIVEN = "the baseline given"


@dataclass(frozen=True, eq=False)
class SharedBaseline:
    """The same M rows for every point. M is 1 unless they are a background."""

    encoded: Array  # (M, E)
    cells: np.ndarray  # in the user's own terms: (D,), or (M, D) for a background
    #: The names of its columns, if the model has none and so matched them by position.
    own_names: list[str] | None = None
    #: (M,), summing to 1. None means that the rows count equally.
    weights: Array | None = None
    #: For the text of a result, where it follows the word "against".
    description: str = _GIVEN
    #: Whether it is the model's own background.
    is_default: bool = False

    @property
    def shown(self) -> np.ndarray:
        return copy.deepcopy(self.cells)

    @property
    def is_background(self) -> bool:
        return self.cells.ndim == 2

    @property
    def n_baselines(self) -> int:
        return len(self.encoded)

    def for_rows(self, rows: slice) -> Array:
        return self.encoded[None]

    def take(self, rows: Any) -> "SharedBaseline":
        return self


@dataclass(frozen=True, eq=False)
class OwnBaselines:
    """One row for each point."""

    table: Table
    n_baselines = 1
    weights = None
    description = "a baseline for each row"
    is_default = False

    @property
    def own_names(self) -> list[str] | None:
        return self.table.own_names

    @property
    def shown(self) -> np.ndarray:
        return self.table.values()

    def for_rows(self, rows: slice) -> Array:
        return self.table.encode(rows)[:, None]

    def take(self, rows: Any) -> "OwnBaselines":
        return OwnBaselines(self.table.take(rows))


Baseline = SharedBaseline | OwnBaselines


def default_baseline(posterior: Posterior) -> Baseline:
    """The model's own background, or else its training mean."""
    if (background := posterior.default_background) is not None:
        return own_baseline(background, posterior.encoding)
    mean = read_baseline("mean", posterior)
    # For a linear model, the mean gives what all training rows would.
    if not all(component.is_linear for component in posterior.components):
        finding = (
            "This model keeps no rows that stand for its training table, so it is explained "
            "against the training mean, which may be no real case. Pass some training rows as "
        )
        remedy = Argument("background="), ", or ", Argument('baseline="mean"'), " to accept this."
        warn(Message(finding, *remedy), BaselineWarning)
    return mean


def own_baseline(background: Background, encoding: Encoding) -> SharedBaseline:
    """Rows that the model brings itself."""
    rows, weights = background.rows, background.weights
    cells = np.array([_decoded(row, encoding) for row in rows])
    count = "1 row that stands" if len(rows) == 1 else f"{len(rows)} weighted rows that stand"
    description = f"{count} for the {background.stands_for}"
    return SharedBaseline(rows, cells, None, weights, description, is_default=True)


def read_baseline(baseline: Any, posterior: Posterior) -> Baseline:
    encoding = posterior.encoding
    if isinstance(baseline, SharedBaseline):  # From a file.
        return baseline
    if isinstance(baseline, str) and baseline == "mean":
        baseline = {}
    elif isinstance(baseline, str):
        raise ValueError(
            f'baseline must be "mean", a row, or a mapping of features to values; got {baseline!r}.'
        )
    named = as_mapping(baseline)
    if named is not None and (encoding.named or isinstance(baseline, Mapping)):
        if not isinstance(baseline, Mapping) and named.keys() >= set(encoding.names):
            # A row of the user's table may hold the target and more, as X may.
            named = {name: named[name] for name in encoding.names}
        encoded = _from_mapping(named, posterior)
        cells = _decoded(encoded, encoding)
        for position, feature in enumerate(encoding.features):
            if feature.warps and is_number(named.get(feature.name)):
                cells[position] = named[feature.name]  # Clipping and rounding cannot be undone.
        description = _GIVEN
        if not all(f.ignored or f.name in named for f in encoding.features):
            description = f"{_GIVEN} and the training mean" if named else "the training mean"
        return SharedBaseline(encoded[None], cells, description=description)
    if is_number(baseline):
        baseline = [baseline] * len(encoding.features)
    table = Table(baseline, encoding, "baseline")
    table.report_unknown_levels()
    if len(table) == 1:
        return SharedBaseline(table.encode().copy(), table.values()[0], table.own_names)
    return OwnBaselines(table)


def read_background(background: Any, weights: Any, posterior: Posterior) -> SharedBaseline:
    if isinstance(background, SharedBaseline):  # From a file.
        return background
    kind = type(background)
    if kind.__name__ == "DenseData" and kind.__module__.partition(".")[0] == "shap":
        if weights is not None:
            raise ValueError(
                "The result of shap.kmeans has its own weights. Leave out background_weights."
            )
        background, weights = _rows_of_kmeans(background), background.weights
    table = Table(background, posterior.encoding, "background", posterior.takes_gaps)
    if not 1 <= len(table) <= MAX_BACKGROUND_ROWS:
        raise ValueError(
            f"background has {len(table):,} rows, and must have from 1 to "
            f"{MAX_BACKGROUND_ROWS:,}. A random sample of 20 to 100 rows is usually enough."
        )
    table.report_unknown_levels()
    encoded, cells = table.encode().copy(), table.values()
    if table.has_gaps:
        encoded = imputer_of(posterior).completed(encoded, np.random.default_rng(0))
    if weights is None:
        description = _rows(len(table), "background")
        return SharedBaseline(encoded, cells, table.own_names, None, description)
    require_same_order(weights, "background_weights", table)
    shares = checked_weights(weights, "background_weights", len(table))
    kept = np.flatnonzero(shares)
    description = _rows(len(kept), "weighted background")
    return SharedBaseline(encoded[kept], cells[kept], table.own_names, shares[kept], description)


def _rows_of_kmeans(summary: Any) -> Any:
    """The rows of the result of `shap.kmeans`, with their column names if they have any."""
    rows = summary.data.T if summary.transposed else summary.data
    names = list(summary.group_names)
    # For an array, shap makes up the names "0", "1" and so on.
    are_made_up = names == [str(position) for position in range(len(names))]
    if are_made_up or not all(isinstance(name, str) for name in names):
        return rows
    return dict(zip(names, rows.T, strict=True))


def _rows(count: int, kind: str) -> str:
    return f"1 {kind} row" if count == 1 else f"{count:,} {kind} rows"


def require_same_order(weights: Any, name: str, table: Table) -> None:
    """Weights match by position, so refuse a Series whose labels say otherwise."""
    labels: Any = getattr(weights, "index", None)
    if table.index is None or not hasattr(labels, "equals"):
        return
    if not labels.equals(table.index) and labels.isin(table.index).all():
        raise ValueError(
            f"{name} has {table.name}'s labels in another order. Pass "
            f"{name}.loc[{table.name}.index] to match them by label, or {name}.to_numpy() to "
            "match them by position."
        )


def require_match(baseline: Baseline, table: Table) -> None:
    """Refuse points that do not line up with their baseline, in rows or in columns."""
    if isinstance(baseline, OwnBaselines) and len(baseline.table) != len(table):
        why = f"baseline has {len(baseline.table)} rows and X has {len(table)}. Give one baseline"
        remedy = ", or one for each point. To average over a set of rows, use "
        raise ValueError(Message(why, remedy, Argument("background="), "."))
    if table.own_names and baseline.own_names not in (None, table.own_names):
        raise ValueError(
            f"X has the columns {table.own_names}, and its baseline or background has "
            f"{baseline.own_names}. The model has no column names, so give both in its order."
        )


def _from_mapping(values: Mapping[str, Any], posterior: Posterior) -> Array:
    """The named features as given, and the rest at the training mean."""
    encoding = posterior.encoding
    unknown = [name for name in values if name not in encoding.names]
    if unknown:
        raise ValueError(
            f"baseline names {', '.join(map(repr, unknown))}, but the model's features are "
            f"{encoding.names}."
        )
    absent = [f.name for f in encoding.features if f.name not in values and not f.ignored]
    if absent and posterior.training_mean is None:
        why = "This model does not keep the mean of its training rows. Pass "
        remedy = f" with a value for each of {absent}, or some of those rows as "
        raise ValueError(Message(why, Argument("baseline="), remedy, Argument("background="), "."))
    encoded = np.zeros(encoding.width)
    if posterior.training_mean is not None:
        encoded[:] = posterior.training_mean
    for feature, span in zip(encoding.features, encoding.spans, strict=True):
        if feature.warps:
            # The means of a feature's transformed columns need not belong to any one value of it,
            # so they are made again from one value.
            share_missing = encoded[span][-1] if feature.accepts_gaps else 0.0
            encoded[span] = feature.blend(feature.value_of(encoded[span]), share_missing)
        if feature.name in values:
            cell = np.empty((1, 1), dtype=object)
            cell[0, 0] = feature.gap if is_missing(values[feature.name]) else values[feature.name]
            table = Table(cell, Encoding((feature,), True), "baseline")
            encoded[span] = table.encode()[0]
            table.report_unknown_levels()
    return encoded


def _decoded(encoded: Array, encoding: Encoding) -> np.ndarray:
    if encoding.is_plain:
        return encoded.copy()
    cells = [_cell(f, encoded[s]) for f, s in zip(encoding.features, encoding.spans, strict=True)]
    return np.fromiter(cells, dtype=float if all(map(is_number, cells)) else object)


def _cell(feature: Feature, encoded: Array) -> Any:
    """A number, a level, or for a blend of levels a dict of their shares."""
    if feature.ignored:
        return np.nan
    if feature.levels is None:
        return feature.value_of(encoded)
    pairs = zip(feature.levels, encoded.tolist(), strict=False)
    shares = {level: share for level, share in pairs if share}
    if list(shares.values()) != [1]:
        return shares
    return feature.gap if None in shares else next(iter(shares))
