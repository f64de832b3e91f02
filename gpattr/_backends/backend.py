"""What every backend does, given its own way to form the data term."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gpattr._posterior import Component, Factor, Moments
from gpattr._posterior.moments import check_rounding
from gpattr._rules import Batch, Rule
from gpattr._support.checks import positive_int
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.progress import Progress
from gpattr._support.threads import MAX_THREADS, default_thread_count
from gpattr._support.types import Array, Uncertainty

if TYPE_CHECKING:
    from gpattr._backends.executor import Executor

#: Short enough for Ctrl-C and a progress bar, long enough to hide Python's overhead.
_BATCH_SECONDS = 0.1
#: For an entry of B between two points to pass through memory.
_SECONDS_BY_ENTRY = 4e-9


class Backend(ABC):
    """Answers a rule about a component. It owns its threads, batch size and prepared models.

    `tol` is the share of each std that it may give up for speed.
    """

    name: ClassVar[str]

    def __init__(self, n_threads: int | None = None, tol: float | None = None) -> None:
        self._n_threads, self._tol = checked_threads(n_threads), tol

    def __reduce__(self) -> tuple[Any, ...]:
        # What is prepared suits one machine, so a copy starts afresh.
        return type(self), (self._n_threads, self._tol)

    @property
    def n_threads(self) -> int:
        return self._n_threads or default_thread_count()

    def with_threads(self, n_threads: int | None) -> "Backend":
        """A backend that shares this one's prepared models."""
        if n_threads is None:
            return self
        other = object.__new__(type(self))
        vars(other).update(vars(self), _n_threads=checked_threads(n_threads))
        return other

    def n_workers(self, rule: Rule, components: list[Component]) -> int:
        """How many Python threads may each take whole batches, with one thread of the backend."""
        return 1

    def adopt(self, array: Any, name: str = "X") -> Any:
        """The user's points or `out` array, in a form that an executor can read and write."""
        return array

    def fill_rows(self, executor: "Executor", arrays: dict[str, Any], rows: slice) -> None:
        """`Executor.fill`. A backend may have a shorter way for arrays that it has adopted."""
        executor.fill(arrays, rows)

    def prepare(self, rule: Rule, component: Component) -> None:
        """Do now what the first use would, with its errors and warnings."""
        rule.prepare(component)

    def gains_from_tol(self, rule: Rule, component: Component) -> bool:
        """Whether its own `tol` makes these variances notably quicker."""
        return False

    def tile(self, rule: Rule, component: Component, M: int, uncertainty: Uncertainty) -> int:
        """With M baselines, cuts at multiples of this many points do not change a bit."""
        return 1

    def batches(self, n_points: int, tiles: list[int], values_per_point: int) -> Iterator[slice]:
        """Slices that take the caller about 0.1 s each, in bounded memory."""
        unit = math.lcm(*tiles) * self.n_threads
        most = max(1, BLOCK_VALUES // 4 // max(1, values_per_point) // unit)
        done, units = 0, 1
        while done < n_points:
            began, rows = time.perf_counter(), slice(done, min(done + units * unit, n_points))
            yield rows
            growth = min(16, _BATCH_SECONDS / max(time.perf_counter() - began, 1e-9))
            done, units = rows.stop, max(1, min(most, int(units * growth)))

    @abstractmethod
    def data_term(self, factor: Factor, A: Array, spread_out: Array) -> None:
        """Write each point's (RA)ᵀ diag(s) (RA) as (P, G, G), or its diagonal as (P, G)."""

    def of_basis(self, rule: Rule, component: Component, batch: Batch) -> Array:
        """A, (P, G, N)."""
        return rule.of_basis(component, batch)

    def of_weights(self, rule: Rule, component: Component, batch: Batch, weights: Array) -> Array:
        """Aᵀ `weights` (N, S), as (P, G, S): the answers for S functions on the same basis."""
        result = np.empty((len(batch), rule.n_columns, weights.shape[1]))
        for rows in blocks(len(batch), rule.n_columns * len(weights)):
            result[rows] = np.tensordot(self.of_basis(rule, component, batch[rows]), weights, 1)
        return result

    def summed_basis(self, rule: Rule, component: Component, batch: Batch, shares: Array) -> Array:
        """Σ_p shares[p] A_p, (G, N)."""
        total = np.zeros((rule.n_columns, component.basis.size))
        most = max(BLOCK_VALUES // max(1, total.size), 4 * self.n_threads)
        for rows in blocks(len(batch) if total.size else 0, 1, most):
            total += np.tensordot(shares[rows], self.of_basis(rule, component, batch[rows]), 1)
        return total

    def moments(
        self,
        rule: Rule,
        component: Component,
        batch: Batch,
        uncertainty: Uncertainty,
        mean_out: Array | None = None,
    ) -> Moments:
        """The means go into `mean_out` if it is C-ordered, which spares fast models a copy."""
        out = Moments.empty((len(batch), rule.n_columns), uncertainty, mean_out)
        # Callers look for overflow in the result, where they can name its row.
        with np.errstate(over="ignore", invalid="ignore"):
            self._fill(rule, component, batch, out)
            rule.add_mean_function(component, batch, out.mean)
        if out.spread is not None:
            # Where the data leaves almost nothing of the prior, rounding can leave less than that.
            np.maximum(out.variances, 0, out=out.variances)
        return out

    def _fill(self, rule: Rule, component: Component, batch: Batch, out: Moments) -> None:
        """Write all but L m."""
        if out.spread is None:
            out.mean[...] = 0 if component.basis.is_derived else rule.of_weights(component, batch)
            return
        assert component.factor is not None
        tile = self.tile(rule, component, batch.n_baselines, "variance")
        most = BLOCK_VALUES // max(1, rule.values_in_A(component, batch.n_baselines))
        for rows in blocks(len(batch), 1, most // tile * tile):
            A = self.of_basis(rule, component, batch[rows])
            out.mean[rows] = A @ component.weights
            self.data_term(component.factor, A, out.spread[rows])
        data_term = out.variances.copy()
        rule.add_prior(component, batch, out)
        check_rounding(out.variances, data_term)

    def seconds_for_a_pair(self, rule: Rule, component: Component, M: int) -> float:
        """Roughly what B between two points takes on one thread."""
        return rule.seconds_for_a_pair(component, M)

    def seconds_for_a_summed_pair(
        self, rule: Rule, component: Component, M: int, is_shared: bool
    ) -> float:
        """The same in `summed_prior`. `is_shared` is whether the points share their baselines."""
        return self.seconds_for_a_pair(rule, component, M) + _SECONDS_BY_ENTRY * rule.n_columns**2

    def summed_prior(
        self, rule: Rule, component: Component, batch: Batch, weights: Array, bar: Progress
    ) -> Array:
        """B's diagonal for the points' weighted sum, (G,). The bar counts the points."""
        total = np.zeros(rule.n_columns)
        for p, B in self.prior_rows(rule, component, batch, Progress(False, None)):
            both_orders = weights[: p + 1] * np.r_[np.full(p, 2), 1]
            total += weights[p] * np.einsum("gqg,q->g", B, both_orders)
            bar.advance()
        return total

    def warn_if_pairs_are_slow(  # noqa: B027
        self, rule: Rule, components: list[Component], batch: Batch
    ) -> None:
        """Announce a long wait for `prior_rows`, unless this backend is known to be slow."""

    def _add_joint_prior(
        self, rule: Rule, component: Component, batch: Batch, rows_out: Array
    ) -> None:
        rule.add_joint_prior(component, batch, rows_out)

    def prior_rows(
        self, rule: Rule, component: Component, batch: Batch, bar: Progress
    ) -> Iterator[tuple[int, Array]]:
        """For each point p, B between it and the points up to it: (G, p + 1, G).

        The bar counts those pairs.
        """
        P, G = len(batch), rule.n_columns
        for rows in self.with_threads(1).batches(P, [1], P * G * G):
            B = np.zeros((rows.stop - rows.start, G, rows.stop, G))
            self._add_joint_prior(rule, component, batch[: rows.stop], B)
            for p, row in enumerate(B, rows.start):
                yield p, row[:, : p + 1]
                bar.advance(p + 1)

    def joint_covariance(
        self, rule: Rule, component: Component, batch: Batch, bar: Progress
    ) -> Array:
        """The covariance between all points and columns, (P·G, P·G)."""
        factor, P, G = component.factor, len(batch), rule.n_columns
        assert factor is not None
        V: Array = np.empty((P, G, len(factor.signs)))
        for rows in blocks(P, G * component.basis.size):
            V[rows] = self.of_basis(rule, component, batch[rows]) @ factor.matrix.T
        V = V.reshape(P * G, len(factor.signs))
        joint = np.empty((P * G, P * G))
        for rows in blocks(P * G, max(V.shape)):
            joint[rows] = (V[rows] * factor.signs) @ V.T
        data_term = joint.diagonal().copy()
        by_points = joint.reshape(P, G, P, G)
        for p, B in self.prior_rows(rule, component, batch, bar):
            by_points[p, :, : p + 1] += B
            by_points[:p, :, p] += B[:, :p].transpose(1, 2, 0)
        check_rounding(joint.diagonal(), data_term)
        np.fill_diagonal(joint, np.maximum(joint.diagonal(), 0))
        return (joint + joint.T) / 2


def checked_threads(n_threads: int | None) -> int | None:
    return None if n_threads is None else min(positive_int(n_threads, "n_threads"), MAX_THREADS)
