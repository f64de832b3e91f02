"""The native backend: the C core, with the GIL released and OpenMP over points."""

import dataclasses
import os
from contextlib import nullcontext
from functools import cached_property

import numpy as np

from gpattr._backends.backend import Backend, Moments
from gpattr._backends.native import _core
from gpattr._backends.native._core import Status, Task
from gpattr._backends.native.packed_basis import make_plan
from gpattr._backends.native.packed_factor import MOST_PACKED, native_factor
from gpattr._posterior import Component, KernelBasis
from gpattr._rules.integrated_gradients.gradients import has_one_peak
from gpattr._rules.integrated_gradients.paths import Paths, Readout
from gpattr._support.checks import one_of
from gpattr._support.errors import SlowPathWarning, warn
from gpattr._support.threads import is_forked_child, single_threaded_blas
from gpattr._support.types import Array, Uncertainty
from gpattr.kernels._dot import DotProduct

#: Fastest first.
INSTRUCTION_SETS = ("avx512", "avx2", "portable")

_TASKS = {"none": Task.MEANS, "variance": Task.VARIANCES, "covariance": Task.COVARIANCES}
#: Values in a tile of A. The core's own product wants it in the second-level cache, and BLAS,
#: which repacks R for each tile, wants it large.
_CACHED_VALUES = 2**16
_BLAS_VALUES = 3 * 2**19
#: Path integrals in a tile of means. Ctrl-C waits for a tile.
_MOST_INTEGRALS = 2**20
_MANY_DOUBLE_INTEGRALS = 300


def available_instruction_sets() -> list[str]:
    return [name for name in INSTRUCTION_SETS if _core.can_run(name)]


def active_instruction_set() -> str:
    """The best that the processor has, unless GPATTR_ISA forces one."""
    available = available_instruction_sets()
    name = os.environ.get("GPATTR_ISA", "").strip().lower() or available[0]
    one_of(name, "On this processor, GPATTR_ISA", tuple(available))
    return name


def why_one_thread() -> str | None:
    if not _core.HAS_OPENMP:
        return "gpattr was built without OpenMP"
    return "OpenMP would hang in this forked process" if is_forked_child() else None


def _power_of_two(most: int) -> int:
    """Powers of two divide each other, so the components of a mixture can share slabs."""
    return 1 << (max(1, most).bit_length() - 1)


