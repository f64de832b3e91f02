"""Choosing a few weighted rows that give nearly the attributions that a whole table would."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpattr._background.blending import blended
from gpattr._background.herding import herd
from gpattr._background.probes import Probing
from gpattr._posterior import Background, Posterior
from gpattr._support.errors import silenced
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array, Indices

#: A sample of this many gives the average prediction to 0.016 of its std.
MOST_ROWS_READ = 4096
_USUAL_ROWS = 8
#: Errors that are accepted: of attributions as a share of their size, and of the base value in
#: stds of the prediction. They are estimates, so they leave a margin below 20% and 0.1.
_ATTRIBUTION_ERROR, _BASE_ERROR = 0.17, 0.03


class _Effort(NamedTuple):
    """Candidates are the baselines to choose from, and probes the points they are judged at."""

    n_candidates: int
    n_probes: int
    #: The predictions spent on each candidate's Shapley steps.
    n_predictions: int
    #: The numbers of rows to try, in order.
    sizes: tuple[int, ...]


#: The second is for a model that the first finds too rough or too wide.
_EFFORTS = (
    _Effort(150, 28, 80, (_USUAL_ROWS, 10, 12)),
    _Effort(400, 48, 128, (8, 10, 12, 16, 24, 32)),
)


def choose_background(
    posterior: Posterior, population: Background, is_private: bool
) -> Background | None:
    """None for a linear model, which needs no rows. If `is_private`, the rows are blends."""
    if all(component.is_linear for component in posterior.components):
        return None
    # This also sorts them, so their order does not matter.
    rows, owners = np.unique(population.rows, axis=0, return_inverse=True)
    weights = np.bincount(owners.ravel(), population.weights) / population.weights.sum()
    if len(rows) > _USUAL_ROWS or is_private:
        # The explainer gives any warning about this model, at the user's own points.
        with silenced(), single_threaded_blas(), np.errstate(all="ignore"):
            rows, weights = _Choice(posterior, rows, weights, is_private).make()
    return Background(rows, weights, population.stands_for)


class _Errors(NamedTuple):
    """How far the answers from each of n candidate baselines lie from the whole table's."""

    candidates: Array
    #: (half of the probes, method, n, n): inner products of the attributions' relative errors.
    grams: Array
    #: (method,): the table's attributions come from a sample, with this squared relative error.
    of_sample: Array
    #: (n, outputs): the predictions' distances from their average, in stds.
    offsets: Array

    def best_rows(self, size: int, halves: list[int]) -> tuple[Indices, Array]:
        # Matching the variance keeps the base value of y close too, for a model of log(y).
        moments = np.hstack([4 * self.offsets, (self.offsets**2 - 1) / 4])
        of_moments = moments @ moments.T / self.offsets.shape[1]
        return herd(self.grams[halves].mean(axis=0).sum(axis=0) + of_moments, size)

    def are_small_with(self, size: int) -> bool:
        """Cross-validation: rows that half of the probes chose are judged at the other half."""
        squared = self.of_sample
        for half in range(2):
            chosen, weights = self.best_rows(size, [half])
            if np.abs(weights @ self.offsets[chosen]).max() > _BASE_ERROR:
                return False
            gram = self.grams[1 - half][:, chosen[:, None], chosen]
            squared = squared + weights @ gram @ weights / 2
        return bool(squared.max() <= _ATTRIBUTION_ERROR**2)


class _Choice:
    def __init__(self, posterior: Posterior, rows: Array, weights: Array, is_private: bool) -> None:
        self._posterior, self._probing = posterior, Probing(posterior)
        self._rows, self._weights, self._is_private = rows, weights, is_private
        self._predictions = _finite(self._probing.predictions(rows))

    def make(self) -> tuple[Array, Array]:
        for effort in _EFFORTS:
            errors = self._measure(effort)
            if size := next((size for size in effort.sizes if errors.are_small_with(size)), None):
                break
        chosen, weights = errors.best_rows(size or effort.sizes[-1], halves=[0, 1])
        return errors.candidates[chosen], weights

    def _measure(self, effort: _Effort) -> _Errors:
        rows, outputs = self._rows, self._posterior.outputs
        sampled, shares = self._stratified(effort.n_candidates)
        shuffled = np.random.default_rng(0).permutation(self._stratified(effort.n_probes)[0])
        halves = np.array_split(rows[shuffled], 2) if len(shuffled) > 1 else [rows[shuffled]] * 2
        baselines = candidates = rows[sampled]
        if self._is_private:
            candidates = blended(rows, sampled, self._posterior.encoding)
            baselines = np.vstack([baselines, candidates])

        grams = np.zeros((2, 2, len(candidates), len(candidates)))
        variances = np.zeros(2)
        methods: list[Callable[..., Array]] = [
            self._probing.integrated_gradients,
            partial(self._probing.shapley_steps, n_predictions=effort.n_predictions // 2),
        ]
        for half, probes in enumerate(halves):
            for mixture in outputs:
                for method, measure in enumerate(methods):
                    try:
                        answers = measure(mixture, baselines, probes)
                    except ValueError:
                        continue  # One method may refuse a model that the other can still explain.
                    target = shares @ answers[: len(shares)]
                    errors = _finite((answers - target) / np.linalg.norm(target))
                    variances[method] += shares @ np.sum(errors[: len(shares)] ** 2, axis=1) / 2
                    errors = errors[-len(candidates) :]
                    grams[half, method] += errors @ errors.T
        of_sample = variances / len(outputs) * (1 / len(sampled) - 1 / len(rows))
        return _Errors(candidates, grams / len(outputs), of_sample, self._offsets(candidates))

    def _offsets(self, candidates: Array) -> Array:
        average = self._weights @ self._predictions
        std = np.sqrt(self._weights @ (self._predictions - average) ** 2)
        # A constant prediction varies by its rounding.
        std = np.maximum(std, 1e-12 * np.abs(average))
        return _finite((self._probing.predictions(candidates) - average) / std)

    def _stratified(self, count: int) -> tuple[Indices, Array]:
        """At most `count` rows at even steps through the sorted predictions, with their weights."""
        if len(self._rows) <= count:
            return np.arange(len(self._rows)), self._weights
        order = np.argsort(self._predictions[:, 0], kind="stable")
        steps = np.searchsorted(np.cumsum(self._weights[order]), (np.arange(count) + 0.5) / count)
        positions, counts = np.unique(order[steps], return_counts=True)
        return positions, counts / count


def _finite(values: Array) -> Array:
    """The values, with 0 where a model has none, or is flat and so gives 0/0."""
    return np.where(np.isfinite(values), values, 0)
