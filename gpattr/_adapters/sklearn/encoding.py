"""From traced columns to an `Encoding`, affine maps and the training mean."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, optimize

from gpattr._adapters.sklearn.tracing import AffineForm, Case, Trace, tabulate
from gpattr._posterior import AffineMap, Encoding, Feature
from gpattr._posterior.mixing import InputMap, MixingMap, Stage
from gpattr._posterior.warps import Warp
from gpattr._support.checks import is_number
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


class EncodedColumns:
    """The encoded columns in which the final estimators' inputs, `forms`, are affine."""

    def __init__(self, trace: Trace, forms: Sequence[AffineForm], named: bool) -> None:
        forms = [*forms, *trace.mixed_forms]
        trace.reject_gaps(forms)
        self.trace = trace
        self._readers: dict[int, list[AffineForm]] = defaultdict(list)
        for form in forms:
            for feature in form.features:
                self._readers[feature].append(form)
        self._values = _values_by_feature(forms)
        #: For each feature, the case or level that each of its encoded columns stands for.
        self.cases = [self._accepted_cases(feature) for feature in range(trace.n_features)]
        self.symbols = [(j, case) for j, cases in enumerate(self.cases) for case in cases]
        self.encoding = Encoding(tuple(map(self._feature, range(trace.n_features))), named)

    def _accepted_cases(self, feature: int) -> list[Any]:
        trace = self.trace
        if feature not in self._readers:
            return []
        values = self._values[feature]
        if feature not in trace.levels:
            gaps = [] if (feature, Case.MISSING) in trace.rejected else [Case.MISSING]
            return [*(values or [Case.VALUE]), *gaps]
        known = [*trace.levels[feature], Case.MISSING]
        cases = [case for case in known if (feature, case) not in trace.rejected]
        if values and not all(map(is_number, trace.levels[feature])):
            raise UnsupportedModelError(
                f"Column {trace.names[feature]!r} is used both as text and as a number. "
                "Convert it to numbers before the pipeline, and refit."
            )
        cases = [
            c
            for c in cases
            if all(np.isfinite(self._value_at_level(feature, v, c)) for v in values)
        ]
        # Accept unknown levels only if that lets no rejected level in, and none needs a value.
        if cases == known and not values and (feature, Case.OTHER) not in trace.rejected:
            cases.append(Case.OTHER)
        return cases

    def _feature(self, feature: int) -> Feature:
        name, cases = self.trace.names[feature], self.cases[feature]
        if not cases:
            return Feature(name, ignored=True)
        if feature not in self.trace.levels:
            warps = tuple(_warp(case) for case in cases if case is not Case.MISSING)
            return Feature.number(name, warps, accepts_gaps=Case.MISSING in cases)
        levels = [None if c is Case.MISSING else c for c in cases if c is not Case.OTHER]
        category = Feature(name, tuple(levels), accepts_gaps=cases[-1] is Case.OTHER)
        if feature not in self.trace.tells_gaps_apart:
            return category
        return replace(category, gap_marker="none" if feature in self.trace.gap_is_none else "nan")

    def _block(self, forms: Sequence[AffineForm], feature: int) -> Array:
        """The terms of `forms` in one feature's cases. As a number, a level is its own value."""
        cases = self.cases[feature]
        block = tabulate(forms, [(feature, case) for case in cases])
        for value in _values_by_feature(forms)[feature] if feature in self.trace.origins else ():
            numbers = [self._value_at_level(feature, value, case) for case in cases]
            block += tabulate(forms, [(feature, value)]) * numbers
        return block

    def _value_at_level(self, feature: int, value: Any, level: Any) -> float:
        """What a case that reads a feature's value holds at one of its levels."""
        if not is_number(level):
            return 0.0
        return float(_warp(value)(np.float64(level))) - self._origin(feature, value)

    def _origin(self, feature: int, value: Any) -> float:
        return self.trace.origins.get(feature, 0.0) if value is Case.VALUE else 0.0

    def input_map(self, forms: Sequence[AffineForm]) -> InputMap | None:
        """The map from encoded rows to `forms`, or None if it is the identity."""
        trace = self.trace
        if all(feature < trace.n_features for form in forms for feature in form.features):
            return None if self._is_identity(forms) else self._affine_map(forms, 0)
        stages, n_made = [], 0
        for _, mixer, read in trace.stages:
            stages.append(Stage(self._affine_map(read, n_made), mixer))
            n_made += len(mixer.pattern(len(read)))
        return MixingMap(tuple(stages), self._affine_map(forms, n_made), trace.stages[0][0])

    def _affine_map(self, forms: Sequence[AffineForm], n_made: int) -> AffineMap:
        """From the encoded columns, and the first columns that mixing steps have made."""
        symbols = self.symbols + [(self.trace.n_features + i, Case.VALUE) for i in range(n_made)]
        width = len(symbols)
        what = f"The map from {width:,} encoded columns to the model's {len(forms):,} inputs"
        require_memory(2 * width * len(forms), what, "Explain the pipeline's last step instead.")
        matrix, origin = tabulate(forms, symbols), np.zeros(width)
        for feature, span in enumerate(self.encoding.spans):
            if not (cases := self.cases[feature]) or feature not in self.trace.origins:
                continue
            if feature in self.trace.levels:
                matrix[:, span] = self._block(forms, feature)
                continue
            origin[span.start] = self._origin(feature, cases[0])
            if Case.MISSING in cases:  # A missing number is encoded as 0, not as its origin.
                matrix[:, span.stop - 1] += matrix[:, span.start] * origin[span.start]
        return AffineMap(matrix, origin, np.array([form.constant for form in forms]))

    def _is_identity(self, forms: Sequence[AffineForm]) -> bool:
        if not self.encoding.is_plain or len(forms) != len(self.symbols):
            return False
        return all(
            form.features == {symbol[0]}
            and form.terms.get(symbol) == 1
            and form.constant == self.trace.origins[symbol[0]]
            for form, symbol in zip(forms, self.symbols, strict=True)
        )

    def training_mean(self) -> Array | None:
        """The mean encoded training row, or None if some feature's is not recorded anywhere."""
        mean = np.zeros(self.encoding.width)
        for feature, span in enumerate(self.encoding.spans):
            if self.cases[feature]:
                solve = self._mean_shares if feature in self.trace.levels else self._mean_number
                part = solve(feature)
                if part is None:
                    return None
                mean[span] = part
        return mean

    def _mean_number(self, feature: int) -> Array | None:
        """The means of a number's encoded columns. `share` is that of the rows with a gap."""
        missing, cases = (feature, Case.MISSING), self.cases[feature]
        # Prefer the means that later steps record: an earlier step may have seen other rows.
        records = self.trace.means[feature][::-1]
        share = 0.0
        for form, mean in records:
            if Case.MISSING in cases and form.terms.keys() == {missing}:
                share = (mean - form.constant) / form.terms[missing]
                break
        for form, mean in records:
            if (
                len(form.value_cases) != 1
                or not form.terms[value := (feature, form.value_cases[0])]
            ):
                continue
            gap, excess = form.terms.get(missing, 0.0), mean - form.constant
            # A scaler ahead of the imputer has averaged the observed values only.
            excess = excess * (1 - share) if np.isnan(gap) else excess - gap * share
            total = self._origin(*value) * (1 - share) + excess / form.terms[value]
            if value[1] is Case.VALUE and not self.encoding.features[feature].warps:
                return np.array([total, share])[: len(cases)]
            number = _warp(value[1]).inverse(np.float64(total) / (1 - share))
            if np.isfinite(blend := self.encoding.features[feature].blend(number, share)).all():
                return blend
        if self._values[feature] or not records:
            return None
        return np.array([0.0, share])[: len(cases)]

    def _mean_shares(self, feature: int) -> Array | None:
        """Shares of the levels that give every column of the feature its training mean."""
        records = self.trace.means[feature]
        seen = np.array([case is not Case.OTHER for case in self.cases[feature]])
        rows = self._block([form for form, _ in records], feature)[:, seen]
        means = np.array([mean - form.constant for form, mean in records])
        usable = np.isfinite(rows).all(axis=1) & rows.any(axis=1)
        sizes = np.abs(rows[usable]).max(axis=1, initial=0)
        rows = np.vstack([rows[usable] / sizes[:, None], np.ones(seen.sum())])
        means = np.append(means[usable] / sizes, 1.0)
        needed = self._block(self._readers[feature], feature)[:, seen]
        free = linalg.null_space(rows)
        if np.abs(needed @ free).max(initial=0) > 1e-9 * np.abs(needed).max():
            return None
        shares = np.zeros(len(seen))
        shares[seen] = optimize.nnls(rows, means, maxiter=30 * len(seen))[0]
        return shares / shares.sum()


def _values_by_feature(forms: Sequence[AffineForm]) -> dict[int, list[Any]]:
    """The cases in which `forms` read each feature's value. The value as it is comes first."""
    values: dict[int, list[Any]] = defaultdict(list)
    for feature, case in dict.fromkeys(symbol for form in forms for symbol in form.terms):
        if case is Case.VALUE:
            values[feature].insert(0, case)
        elif isinstance(case, Warp):
            values[feature].append(case)
    return values


def _warp(value: Any) -> Any:
    return Warp() if value is Case.VALUE else value
