"""Functions that do not factor, evaluated at every coalition's corner between b and x."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import beta

from gpattr._posterior import InputMap
from gpattr._rules.shapley.game import Columns, Game, Move, Players
from gpattr._support.errors import Argument, Message, UnsupportedModelError
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel

#: A kernel is evaluated 2^players times for each row, and 4^players times for a variance.
MOST_PLAYERS, MOST_PLAYERS_OF_A_MEAN = 14, 20
#: The prior pairs every corner of a point with every other. This many take about a minute.
_MOST_CORNERS = 2**17
#: Corners in one block of kernel values.
_CORNERS = 2**9


@dataclass(frozen=True, eq=False)
class EnumeratedGame(Game):
    players: Indices
    owners: Players
    inputs: InputMap | None
    #: From (P, K) inputs to (P, N) values.
    function: Callable[[Array], Array]
    size: int
    kernel: Kernel | None = None

    def of_basis(self, active: Indices, columns: Columns, move: Move) -> Array:
        A = np.zeros((len(columns.first), self.size))
        # Every column's coefficients sum to 0, so subtracting a level only reduces rounding.
        level = self.function(move.end[None])
        for corners, coefficients in self._corners(active, columns, move, self.size):
            A += coefficients @ (self.function(corners) - level)
        return A

    def prior(
        self, active: Indices, columns: Columns, move: Move, other: Move, full: bool
    ) -> Array:
        assert self.kernel is not None
        if (count := len(move.starts) << len(self.players)) > _MOST_CORNERS:
            finding = (
                f"These Shapley values are enumerated, and their variance would pair {count:,} "
                f"coalitions and background rows with each other. The limit is {_MOST_CORNERS:,}. "
                "Use fewer background rows or "
            )
            fewer = Argument('baseline="mean"'), ", join features with ", Argument("groups=")
            remedy = ", or pass ", Argument('uncertainty="none"'), "."
            raise UnsupportedModelError(Message(finding, *fewer, *remedy))
        level = self.kernel._gram(move.end[None], other.end[None])
        G = len(columns.first)
        B = np.zeros((G, G) if full else G)
        for i, (rows, left) in enumerate(self._corners(active, columns, move, _CORNERS)):
            for j, (others, right) in enumerate(self._corners(active, columns, other, _CORNERS)):
                if other is move and j > i:
                    break
                half = left @ (self.kernel._gram(rows, others) - level)
                block = half @ right.T if full else np.einsum("cn,cn->c", half, right)
                B += block + block.T if other is move and j < i else block
        return B

    def _corners(
        self, active: Indices, columns: Columns, move: Move, values: int
    ) -> Iterator[tuple[Array, Array]]:
        """Blocks of corners (L, K), each with every column's coefficients (columns, L)."""
        n, owner = len(active), self.owners.of_encoded
        bit = np.where(np.isin(owner, active), np.searchsorted(active, owner), n)
        width = max(values, len(owner), len(move.end), 4 * len(columns.first))
        for block in blocks(len(move.starts) << n, width):
            baseline, coalition = np.divmod(np.arange(block.start, block.stop), 1 << n)
            is_in = (coalition[:, None] >> np.arange(n + 1) & 1).astype(bool)
            corners = np.where(is_in[:, bit], move.point, move.baselines[baseline])
            coefficients = _coefficients(is_in[:, :n].T, columns) * move.shares[baseline]
            yield corners if self.inputs is None else self.inputs(corners), coefficients


def _coefficients(is_in: np.ndarray, columns: Columns) -> Array:
    """The coefficient of each v(S) in each column.

    A coalition of s players among m others has the weight ∫ tˢ(1 - t)^(m-s) dt.
    """
    n, size, sign = len(is_in), is_in.sum(axis=0), 2.0 * is_in - 1
    first, second = columns

    def weights(others: int) -> Array:
        sizes = np.arange(others + 1)
        return beta(sizes + 1, others - sizes + 1)

    before = size - is_in[first]
    found = sign[first] * weights(n - 1)[before]
    if columns.are_values:
        return found
    # A player's indices sum to its gain beside all the others, less its gain alone.
    is_main, is_pair = first == second, first != second
    found[is_main] -= (sign[first] * ((before == n - 1) - 1.0 * (before == 0)))[is_main] / 2
    first, second = first[is_pair], second[is_pair]
    others = before[is_pair] - is_in[second]
    found[is_pair] = sign[first] * sign[second] * weights(n - 2)[others] / 2
    return found


def require_few_players(n_players: int, most: int, what: str, has_alternative: bool = True) -> None:
    if n_players > most:
        finding = (
            f"Exact Shapley values of {what} need every coalition of its {n_players:,} features, "
            f"and the limit is {most}. Join features into fewer players with "
        )
        message = Message(finding, Argument("groups="))
        if has_alternative:
            message = Message(message, ", or use ", Argument('method="integrated_gradients"'))
        raise UnsupportedModelError(Message(message, "."))
