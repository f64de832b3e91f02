"""Partial dependence: the model's average when one or two features are set to given values."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gpattr._posterior import Basis, Component, Encoding, KernelBasis, MixingMap, Moments
from gpattr._rules.rule import Batch, Rule
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.kernels import Kernel


class PartialDependence(Rule):
    """L F is the mean of F(b with the features at v) over the baselines b, less F(b) if `relative`.

    A point of a batch is one v: those features' own encoded columns.
    """

    method, title = "partial_dependence", "Partial dependence"
    needs_speed, least_batch = False, 512

    def __init__(self, encoding: Encoding, features: Sequence[int], relative: bool) -> None:
        super().__init__(encoding)
        self.n_columns, self._relative = 1, relative
        self._columns = np.concatenate([np.flatnonzero(encoding.owners == j) for j in features])

    def values_in_A(self, component: Component, n_baselines: int) -> int:
        return component.basis.size

    def of_basis(self, component: Component, batch: Batch) -> Array:
        averages, basis = _Averages(component, batch, self._columns), component.basis
        A = averages.of_basis(basis)
        if self._relative:
            A -= averages.at_baselines(basis, basis.size)
        return component.scale * A[:, None]

    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        averages = _Averages(component, batch, self._columns)
        values = averages.at_points(component.mean, 1)
        if self._relative:
            mean_out[:, 0] += component.scale * (values - averages.at_baselines(component.mean, 1))
        else:
            mean_out[:, 0] += component.shift + component.scale * values

    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        if (prior := component.prior) is None:
            return
        # A stationary kernel sees only differences between the baselines, whatever v is.
        is_same = prior._stationary and not isinstance(component.inputs, MixingMap)
        each = (batch[p : p + 1] for p in range(1 if is_same else len(batch)))
        B = np.hstack(
            [_Averages(component, one, self._columns).with_point(prior, 0) for one in each]
        )
        if self._relative:
            with_baselines, among = _Averages(component, batch, self._columns).with_baselines(prior)
            B = (B - with_baselines) - (with_baselines - among)
        out.variances[:, 0] += component.scale**2 * B

    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        if (prior := component.prior) is None:
            return
        averages = _Averages(component, batch, self._columns)
        each = np.array([averages.with_point(prior, p) for p in range(-len(rows_out), 0)])
        if self._relative:
            with_baselines, among = averages.with_baselines(prior)
            each -= with_baselines + with_baselines[-len(rows_out) :, None] - among
        rows_out[:, 0, :, 0] += component.scale**2 * each


class _Averages:
    """Means over the baselines of functions of a component's inputs, for each point of a batch.

    Where a function is a product of a factor in v and a factor in b, that takes P + M values of
    it, and not P × M.
    """

    def __init__(self, component: Component, batch: Batch, columns: np.ndarray) -> None:
        self._component, self._points, self._columns = component, batch.points, columns
        (self._baselines,), self._shares = batch.baselines, batch.shares

    def at_baselines(self, function: Callable[[Array], Array], size: int) -> Array:
        """`function` has `size` values for each row."""
        return self._mean(function, self._component.to_inputs(self._baselines), size)

    def at_points(self, function: Callable[[Array], Array], size: int) -> Array:
        return np.array([self._mean(function, self._moved(v), size) for v in self._points])

    def of_basis(self, basis: Basis) -> Array:
        """(P, N)."""
        is_affine = not isinstance(self._component.inputs, MixingMap)
        if len(self._shares) == 1 or not (basis.terms or (len(basis.frequencies) and is_affine)):
            return self.at_points(basis, basis.size)
        if not basis.terms:
            return self._of_waves(basis)
        return np.sum([self._of_term(term, basis.centres) for term in basis.terms], axis=0)

    def with_point(self, prior: Kernel, p: int) -> Array:
        """(P,): the prior covariance of each point's mean with that of point p."""
        return self.of_basis(KernelBasis(prior, self._moved(self._points[p]))) @ self._shares

    def with_baselines(self, prior: Kernel) -> tuple[Array, Array]:
        """That of each point's mean with the baselines' own, and the variance of the latter."""
        basis = KernelBasis(prior, self._component.to_inputs(self._baselines))
        among = self.at_baselines(basis, basis.size) @ self._shares
        return self.of_basis(basis) @ self._shares, among

    def _of_term(self, term: Kernel, centres: Array) -> Array:
        by_v, by_b = self._inputs_moved_by()
        reads = np.zeros(len(by_v), dtype=bool)
        for leaf in term._varying_leaves():
            reads[leaf._active_dims(len(reads))] = True
        is_one_sided = not ((reads & by_v).any() and (reads & by_b).any())
        is_product = is_one_sided or (term._is_gaussian and not (reads & by_v & by_b).any())
        if not (term._stationary and is_product and (peak := term._peak_variance(len(reads)))):
            return self.at_points(partial(term._gram, Y=centres), len(centres))
        in_v = term._gram(self._at_first_baseline() * by_v, centres * by_v) / peak
        return in_v * self.at_baselines(
            lambda Z: term._gram(Z * ~by_v, centres * ~by_v), len(centres)
        )

    def _of_waves(self, basis: Basis) -> Array:
        """Each phase is a sum of a part in v and a part in b."""

        def waves(Z: Array) -> np.ndarray:
            sines, cosines = np.split(basis(Z), 2, axis=1)
            return cosines + 1j * sines

        in_v = waves(self._at_first_baseline())
        found = in_v * self._mean(waves, self._moved(self._points[0]), basis.size) / in_v[0]
        return np.hstack([found.imag, found.real])

    def _inputs_moved_by(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the inputs that depend on v, and of those that depend on b."""
        inputs, is_set = self._component.inputs, np.zeros(self._baselines.shape[1], dtype=bool)
        is_set[self._columns] = True
        if inputs is None:
            return is_set, ~is_set
        return (inputs.pattern != 0) @ is_set, (inputs.pattern != 0) @ ~is_set

    def _moved(self, point: Array) -> Array:
        """The inputs of every baseline, with the features at this point."""
        moved = self._baselines.copy()
        moved[:, self._columns] = point
        return self._component.to_inputs(moved)

    def _at_first_baseline(self) -> Array:
        moved = self._baselines[:1].repeat(len(self._points), axis=0)
        moved[:, self._columns] = self._points
        return self._component.to_inputs(moved)

    def _mean(self, function: Callable[[Array], np.ndarray], Z: Array, size: int) -> Array:
        return np.sum([self._shares[r] @ function(Z[r]) for r in blocks(len(Z), size)], axis=0)
