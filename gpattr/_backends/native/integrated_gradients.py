"""Driving src_c/integrated_gradients/, and src_c/gradient/, which runs inside its tiles."""

from gpattr._backends.native._core import Routine, Task
from gpattr._backends.native.families import FamilyDriver
from gpattr._backends.native.launch import Job
from gpattr._backends.native.prepared import power_of_two
from gpattr._posterior import Moments
from gpattr._rules import Batch, Gradient
from gpattr._rules.slopes import SlopeRule
from gpattr._support.types import Array
from gpattr.kernels import Kernel

#: Path integrals in a tile of means. Ctrl-C waits for a tile.
_MAX_INTEGRALS = 2**20
#: The time of nested quadrature depends on the paths, so it must always be open to Ctrl-C.
_UNKNOWN_WORK = 2**40


class _SlopeDriver(FamilyDriver[SlopeRule]):
    def general_tile(self, M: int, with_A: bool) -> int:
        basis = self.models.basis(self.component.basis)
        if not with_A:
            most = 1 if basis.has_expression else _MAX_INTEGRALS // (M * max(1, basis.n_basis))
            return power_of_two(min(32, most))
        # These points are slow enough for small tiles, which threads share more evenly.
        if basis.has_expression or M > 128:
            return 4
        return 8 if M > 1 else self.models.tile_of_A(self.rule.n_columns, basis.n_basis)

    def run_general(self, job: Job, batch: Batch) -> int:
        rule, basis, M = self.rule, self.models.basis(self.component.basis), batch.n_baselines
        paths, K = rule.paths(self.component, batch), self.component.basis.n_inputs
        work = M * basis.n_basis * (K + 16) * (64 if basis.has_expression else 1)
        if job.task in (Task.VARIANCES, Task.COVARIANCES):
            work += M * M * (K * rule.n_columns // 8 + 64)
            if basis.has_nested_prior and rule.follows_paths:
                work = _UNKNOWN_WORK
        routine, tile = Routine.INTEGRATED_GRADIENTS, self.general_tile(M, job.task != Task.MEANS)
        options = {"at_end": not rule.follows_paths, "scale": self.component.scale}
        return job.launch(routine, len(batch), tile, work, paths=paths, **options)


class GradientDriver(_SlopeDriver):
    def _numpy_terms(self) -> list[Kernel]:
        return [term for term in self.rule.prior_terms(self.component) if not term._has_one_peak]

    def _has_prior_in_numpy(self) -> bool:
        return bool(self._numpy_terms())

    def _add_numpy_prior(self, batch: Batch, out: Moments) -> None:
        assert isinstance(self.rule, Gradient)
        self.rule.add_prior(self.component, batch, out, terms=self._numpy_terms())


class IntegratedGradientsDriver(_SlopeDriver):
    def _has_prior_in_numpy(self) -> bool:
        return False

    def seconds_for_a_pair(self, M: int) -> tuple[float, float]:
        terms, G = self.rule.prior_terms(self.component), self.rule.n_columns
        readout = 3e-10 * G * (G + self.component.basis.n_inputs)
        return M * M * sum(_seconds_for_two_paths(term) + readout for term in terms), 0.0

    def add_joint_prior(self, batch: Batch, rows_out: Array, n_threads: int) -> None:
        component, Q, G, M = self.component, len(rows_out), self.rule.n_columns, batch.n_baselines
        if rows_out.shape[1:] != (G, len(batch), G) or len(batch) < Q:
            raise ValueError("rows_out must have a block for each pair of points.")
        if not self.rule.prior_terms(component):
            return
        work, tile = M * M * (G * G + 512), max(1, 64 // M**2)
        if self.models.basis(component.basis).has_nested_prior:
            work, tile = _UNKNOWN_WORK, 1
        job = Job(self.models.without_factor(component), Task.BASIS, n_threads, extra_out=rows_out)
        paths = self.rule.paths(component, batch)
        job.launch(Routine.PATH_PAIRS, Q * len(batch), tile, work, paths=paths)


def _seconds_for_two_paths(term: Kernel) -> float:
    if term._degree:
        return 0 if term._degree == 1 else 5e-6
    return 5e-7 if term._has_one_peak else 3e-4 * len([*term._leaves()])
