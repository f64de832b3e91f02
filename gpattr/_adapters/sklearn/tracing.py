"""The columns that flow through a pipeline, as formulas in the user's features.

A column is `Raw` until a step does arithmetic on it or encodes it, since only then is it known
to hold numbers or categories. From there on it is a `Form`: affine in the encoded columns.
What a step makes by mixing columns counts as further features, after the user's own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from gpattr._adapters.sklearn.routes import Route, one_column, recorded_dtype
from gpattr._posterior.mixing import Mixer
from gpattr._posterior.warps import Warp
from gpattr._support.checks import is_missing, is_number
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array


class Case(Enum):
    #: A number less its feature's origin, and 0 where it is missing.
    VALUE = "value"
    #: 1 where the feature is missing.
    MISSING = "missing"
    #: 1 where a category has a level that its encoder does not know.
    OTHER = "other"


#: A feature's position, and a `Case`, one of its levels, or a `Warp` of its value (0 if missing).
Symbol: TypeAlias = tuple[int, Any]


def is_nan(value: Any) -> bool:
    return is_number(value) and value != value


def is_marked(value: Any, marker: Any) -> bool:
    """Whether an imputer with `missing_values=marker` takes `value` for a gap."""
    if marker is None or is_nan(marker):
        return value is None if marker is None else is_nan(value)
    if is_missing(marker) or is_missing(value):
        return is_missing(marker) and is_missing(value)
    return bool(value == marker)


@dataclass(frozen=True)
class Raw:
    """One of the user's columns, unchanged but for imputation."""

    feature: int
    #: (marker, fill) for each imputer that it has passed.
    fills: tuple[tuple[Any, Any], ...] = ()

    def holding(self, value: Any) -> Any:
        """What the column holds where the feature has `value`."""
        for marker, fill in self.fills:
            value = fill if is_marked(value, marker) else value
        return value


@dataclass(frozen=True)
class Form:
    """constant + Σ terms[symbol] · symbol. A NaN term is a gap that nothing has filled yet."""

    terms: dict[Symbol, float]
    constant: float = 0.0
    route: Route = field(default=Route(), compare=False)

    @property
    def features(self) -> set[int]:
        return {feature for feature, _ in self.terms}

    @property
    def values(self) -> list[Any]:
        """The cases in which it reads a number's value, as it is or through a warp."""
        return [case for _, case in self.terms if case is Case.VALUE or isinstance(case, Warp)]

    def holding(self, symbol: Symbol) -> float:
        """The value of a one-feature column where `symbol` is 1 and the others are 0."""
        return self.constant + self.terms.get(symbol, 0.0)

    def rescaled(self, centre: float, factor: float, shift: float, route: Route) -> "Form":
        terms = {symbol: weight * factor for symbol, weight in self.terms.items()}
        return Form(terms, (self.constant - centre) * factor + shift, route)


Column: TypeAlias = Raw | Form


def tabulate(forms: Sequence[Form], symbols: Sequence[Symbol]) -> Array:
    """The terms of `forms`, (forms, symbols). Terms in other symbols are left out."""
    places = {symbol: place for place, symbol in enumerate(symbols)}
    matrix = np.zeros((len(forms), len(symbols)))
    for row, form in zip(matrix, forms, strict=True):
        for symbol, weight in form.terms.items():
            if symbol in places:
                row[places[symbol]] = weight
    return matrix


@dataclass
class Undecided:
    """A step that jumps elsewhere in float32, and does not record whether it was fitted so."""

    step: Any
    features: set[int] = field(default_factory=set)
    #: For a quantile map, (2, knots): its results in float64 and in float32, by the id of each
    #: column's step in a `Warp`.
    results: dict[int, Array] = field(default_factory=dict)


