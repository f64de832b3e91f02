"""Error bars for a function of F, such as a probability, from functions that are drawn.

The quantity of each draw, less their mean, is a basis function with a standard normal weight. A
model on that basis has the draws' covariance, so every rule gives it error bars in its usual way.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpattr._backends import Backend
from gpattr._explain.draws.functions import DrawnFunctions
from gpattr._posterior import Basis, Encoding, Posterior
from gpattr._posterior.dual import Dual
from gpattr._posterior.quantities import Marginals, Quantity
from gpattr._rules import Batch, Gradient, Rule, Value
from gpattr._support.memory import blocks
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array

#: They give a std to 6%.
N_DRAWS = 128
#: A path is cut into this many pieces. On each, F's own attributions are exact, and the quantity's
#: are those times its slope between the piece's ends.
_PIECES = 6


class ModelDraws:
    """Each output's functions. They are drawn on first use, and are the same in every run."""

    def __init__(self, posterior: Posterior, backend: Backend) -> None:
        self.posterior, self._backend = posterior, backend
        self.value = Value(posterior.encoding)
        self.gradient = Gradient(Encoding.numeric(posterior.encoding.width))

    @cached_property
    def functions(self) -> list[DrawnFunctions]:
        rng = np.random.default_rng(0)
        return [DrawnFunctions(self._backend, own, N_DRAWS, rng) for own in self.posterior.outputs]


@dataclass(frozen=True, eq=False)
class DrawnQuantity(Basis):
    origin: Array = field()
    draws: ModelDraws
    #: As it applies to one function.
    quantity: Quantity
    output: int
    backend: Backend

    is_derived = True

    @property
    def size(self) -> int:
        return N_DRAWS

    @property
    def sources(self) -> list[Any]:
        return self.draws.posterior.components

    def __call__(self, X: Array) -> Array:
        return _centred(self._quantity(self._values(X), with_slopes=False).value)

    def slopes(self, X: Array) -> Array:
        rates = self._quantity(self._values(X), with_slopes=True).slope
        slopes = self._answers(self.draws.gradient, Batch(X, X[::-1, None]))
        return _centred(np.einsum("kpes,psk->pes", slopes, rates))

    def integrated(self, rule: Rule, batch: Batch) -> Array:
        P, M = len(batch), batch.n_baselines
        A = np.zeros((P, rule.n_columns, N_DRAWS))
        for paths in blocks(P * M, _PIECES * rule.n_columns * N_DRAWS * len(self._outputs)):
            points, baselines = np.divmod(np.arange(paths.start, paths.stop), M)
            starts = batch.baselines[points % len(batch.baselines), baselines]
            found = self._along(rule, starts, batch.points[points])
            np.add.at(A, points, batch.shares[baselines, None, None] * found)
        return _centred(A)

    def _along(self, rule: Rule, starts: Array, ends: Array) -> Array:
        """(paths, G, S)."""
        knots = starts[:, None] + np.linspace(0, 1, _PIECES + 1)[:, None] * (ends - starts)[:, None]
        E = starts.shape[1]
        pieces = Batch(knots[:, 1:].reshape(-1, E), knots[:, :-1].reshape(-1, 1, E))
        parts = self._answers(rule, pieces).reshape(
            -1, len(starts), _PIECES, rule.n_columns, N_DRAWS
        )
        changes = parts.sum(axis=3)
        F = np.concatenate([self._values(starts)[:, :, None], changes], axis=2).cumsum(axis=2)
        rates = self._quantity((F[:, :, 1:] + F[:, :, :-1]) / 2, with_slopes=True).slope
        if len(F) == 1:  # A secant also follows a kink, as at a bound.
            rises = np.diff(self._quantity(F, with_slopes=False).value, axis=1)
            is_long = np.abs(changes[0]) > 1e-6 * np.abs(F[0, :, 1:])
            np.divide(rises, changes[0], out=rates[..., 0], where=is_long)
        return np.einsum("kpjgs,pjsk->pgs", parts, rates)

    @property
    def _outputs(self) -> list[int]:
        return list(self.quantity.reads(self.output, len(self.draws.posterior.outputs)))

    def _answers(self, rule: Rule, batch: Batch) -> Array:
        """(outputs that are read, P, G, S)."""
        each = [self.draws.functions[k] for k in self._outputs]
        with single_threaded_blas(0):
            return np.array([own.answers(rule, self.backend, batch)[..., 1:] for own in each])

    def _values(self, X: Array) -> Array:
        # Inducing points are placed between each row and its baseline.
        return self._answers(self.draws.value, Batch(X, X[::-1, None]))[:, :, 0]

    def _quantity(self, F: Array, with_slopes: bool) -> Dual:
        """Of values (outputs that are read, ...), with its slopes in each of them."""
        units, size = np.eye(len(F))[:, : len(F) * with_slopes], F[0].size
        certain = Dual(np.zeros((1, size)), np.zeros((1, size, units.shape[1])))
        marginals = {
            k: Marginals(np.ones(1), Dual(own.reshape(1, -1), certain.slope + unit), certain)
            for k, own, unit in zip(self._outputs, F, units, strict=True)
        }
        found = self.quantity.of(marginals, self.output)
        shape = F.shape[1:]
        return Dual(found.value.reshape(shape), found.slope.reshape(*shape, units.shape[1]))


def _centred(values: Array) -> Array:
    return (values - values.mean(axis=-1, keepdims=True)) / np.sqrt(N_DRAWS - 1)
