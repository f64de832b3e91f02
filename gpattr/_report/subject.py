"""What a report is about: a model, its rows, and what the caller knows of where they came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._background.reach import points_for
from gpattr._explain.class_checking import read_observed
from gpattr._inputs.distributions.joint import MOST_INPUTS
from gpattr._inputs.outputs import target_names
from gpattr._inputs.reading import open_table
from gpattr._inputs.table import with_names_of
from gpattr._inputs.targets import read_targets
from gpattr._inputs.training import column_ranges
from gpattr._posterior import Background, Posterior, Sigmoid
from gpattr._posterior.diagnostics import sample_of
from gpattr._results.labels import output_titles
from gpattr._results.text import printable
from gpattr._support.types import Array, Indices

#: Each output has charts of its own, so more would be unreadable.
_MOST_OUTPUTS = 12


@dataclass(frozen=True)
class Origin:
    #: What makes this report again.
    command: str
    #: Each row's number in its file. The default counts from 1.
    numbers: Indices | None = None
    #: By a column's name: its units, and why it is no feature.
    units: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    #: Sentences on how the table was read.
    notes: Sequence[str] = ()
    #: The estimator that was fitted to these very rows. For a model of log(y), it was given that.
    estimator: Any = None
    #: Rewrites advice that names Python's arguments.
    wording: Callable[[str], str] = str


@dataclass(frozen=True, eq=False)
class Subject:
    model: Any
    posterior: Posterior
    origin: Origin
    #: As the user gave them, or None.
    X: Any
    y: Any
    #: X's features, (P, D), and those encoded. Without an X there are no rows.
    values: np.ndarray
    encoded: Array
    #: y as (P, targets): numbers, or one column of classes. It is NaN without a y.
    observed: np.ndarray
    n_outside: int

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, origin: Origin) -> "Subject":
        posterior = to_posterior(model)
        require_size(
            sum(not f.ignored for f in posterior.encoding.features), len(posterior.outputs)
        )
        if X is None and y is not None:
            raise ValueError("y needs X, the rows in which it was observed.")
        if X is None and posterior.trials:
            X, y = posterior.trials.X, posterior.trials.y
            origin = replace(origin, numbers=X.index.to_numpy())
        if X is not None:
            posterior = replace(posterior, encoding=with_names_of(X, posterior.encoding))
        rows = np.empty((0, len(posterior.encoding.features))) if X is None else X
        table = points_for(posterior, rows)
        if X is not None and not len(table):
            raise ValueError("X has no rows. Leave it out to report on the model's own.")
        encoded, has_classes = table.encode(), isinstance(posterior.link, Sigmoid)
        table.report_unknown_levels()
        table.report_outside()
        observed: np.ndarray = np.full(
            (len(table), 1 if has_classes else len(posterior.outputs)), np.nan
        )
        if y is not None and has_classes:
            classes, codes = read_observed(model, posterior, y, len(table))
            observed = classes.astype(object)[codes, None]
        elif y is not None and (posterior.link.is_regression or posterior.link.may_be_identity):
            observed = _read_numbers(y, observed.shape)
            names = posterior.output_names or target_names(y, posterior.encoding.names)
            posterior = replace(posterior, output_names=names)
        unread = [] if X is None else _unread_columns(X, posterior)
        left_out = dict.fromkeys(unread, "is not read by the model") | dict(origin.left_out)
        posterior, origin = _with_a_sample(posterior, encoded), replace(origin, left_out=left_out)
        n_outside = int(table.is_outside.sum())
        return cls(model, posterior, origin, X, y, table.values(), encoded, observed, n_outside)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.posterior.link, Sigmoid)

    @property
    def fitted(self) -> Any:
        """What holds the fitted attributes."""
        return self.model if self.origin.estimator is None else self.origin.estimator

    @property
    def numbers(self) -> Indices:
        own = self.origin.numbers
        return 1 + np.arange(len(self.values)) if own is None else own

    @property
    def targets(self) -> list[str]:
        """The name of each column of `observed`."""
        if self.has_classes:
            return [printable(getattr(self.model, "target_name_", None) or "the class")]
        return output_titles(self.posterior)

    @property
    def titles(self) -> list[str]:
        """What each output predicts."""
        if not self.has_classes:
            return self.targets
        classes = self.posterior.output_names or range(1, 1 + len(self.posterior.outputs))
        return [f"probability that {self.targets[0]} is {printable(name)}" for name in classes]

    def unit_of(self, output: int) -> str:
        names = self.posterior.output_names
        has_units = names and self.posterior.link.is_regression
        return printable(self.origin.units.get(names[output], "")) if names and has_units else ""

    def attribute(self, name: str, output: int) -> Any:
        """A fitted attribute, which is a list if there are several outputs. It may be None."""
        value = getattr(self.fitted, name, None)
        return value[output] if isinstance(value, list) else value

    def discounted(self, output: int) -> Indices:
        """Positions in the table of the fit."""
        rows = self.attribute("discounted_rows_", output)
        return np.zeros(0, np.intp) if rows is None else rows


def require_size(n_features: int, n_outputs: int) -> None:
    if n_features > MOST_INPUTS or n_outputs > _MOST_OUTPUTS:
        raise ValueError(
            f"A report takes up to {MOST_INPUTS} features and {_MOST_OUTPUTS} targets or classes, "
            f"and here there are {n_features:,} and {n_outputs:,}. Report on fewer."
        )


def _read_numbers(y: Any, shape: tuple[int, ...]) -> Array:
    if (observed := read_targets(y, shape[0])).shape != shape:
        raise ValueError(f"y has {observed.shape[1]} target(s), and the model {shape[1]}.")
    return observed


def _unread_columns(X: Any, posterior: Posterior) -> list[str]:
    features = posterior.encoding.features
    read = {*(f.name for f in features if not f.ignored), *(posterior.output_names or ())}
    given = [name for name in open_table(X, "X")[1] if isinstance(name, str)]
    return [name for name in dict.fromkeys([*given, *posterior.encoding.names]) if name not in read]


def _with_a_sample(posterior: Posterior, encoded: Array) -> Posterior:
    """X stands in for the training rows of a model that has kept nothing of them."""
    if posterior.training_sample is not None:
        return posterior
    if not len(complete := encoded[~np.isnan(encoded).any(axis=1)]):
        raise ValueError("The model does not keep how its features vary. Give its training rows.")
    sample = Background.of(sample_of(complete), "rows that were given")
    background = posterior.default_background or sample.thinned(16)
    ranges = (
        column_ranges(complete) if posterior.training_range is None else posterior.training_range
    )
    return replace(posterior, sample=sample, background=background, training_range=ranges)
