"""The columns that flow through a pipeline, as formulas in the user's features.

A column is a `RawColumn` until a step does arithmetic on it or encodes it, since only then is it
known to hold numbers or categories. From then on it is an `AffineForm` in the encoded columns.
What a step makes by mixing columns counts as further features, after the user's own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from gpattr._adapters.sklearn.history import History, one_column, recorded_dtype
from gpattr._posterior.mixing import Mixer
from gpattr._posterior.warps import Warp
from gpattr._support.checks import is_missing, is_number
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array


class Case(Enum):
    """What an encoded column holds, other than a level's indicator or a warped value."""

    #: A number minus its feature's origin, and 0 where it is missing.
    VALUE = "value"
    #: 1 where the feature is missing.
    MISSING = "missing"
    #: 1 where a category has a level that its encoder does not know.
    OTHER = "other"


#: A feature's position, and a `Case`, one of its levels, or a `Warp` of its value (0 if missing).
Symbol: TypeAlias = tuple[int, Any]


def is_value_case(case: Any) -> bool:
    """Whether it stands for a number's value, as it is or through a warp."""
    return case is Case.VALUE or isinstance(case, Warp)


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
class RawColumn:
    """One of the user's columns, unchanged but for imputation."""

    feature: int
    #: (marker, fill) for each imputer that it has passed.
    fills: tuple[tuple[Any, Any], ...] = ()

    def value_for(self, value: Any) -> Any:
        """What the column holds where the feature has `value`."""
        for marker, fill in self.fills:
            value = fill if is_marked(value, marker) else value
        return value


@dataclass(frozen=True)
class AffineForm:
    """constant + Σ terms[symbol] · symbol. A NaN term is a gap that nothing has filled yet."""

    terms: dict[Symbol, float]
    constant: float = 0.0
    history: History = field(default=History(), compare=False)

    @property
    def features(self) -> set[int]:
        return {feature for feature, _ in self.terms}

    @property
    def value_cases(self) -> list[Any]:
        return [case for _, case in self.terms if is_value_case(case)]

    def value_for(self, symbol: Symbol) -> float:
        """The value of a one-feature column where `symbol` is 1 and the others are 0."""
        return self.constant + self.terms.get(symbol, 0.0)

    def rescaled(
        self, centre: float, factor: float, shift: float, history: History
    ) -> "AffineForm":
        terms = {symbol: weight * factor for symbol, weight in self.terms.items()}
        return AffineForm(terms, (self.constant - centre) * factor + shift, history)


Column: TypeAlias = RawColumn | AffineForm


def tabulate(forms: Sequence[AffineForm], symbols: Sequence[Symbol]) -> Array:
    """The terms of `forms`, (forms, symbols). Terms in other symbols are left out."""
    places = {symbol: place for place, symbol in enumerate(symbols)}
    matrix = np.zeros((len(forms), len(symbols)))
    for row, form in zip(matrix, forms, strict=True):
        for symbol, weight in form.terms.items():
            if symbol in places:
                row[places[symbol]] = weight
    return matrix


#: A column that depends on one feature alone, and its mean in training.
KnownMean: TypeAlias = tuple[AffineForm, float]


