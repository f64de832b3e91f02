"""A chaos expansion g of each function F, whose game has a closed form.

Any g would do, since the residual F - g is sampled without bias. A closer one only saves samples.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gpattr._explain.sensitivity.game import Game
from gpattr._explain.sensitivity.hermite import Hermite
from gpattr._explain.sensitivity.products import Products
from gpattr._inputs.distributions.copula import Copula
from gpattr._support.types import Array

#: Rounds of adding products.
_ROUNDS = 3
#: A coefficient within this many standard errors of 0 is dropped, so that an unused input gets 0.
_NOISE = 2.5
#: A function that varies by less than this share of its size is constant.
_ROUNDING = 1e-13


class Chaos:
    """It is fitted to `values` (P, S) at `scores`. The first function chooses its terms."""

    def __init__(
        self, copula: Copula, game: Game, scores: Array, values: Array, rng: np.random.Generator
    ) -> None:
        self._products, self._hermite = Products(copula, game), Hermite(copula, game)
        self._level = values.mean(axis=0)
        #: 1 or 0 for each function.
        self._varies = 1.0 * (np.ptp(values, axis=0) > _ROUNDING * np.abs(self._level))
        values = (values - self._level) * self._varies
        for _ in range(_ROUNDS if len(self._products) else 0):
            first = _least_squares(self.terms(scores), values[:, :1])[1][:, 0]
            if not self._products.grow(scores, first):
                break
        terms = self.terms(scores)
        coefficients, residuals = _least_squares(terms, values)
        errors = np.sqrt((residuals**2).mean(axis=0) / max(len(scores) - len(terms), 1))
        self._coefficients = np.where(np.abs(coefficients) > _NOISE * errors, coefficients, 0)
        residuals = values - terms.T @ self._coefficients
        self._level += (offsets := residuals.mean(axis=0))
        #: For sizing the first samples: what g leaves of the functions, at `scores`.
        self.unexplained = (residuals - offsets) / np.maximum(values.std(axis=0), 1e-300)

        self._weights = self._products.game_weights()
        dependent = self._coefficients[len(self._products) :]
        self._forms = self._hermite.forms(dependent, rng) if len(dependent) else None

    def terms(self, scores: Array) -> Array:
        """(terms, P). They are orthonormal, and conditioning keeps a function in their span."""
        return np.vstack([self._products(scores), self._hermite(scores)])

    def residuals(self, terms: Array, values: Array) -> Array:
        """F - g, (P, S)."""
        return (values - self._level) * self._varies - terms.T @ self._coefficients

    def game_with(self, projections: Array) -> Array:
        """The game of g, plus twice its cross term with a residual of these coefficients."""
        both, split = self._coefficients + 2 * projections, len(self._products)
        values = self._weights @ (self._coefficients[:split] * both[:split])
        return values if self._forms is None else values + self._forms(both[split:])


def _least_squares(terms: Array, values: Array) -> tuple[Array, Array]:
    """The coefficients and the residuals. The ridge is for a rare value that no point has."""
    centred = terms - terms.mean(axis=1, keepdims=True)
    gram = centred @ centred.T + 0.01 * np.eye(len(terms))
    coefficients = cho_solve(cho_factor(gram), centred @ values)
    return coefficients, values - centred.T @ coefficients
