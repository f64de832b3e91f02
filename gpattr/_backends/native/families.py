"""Driving src_c/families/, which leaves the points that it would spoil to a rule's own loops."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gpattr._backends.native import _core
from gpattr._backends.native._core import Routine, Task
from gpattr._backends.native.driver import Driver
from gpattr._backends.native.launch import Job
from gpattr._backends.native.packed_families import pack_families
from gpattr._backends.native.prepared import power_of_two
from gpattr._posterior import Moments
from gpattr._rules import Batch, Rule
from gpattr._support.cache import Cache

_Rule = TypeVar("_Rule", bound=Rule)

#: A tile's points share the work on the baselines. More would gain little.
_MAX_TILE = 32
#: For that, a tile of A may outgrow the second-level cache, up to this many values.
_TILE_VALUES = 3 * 2**16
#: Pairs of a training row and a baseline in a tile. With more, a few points could not be shared
#: between threads.
_MAX_PAIRS = 2**20
#: With fewer centres, RA takes under a fifth of the time of a sum of families.
_LEAST_COSTLY_PRODUCT = 500
#: The points and the baselines of the trial of single precision.
_TRIAL_POINTS, _TRIAL_BASELINES = 16, 8


class FamilyDriver(Driver[_Rule]):
    """For Integrated Gradients and Shapley values. Subclasses have the loops for any kernel."""

    @abstractmethod
    def general_tile(self, M: int, with_A: bool) -> int: ...

    @abstractmethod
    def run_general(self, job: Job, batch: Batch) -> int: ...

    def families(self, single: bool) -> _core.Families | None:
        if not self.rule.is_complete:
            return None
        # Each rule has its own columns, so it owns a cache of the components' families.
        own = self.models.cache.get(self.rule, "families", Cache)
        return own.get(
            self.component, single, partial(pack_families, self.rule, self.component, single)
        )

    def _family_tile(self, M: int) -> int:
        G, N = self.rule.n_columns, self.component.basis.size
        by_cache = max(self.models.tile_of_A(G, N), _TILE_VALUES // (G * N))
        return power_of_two(min(_MAX_TILE, by_cache, _MAX_PAIRS // (M * (N + M))))

    def tile(self, M: int, with_A: bool) -> int:
        general = self.general_tile(M, with_A)
        may_use = self._has_exact_families() or (with_A and self._families_suit_single())
        return max(general, self._family_tile(M)) if may_use else general

    def _has_exact_families(self) -> bool:
        # One term has nothing to share.
        return len(self.component.basis.varying_terms) > 1 and self.families(False) is not None

    def run(self, job: Job, batch: Batch) -> int:
        if job.task == Task.COVARIANCES or not self._has_exact_families():
            return self.run_general(job, batch)
        return self._run_families(Routine.FAMILIES, job, batch, self.run_general)

    def gains_from_tol(self) -> bool:
        if self._families_suit_single():
            return True
        is_slight = self._has_exact_families() and self.component.basis.size < _LEAST_COSTLY_PRODUCT
        return not is_slight and super().gains_from_tol()

    def fill(self, batch: Batch, out: Moments, n_threads: int) -> None:
        if out.spread is None or out.spread.ndim != 2 or not self._families_suit_single():
            return super().fill(batch, out, n_threads)

        def in_double(job: Job, part: Batch) -> int:
            assert job.mean_out is not None
            Driver.fill(self, part, Moments(job.mean_out, job.extra_out), n_threads)
            return 0

        job = Job(self.models.with_factor(self.component, True), Task.VARIANCES, n_threads, *out)
        self._run_families(Routine.SINGLE_FAMILIES, job, batch, in_double)

    def _run_families(
        self, routine: int, job: Job, batch: Batch, redo: Callable[[Job, Batch], int]
    ) -> int:
        status, left = self.launch_families(routine, job, batch)
        if not len(left):
            return status
        # BLAS's bits depend on the other columns, so its points are redone a tile at a time.
        is_alone = job.task != Task.WEIGHTED and self.models.has_own_product(self.component)
        tiles = left // self._family_tile(batch.n_baselines)
        for points in [left] if is_alone else np.split(left, np.flatnonzero(np.diff(tiles)) + 1):
            assert job.mean_out is not None
            extra = None if job.extra_out is None else job.extra_out[points]
            part = replace(job, mean_out=job.mean_out[points], extra_out=extra)
            status |= redo(part, batch[points])
            job.mean_out[points] = part.mean_out
            if job.extra_out is not None:
                job.extra_out[points] = extra
        return status

    def launch_families(self, routine: int, job: Job, batch: Batch) -> tuple[int, np.ndarray]:
        """`Status` flags, and the points that must be redone."""
        basis, M, left = self.component.basis, batch.n_baselines, np.empty(len(batch), np.uint8)
        status = job.launch(
            routine,
            len(batch),
            self._family_tile(M),
            work=M * (basis.size + 16 * M) * (basis.n_inputs + 16) * 4,
            families=self.families(routine == Routine.SINGLE_FAMILIES),
            left_out=left,
            **self.in_inputs(batch),
        )
        return status, np.flatnonzero(left)

    def in_inputs(self, batch: Batch) -> dict[str, Any]:
        """The batch as gp_batch has it."""
        starts, ends = map(self.component.to_inputs, (batch.baselines, batch.points))
        return {
            "starts": starts,
            "shares": batch.shares,
            "ends": ends,
            "scale": self.component.scale,
        }

    def _families_suit_single(self) -> bool:
        if self.models.tol is None or self.families(True) is None:
            return False
        key = type(self.rule), "single families"
        return self.models.cache.get(self.component, key, self._try_single_families)

    def _try_single_families(self) -> bool:
        """Whether it serves most training rows, since a point that it fails is done twice."""
        if not self._has_signs_alike():
            return False
        trial, centres = self._on_own_inputs(), self.component.basis.centres
        if trial.families(True) is None:  # Groups made its players few enough.
            return True
        rows = np.linspace(0, len(centres) - 1, _TRIAL_POINTS + _TRIAL_BASELINES, dtype=int)
        baselines, points = np.split(centres[rows], [_TRIAL_BASELINES])
        out = np.empty((2, *points.shape))
        job = Job(self.models.with_factor(trial.component, True), Task.VARIANCES, 1, *out)
        _, left = trial.launch_families(
            Routine.SINGLE_FAMILIES, job, Batch(points, baselines[None])
        )
        return len(left) <= _TRIAL_POINTS // 3
