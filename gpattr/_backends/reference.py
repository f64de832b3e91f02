"""The reference backend: the rule's own NumPy, and the data term as the maths writes it."""

import numpy as np

from gpattr._backends.backend import Backend
from gpattr._posterior import Factor
from gpattr._support.types import Array


class ReferenceBackend(Backend):
    name = "reference"

    def data_term(self, factor: Factor, A: Array, spread_out: Array) -> None:
        V = np.tensordot(A, factor.matrix, axes=(2, 1))
        indices = "pir,pir->pi" if spread_out.ndim == 2 else "pir,pjr->pij"
        spread_out[...] = np.einsum(indices, V * factor.signs, V)