@dataclass
class UnknownDtype:
    """A step whose jumps depend on whether it was fitted in float32, which it does not record."""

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
    #: For dates, durations and rounded markers, the values as the step stores and matches them.
    stored_levels: dict[int, dict[Any, Any]] = field(default_factory=dict)
    #: Categories whose encoder knows a gap as None. For the rest it is NaN.
    gap_is_none: set[int] = field(default_factory=set)
    #: Categories of objects, in which scikit-learn does not take NaN and None for each other.
    tells_gaps_apart: set[int] = field(default_factory=set)
    #: Cases on which some step raises an error.
    rejected: set[Symbol] = field(default_factory=set)
    #: For each feature, the means that steps have recorded, in the order of those steps.
    means: dict[int, list[KnownMean]] = field(default_factory=lambda: defaultdict(list))
    #: The steps that mix columns: what the user calls each, what it does, and what it reads.
    stages: list[tuple[str, Mixer, list[AffineForm]]] = field(default_factory=list)
    #: For a feature that some step shows to have been of one dtype in training, that dtype.
    dtypes: dict[int, Any] = field(default_factory=dict)
    #: For each feature, values at which a step jumps, and some well between them.
    jumps: dict[int, list[float]] = field(default_factory=dict)
    #: Whether any step jumps, be it at a feature's value, a level or a gap.
    has_jumps: bool = False
    #: Steps whose results depend on a dtype that they do not record.
    unknown_dtypes: list[UnknownDtype] = field(default_factory=list)
    #: The ids of those steps that an earlier trace has found to be float32.
    float32_steps: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.n_features = len(self.names)

    @property
    def has_low_precision(self) -> bool:
        return bool(set(self.dtypes.values()) - {np.float64})

    @property
    def mixed_forms(self) -> list[AffineForm]:
        """The columns that mixing steps read."""
        return [form for _, _, forms in self.stages for form in forms]

    def mixed(self, cause: str, mixer: Mixer, forms: list[AffineForm]) -> list[AffineForm]:
        """The columns that `mixer` makes of `forms`."""
        self.stages.append((cause, mixer, forms))
        made = range(len(self.names), len(self.names) + len(mixer.pattern(len(forms))))
        self.names = self.names + [f"a column made by {cause}"] * len(made)
        self.origins |= dict.fromkeys(made, 0.0)
        history = History(is_mixed=True)
        return [AffineForm({(feature, Case.VALUE): 1.0}, history=history) for feature in made]

    def start(self) -> list[Column]:
        return [RawColumn(feature) for feature in range(len(self.names))]

    def as_number(self, column: Column, near: float = 0.0) -> AffineForm:
        """Use a column in arithmetic. Measuring from `near` keeps the digits of time stamps."""
        if isinstance(column, AffineForm):
            return column
        feature = column.feature
        for marker, _ in column.fills:
            if is_number(marker) and not is_nan(marker):
                raise self.marker_error(feature, marker)
        origin = self.origins.setdefault(feature, float(near))
        fill = column.value_for(np.nan)
        gap = float(fill) - origin if is_number(fill) else np.nan
        return AffineForm({(feature, Case.VALUE): 1.0, (feature, Case.MISSING): gap}, origin)

    def as_numbers(self, columns: Sequence[Column], near: Any = 0.0) -> list[AffineForm]:
        near = np.broadcast_to(np.nan_to_num(near), len(columns))
        return list(map(self.as_number, columns, near))

    def marker_error(self, feature: int, marker: Any) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"Cannot explain an imputer with missing_values={marker!r} on column "
            f"{self.names[feature]!r}. Turn these values into NaN before the pipeline, and refit."
        )

    def reject_gaps(self, columns: Iterable[Column]) -> None:
        """Note that a step cannot take the NaNs that these columns may hold."""
        for column in columns:
            if isinstance(column, AffineForm):
                self.rejected.update(s for s, weight in column.terms.items() if is_nan(weight))
            elif is_missing(column.value_for(np.nan)):
                self.rejected.add((column.feature, Case.MISSING))

    def history_after(self, step: Any, place: int, form: AffineForm, warp: Warp) -> History:
        """The history of the column `form`, once `step` has applied `warp` to it."""
        if (dtype := recorded_dtype(step)) not in (None, np.float64):
            self.note_dtype(form, dtype)
        return form.history.then(one_column(step, place), warp, dtype)

    def scaled(self, step: Any, forms: list[AffineForm], *settings: Any) -> list[Column]:
        """What a scaler makes of `forms`. `settings` are its centres, factors and shifts."""
        outputs: list[Column] = []
        for place, centre, factor, shift in np.broadcast(np.arange(len(forms)), *settings):
            warp = Warp().then("affine", centre, factor, shift)
            history = self.history_after(step, place, forms[place], warp)
            outputs.append(forms[place].rescaled(centre, factor, shift, history))
        return outputs

    def note_dtype(self, form: AffineForm, dtype: Any) -> None:
        """Keep the lowest precision, since a column is promoted where it joins float64 ones."""
        for feature in form.features:
            known = self.dtypes.get(feature, dtype)
            self.dtypes[feature] = min(known, dtype, key=lambda kind: np.finfo(kind).bits)

    def note_jumps(self, form: AffineForm, starts: Array, dtype: Any) -> None:
        """A step jumps at or between these values, which the column had before any step."""
        self.has_jumps = True
        if form.value_cases and not form.history.is_mixed:
            (feature,) = form.features
            self.jumps.setdefault(feature, []).extend(starts[np.isfinite(starts)].tolist())
        if dtype is not None and (form.value_cases or dtype is not np.float64):
            self.note_dtype(form, dtype)

    def note_means(self, forms: Sequence[AffineForm], means: Iterable[float]) -> None:
        for form, mean in zip(forms, means, strict=True):
            if len(form.features) == 1 and np.isfinite(mean):
                self.means[form.features.pop()].append((form, float(mean)))
