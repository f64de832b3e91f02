"""From traced columns to an `Encoding`, affine maps and the training mean."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, optimize

from gpattr._adapters.sklearn.tracing import Case, Form, Symbol, Trace, tabulate
from gpattr._posterior import AffineMap, Encoding, Feature
from gpattr._support.checks import is_number
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


class EncodedColumns:
    """The encoded columns that the final estimators' inputs, `forms`, are affine in."""

    def __init__(self, trace: Trace, forms: Sequence[Form], named: bool) -> None:
        trace.reject_gaps(forms)
        self.trace = trace
        self._users: dict[int, list[Form]] = defaultdict(list)
        for form in forms:
            for feature in form.features:
                self._users[feature].append(form)
        #: For each feature, the case or level that each of its encoded columns stands for.
        self.cases = [self._accepted(feature) for feature in range(len(trace.names))]
        self.encoding = Encoding(tuple(map(self._feature, range(len(trace.names)))), named)

    def _accepted(self, feature: int) -> list[Any]:
        trace = self.trace
        if feature not in self._users:
            return []
        if feature not in trace.levels:
            return [Case.VALUE] + [Case.MISSING] * ((feature, Case.MISSING) not in trace.rejected)
        known = [*trace.levels[feature], Case.MISSING]
        cases = [case for case in known if (feature, case) not in trace.rejected]
        also_number = any((feature, Case.VALUE) in form.terms for form in self._users[feature])
        if also_number and not all(map(is_number, trace.levels[feature])):
            raise UnsupportedModelError(
                f"Column {trace.names[feature]!r} is used both as text and as a number. "
                "Convert it to numbers before the pipeline, and refit."
            )
        # A rejected level must not pass for an unknown one, which has no value as a number either.
        if cases == known and not also_number and (feature, Case.OTHER) not in trace.rejected:
            cases.append(Case.OTHER)
        return cases

    def _feature(self, feature: int) -> Feature:
        name, cases = self.trace.names[feature], self.cases[feature]
        if not cases:
            return Feature(name, ignored=True)
        if cases[0] is Case.VALUE:
            return Feature(name, accepts_gaps=len(cases) > 1)
        levels = [None if c is Case.MISSING else c for c in cases if c is not Case.OTHER]
        category = Feature(name, tuple(levels), accepts_gaps=cases[-1] is Case.OTHER)
        if feature not in self.trace.tells_gaps_apart:
            return category
        return replace(category, gap_marker="none" if feature in self.trace.gap_is_none else "nan")

    def _block(self, forms: Sequence[Form], feature: int) -> Array:
        """The terms of `forms` in one feature's cases. As a number, a level is its own value."""
        cases = self.cases[feature]
        block = tabulate(forms, [(feature, case) for case in cases])
        if feature in self.trace.levels and feature in self.trace.origins:
            origin = self.trace.origins[feature]
            values = [float(case) - origin if is_number(case) else 0.0 for case in cases]
            block += tabulate(forms, [(feature, Case.VALUE)]) * values
        return block

    def affine_map(self, forms: Sequence[Form]) -> AffineMap | None:
        """The map from encoded rows to `forms`, or None if it is the identity."""
        width = self.encoding.width
        symbols: list[Symbol] = [(j, case) for j, cases in enumerate(self.cases) for case in cases]
        if self._is_identity(forms, symbols):
            return None
        what = f"The map from {width:,} encoded columns to the model's {len(forms):,} inputs"
        require_memory(2 * width * len(forms), what, "Explain the pipeline's last step instead.")
        matrix, origin = tabulate(forms, symbols), np.zeros(width)
        for feature, span in enumerate(self.encoding.spans):
            if not self.cases[feature] or feature not in self.trace.origins:
                continue
            if feature in self.trace.levels:
                matrix[:, span] = self._block(forms, feature)
                continue
            origin[span.start] = self.trace.origins[feature]
            # A missing number is encoded as 0, not as its origin.
            matrix[:, span][:, 1:] += matrix[:, span][:, :1] * origin[span.start]
        return AffineMap(matrix, origin, np.array([form.constant for form in forms]))

    def _is_identity(self, forms: Sequence[Form], symbols: list[Symbol]) -> bool:
        if not self.encoding.is_plain or len(forms) != len(symbols):
            return False
        return all(
            form.features == {symbol[0]}
            and form.terms.get(symbol) == 1
            and form.constant == self.trace.origins[symbol[0]]
            for form, symbol in zip(forms, symbols, strict=True)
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
        value, missing = (feature, Case.VALUE), (feature, Case.MISSING)
        cases = self.cases[feature]
        # The last record is the nearest to the estimator, and so the surest to be of its rows.
        records = self.trace.means[feature][::-1]
        share = 0.0
        for form, mean in records:
            if Case.MISSING in cases and form.terms.keys() == {missing}:
                share = (mean - form.constant) / form.terms[missing]
                break
        for form, mean in records:
            if form.terms.get(value):
                gap, excess = form.terms.get(missing, 0.0), mean - form.constant
                # A scaler ahead of the imputer has averaged the observed values only.
                excess = excess * (1 - share) if np.isnan(gap) else excess - gap * share
                level = self.trace.origins[feature] * (1 - share) + excess / form.terms[value]
                return np.array([level, share])[: len(cases)]
        if any(value in form.terms for form in self._users[feature]) or not records:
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
        needed = self._block(self._users[feature], feature)[:, seen]
        free = linalg.null_space(rows)
        if np.abs(needed @ free).max(initial=0) > 1e-9 * np.abs(needed).max():
            return None
        shares = np.zeros(len(seen))
        shares[seen] = optimize.nnls(rows, means, maxiter=30 * len(seen))[0]
        return shares / shares.sum()
