"""The native backend: the C core, with the GIL released and OpenMP over points."""

import os
from contextlib import nullcontext

import numpy as np

from gpattr import _core
from gpattr._backends.base import Backend, Moments, spread_shape
from gpattr._backends.gradients import has_one_peak
from gpattr._backends.paths import Paths
from gpattr._backends.plan import make_plan
from gpattr._core import Task
from gpattr._errors import SlowPathWarning, warn
from gpattr._posterior import Component
from gpattr._threads import is_forked_child, single_threaded_blas
from gpattr._types import Array, Uncertainty
from gpattr._validation import one_of
from gpattr.kernels import Kernel

#: Fastest first.
INSTRUCTION_SETS = ("avx512", "avx2", "portable")

_TASKS = {"none": Task.MEANS, "variance": Task.VARIANCES, "covariance": Task.COVARIANCES}
#: BLAS repacks R for each tile, so a tile should have many columns of A, within this many values.
_TILE_COLUMNS = 1024
_TILE_VALUES = 2**20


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


class NativeBackend(Backend):
    def __init__(self, component: Component) -> None:
        super().__init__(component)
        plan = make_plan(component, self.terms)
        self._model = _core.Model(plan, active_instruction_set())
        self._has_expression = any(term.nodes for term in plan.terms)
        self._priors_in_numpy = [term for term in self.prior_terms if not has_one_peak(term)]

    def batch_unit(self, n_columns: int, n_legs: int, level: Uncertainty) -> int:
        if self._has_expression or n_legs > 1:
            # Such a point is slow enough to pay for a tile of its own, and Ctrl-C need not wait.
            return 1 if level == "none" else 4
        if level == "none":
            return 32
        columns = min(_TILE_COLUMNS, _TILE_VALUES // max(1, self.component.basis.size))
        points = max(1, min(columns // n_columns, 128))
        # Powers of two divide each other, so the components of a mixture can share slabs.
        return 1 << (points.bit_length() - 1)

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

    def _moments(self, paths: Paths, level: Uncertainty, n_threads: int) -> Moments:
        shape = spread_shape(len(paths), paths.readout.n_columns, level)
        spread = None if level == "none" else np.empty(shape)
        return Moments(self._run(_TASKS[level], paths, n_threads, spread), spread)

    def _priors_left(self, paths: Paths) -> list[Kernel]:
        return self._priors_in_numpy if paths.n_legs == 1 else self.prior_terms

    def _run(
        self,
        task: int,
        paths: Paths,
        n_threads: int,
        extra_out: Array | None,
        weight_sets: Array | None = None,
    ) -> Array:
        if paths.ends.shape[1] != self.component.basis.n_inputs:
            raise ValueError("The model's inputs do not match its basis functions.")
        mean = np.empty((len(paths), paths.readout.n_columns))
        level: Uncertainty = "none" if task == Task.MEANS else "variance"
        tile = self.batch_unit(paths.readout.n_columns, paths.n_legs, level)
        if n_threads > 1 and len(paths) > tile and (reason := why_one_thread()):
            warn(f"Running on one thread: {reason}. Pass n_threads=1 to accept.", SlowPathWarning)
            n_threads = 1
        with nullcontext() if task in (Task.MEANS, Task.BASIS) else single_threaded_blas(n_threads):
            converged = self._model.attribute(
                task, paths, tile, n_threads, mean, extra_out, weight_sets
            )
        if not converged:
            raise ValueError(
                "Quadrature cannot converge on a path from the baseline to a row of X: it crosses "
                "thousands of the kernel's periods or millions of its length scales. Check X for "
                "outliers, or choose a nearer baseline."
            )
        return mean