@dataclass
class Trace:
    """What the steps so far have revealed about the user's features."""

    names: list[str]
    #: For a feature used as a number, the value that its `Case.VALUE` is measured from.
    origins: dict[int, float] = field(default_factory=dict)
    #: For a feature used as a category, its levels.
    levels: dict[int, list[Any]] = field(default_factory=dict)
    #: For dates, durations and rounded markers, the step's own values. It may match no others.
    stored_levels: dict[int, dict[Any, Any]] = field(default_factory=dict)
    #: Categories whose encoder knows a gap as None. For the rest it is NaN.
    gap_is_none: set[int] = field(default_factory=set)
    #: Categories of objects, in which scikit-learn does not take NaN and None for each other.
    tells_gaps_apart: set[int] = field(default_factory=set)
    #: Cases on which some step raises an error.
    rejected: set[Symbol] = field(default_factory=set)
    #: For each feature, columns of it alone with their training means, in the order met.
    means: dict[int, list[tuple[Form, float]]] = field(default_factory=lambda: defaultdict(list))
    #: The steps that mix columns: what the user calls each, what it does, and what it reads.
    stages: list[tuple[str, Mixer, list[Form]]] = field(default_factory=list)
    #: For a feature that some step shows to have been of one dtype in training, that dtype.
    dtypes: dict[int, Any] = field(default_factory=dict)
    #: For each feature, values at which a step jumps, and some well between them.
    jumps: dict[int, list[float]] = field(default_factory=dict)
    #: Whether any step jumps, be it at a feature's value, a level or a gap.
    has_jumps: bool = False
    undecided: list[Undecided] = field(default_factory=list)
    #: The ids of those that an earlier trace has found to be float32.
    float32_steps: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.n_features = len(self.names)

    def mixed(self, cause: str, mixer: Mixer, forms: list[Form]) -> list[Form]:
        """The columns that `mixer` makes of `forms`."""
        self.stages.append((cause, mixer, forms))
        made = range(len(self.names), len(self.names) + len(mixer.pattern(len(forms))))
        self.names = self.names + [f"a column made by {cause}"] * len(made)
        self.origins |= dict.fromkeys(made, 0.0)
        return [Form({(feature, Case.VALUE): 1.0}, route=Route(is_mixed=True)) for feature in made]

    def start(self) -> list[Column]:
        return [Raw(feature) for feature in range(len(self.names))]

    def as_number(self, column: Column, near: float = 0.0) -> Form:
        """Use a column in arithmetic. Measuring from `near` keeps the digits of time stamps."""
        if isinstance(column, Form):
            return column
        feature = column.feature
        for marker, _ in column.fills:
            if is_number(marker) and not is_nan(marker):
                raise self.marker_error(feature, marker)
        origin = self.origins.setdefault(feature, float(near))
        fill = column.holding(np.nan)
        gap = float(fill) - origin if is_number(fill) else np.nan
        return Form({(feature, Case.VALUE): 1.0, (feature, Case.MISSING): gap}, origin)

    def marker_error(self, feature: int, marker: Any) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"Cannot explain an imputer with missing_values={marker!r} on column "
            f"{self.names[feature]!r}. Turn these values into NaN before the pipeline, and refit."
        )

    def reject_gaps(self, columns: Iterable[Column]) -> None:
        """Note that a step cannot take the NaNs that these columns may hold."""
        for column in columns:
            if isinstance(column, Form):
                self.rejected.update(s for s, weight in column.terms.items() if is_nan(weight))
            elif is_missing(column.holding(np.nan)):
                self.rejected.add((column.feature, Case.MISSING))

    def passed(self, step: Any, place: int, form: Form, warp: Warp) -> Route:
        """The route of the column `form`, once `step` has applied `warp` to it."""
        if (dtype := recorded_dtype(step)) not in (None, np.float64):
            self.note_dtype(form, dtype)
        return form.route.then(one_column(step, place), warp, dtype)

    def scaled(self, step: Any, forms: list[Form], *settings: Any) -> list[Column]:
        """What a scaler makes of `forms`. `settings` are its centres, factors and shifts."""
        outputs: list[Column] = []
        for place, centre, factor, shift in np.broadcast(np.arange(len(forms)), *settings):
            warp = Warp().then("affine", centre, factor, shift)
            route = self.passed(step, place, forms[place], warp)
            outputs.append(forms[place].rescaled(centre, factor, shift, route))
        return outputs

    def note_dtype(self, form: Form, dtype: Any) -> None:
        """The narrowest stands, since a column widens where it joins wider ones."""
        for feature in form.features:
            known = self.dtypes.get(feature, dtype)
            self.dtypes[feature] = min(known, dtype, key=lambda kind: np.finfo(kind).bits)

    def note_jumps(self, form: Form, starts: Array, dtype: Any) -> None:
        """A step jumps at or between these values of the start of the column's route."""
        self.has_jumps = True
        if form.values and not form.route.is_mixed:
            (feature,) = form.features
            self.jumps.setdefault(feature, []).extend(starts[np.isfinite(starts)].tolist())
        if dtype is not None and (form.values or dtype is not np.float64):
            self.note_dtype(form, dtype)

    def note_means(self, forms: Sequence[Form], means: Iterable[float]) -> None:
        for form, mean in zip(forms, means, strict=True):
            if len(form.features) == 1 and np.isfinite(mean):
                self.means[form.features.pop()].append((form, float(mean)))