class NativeBackend(Backend):
    """With `tol`, variances use single precision wherever that moves no std by more than it."""

    def __init__(self, component: Component, tol: float | None = None) -> None:
        super().__init__(component)
        self._instruction_set, self._tol = active_instruction_set(), tol
        self._plan = make_plan(component, self.terms)
        self._model = _core.Model(self._plan, self._instruction_set)
        self._has_expression = any(term.nodes for term in self._plan.terms)
        self._priors_left = [term for term in self.prior_terms if not has_one_peak(term)]
        self._n_double_integrals = 0

    @cached_property
    def _model_with_factor(self) -> _core.Model:
        """Made on first use, since means alone need no packed copy of R."""
        factor = self.component.factor
        assert factor is not None

        def model(tol: float | None) -> _core.Model:
            plan = self._plan._replace(factor=native_factor(factor, self._instruction_set, tol))
            return _core.Model(plan, self._instruction_set)

        # The core judges its rounding against the whole variance, so it must have all of it.
        if self._tol is not None and not self._priors_left and len(set(factor.signs)) == 1:
            single = model(self._tol)
            if self._mostly_suffices(single):
                return single
        return model(None)

    def _mostly_suffices(self, single: _core.Model) -> bool:
        """A point that single precision fails is done twice, so try it on paths among the data."""
        basis, K = self.component.basis, self.component.basis.n_inputs
        if not isinstance(basis, KernelBasis):
            return True
        plain = dataclasses.replace(self.component, inputs=None)
        start, readout = basis.centres.mean(axis=0)[None, None], Readout.of(plain, np.arange(K), K)
        failures = 0
        for row in np.linspace(0, basis.size - 1, 8, dtype=int):
            paths = Paths.of(plain, start, np.array(basis.centres[[row]], order="C"), readout)
            mean, variance = np.empty((2, K))
            with single_threaded_blas():
                status = single.attribute(Task.VARIANCES, paths, 1, 1, mean, variance, None)
            failures += bool(status & Status.USED_DOUBLE)
        return failures <= 2

    def batch_unit(self, n_columns: int, n_legs: int, level: Uncertainty) -> int:
        size = max(1, self.component.basis.size)
        if level == "none" and not self._has_expression:
            return _power_of_two(min(32, _MOST_INTEGRALS // (n_legs * size)))
        if self._has_expression or n_legs > 1:
            # Such a point is slow enough to pay for a tile of its own, and Ctrl-C need not wait.
            return 1 if level == "none" or n_legs > 32 else 4
        packed = size <= MOST_PACKED and self._instruction_set != "portable"
        columns = max(64, _CACHED_VALUES // size) if packed else _BLAS_VALUES // max(size, 1024)
        return _power_of_two(min(columns // n_columns, 64))

    def basis_attributions(self, paths: Paths, n_threads: int) -> Array:
        A = np.empty((len(paths), paths.readout.n_columns, self.component.basis.size))
        self._run(Task.BASIS, paths, n_threads, A)
        return A

    def weighted_attributions(self, paths: Paths, weights: Array, n_threads: int) -> Array:
        if weights.ndim != 2 or len(weights) != self.component.basis.size:
            raise ValueError("weights must have one row for each basis function.")
        result = np.empty((len(paths), paths.readout.n_columns, weights.shape[1]))
        if result.size:
            self._run(Task.WEIGHTED, paths, n_threads, result, np.ascontiguousarray(weights))
        return result

    def _fill(self, paths: Paths, level: Uncertainty, n_threads: int, out: Moments) -> None:
        if level != "none":
            self._warn_of_slow_prior(paths)
        self._run(_TASKS[level], paths, n_threads, out.spread, mean=out.mean)

    def _warn_of_slow_prior(self, paths: Paths) -> None:
        """Double integrals run in NumPy. Say so once, when they have cost about a second."""
        slow = [
            term
            for term in self._priors_left
            if not isinstance(term, DotProduct) and (paths.n_legs > 1 or not term._stationary)
        ]
        before = self._n_double_integrals
        self._n_double_integrals += len(slow) * len(paths) * paths.n_legs**2
        if before < _MANY_DOUBLE_INTEGRALS <= self._n_double_integrals:
            warn(
                f"The prior variance of {slow[0]!r} needs a double integral for each pair of "
                'paths, which takes milliseconds in NumPy. uncertainty="none" avoids it.',
                SlowPathWarning,
            )

    def _run(
        self,
        task: int,
        paths: Paths,
        n_threads: int,
        extra_out: Array | None,
        weight_sets: Array | None = None,
        mean: Array | None = None,
    ) -> None:
        if paths.ends.shape[1] != self.component.basis.n_inputs:
            raise ValueError("The model's inputs do not match its basis functions.")
        mean = np.empty((len(paths), paths.readout.n_columns)) if mean is None else mean
        level: Uncertainty = "none" if task == Task.MEANS else "variance"
        tile = self.batch_unit(paths.readout.n_columns, paths.n_legs, level)
        if n_threads > 1 and len(paths) > tile and (reason := why_one_thread()):
            warn(f"Running on one thread: {reason}. Pass n_threads=1 to accept.", SlowPathWarning)
            n_threads = 1
        has_spread = task in (Task.VARIANCES, Task.COVARIANCES)
        model = self._model_with_factor if has_spread else self._model
        with nullcontext() if task in (Task.MEANS, Task.BASIS) else single_threaded_blas(n_threads):
            status = model.attribute(task, paths, tile, n_threads, mean, extra_out, weight_sets)
        if status & Status.NO_MEMORY:
            raise MemoryError("There is no memory for a thread's scratch space. Use fewer threads.")
        if status & Status.UNCONVERGED:
            raise ValueError(
                "Quadrature cannot converge on a path from the baseline to a row of X: it crosses "
                "thousands of the kernel's periods or millions of its length scales. Check X for "
                "outliers, or choose a nearer baseline."
            )
