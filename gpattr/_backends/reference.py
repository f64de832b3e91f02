"""The reference backend: pure NumPy and SciPy, to be read beside the maths."""

import numpy as np

from gpattr._backends.backend import Backend, Moments
from gpattr._posterior import FourierBasis, LinearBasis
from gpattr._rules.integrated_gradients.gradients import fourier_slopes, kernel_gradients
from gpattr._rules.integrated_gradients.paths import Paths
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Uncertainty


class ReferenceBackend(Backend):
    def basis_attributions(self, paths: Paths, n_threads: int) -> Array:
        A = np.zeros((len(paths), paths.readout.n_columns, self.component.basis.size))
        size = self._values_per_point(paths)
        for rows in blocks(len(paths), size):
            # With a large background, even one point is too much to hold at once.
            for legs in blocks(paths.n_legs, size // paths.n_legs):
                part = paths[rows].with_legs(legs)
                A[rows] += part.read(self._gradients(*part.flat())) * (part.n_legs / paths.n_legs)
        return A

    def _fill(self, paths: Paths, level: Uncertainty, n_threads: int, out: Moments) -> None:
        basis, alpha, factor = self.component.basis, self.component.weights, self.component.factor
        P, (mean, spread) = len(paths), out
        if isinstance(basis, FourierBasis) and level == "none":
            weighted_frequencies = alpha[:, None] * np.vstack([basis.frequencies] * 2)
            for rows in blocks(P, paths.n_legs * basis.size, 2**15):
                slopes = fourier_slopes(basis, *paths[rows].flat())
                mean[rows] = paths[rows].read(slopes @ weighted_frequencies)
            return

        for rows in blocks(P, self._values_per_point(paths)):
            A = self.basis_attributions(paths[rows], n_threads)
            mean[rows] = A @ alpha
            if spread is not None and factor is not None:
                V = np.tensordot(A, factor.matrix, axes=(2, 1))
                indices = "pir,pir->pi" if level == "variance" else "pir,pjr->pij"
                spread[rows] = np.einsum(indices, V * factor.signs, V)

    def _values_per_point(self, paths: Paths) -> int:
        width = max(paths.ends.shape[1], len(paths.readout.gains), paths.readout.n_columns)
        return paths.n_legs * width * self.component.basis.size

    def _gradients(self, b: Array, x: Array) -> Array:
        basis = self.component.basis
        shape = (len(b), basis.n_inputs, basis.size)
        if isinstance(basis, LinearBasis):
            return np.broadcast_to(np.eye(*shape[1:]), shape)
        if isinstance(basis, FourierBasis):
            return fourier_slopes(basis, b, x)[:, None] * np.hstack([basis.frequencies.T] * 2)
        gradients = np.zeros(shape)
        for term in self.terms if basis.size else []:
            for legs in blocks(len(b), basis.centres.size):
                gradients[legs] += kernel_gradients(term, basis.centres, b[legs], x[legs])
        return gradients
