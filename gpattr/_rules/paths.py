"""Straight paths, and how attributions are read from the mean gradient along them.

The rule finds ḡ_k = ∫₀¹ ∂_k f(b + t(x - b)) dt for each of a model's K inputs. Each of the G
reported columns is a linear function of it, attribution = C ḡ. For a plain model C = diag(x - b);
scalers, PCA, categories and groups only change C.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpattr._posterior import Component
from gpattr._support.types import Array, Indices


@dataclass(frozen=True, eq=False)
class Readout:
    """C as a list of entries: C[columns[e], inputs[e]] += gains[e] · (x - b)[encoded[e]].

    They are sorted by column, and then by input.
    """

    columns: Indices
    inputs: Indices
    encoded: Indices
    gains: Array
    n_columns: int

    @classmethod
    def of(cls, component: Component, column_of_encoded: Indices, n_columns: int) -> "Readout":
        if component.inputs is None:
            encoded = inputs = np.arange(len(column_of_encoded))
            gains = np.ones(len(encoded))
        else:
            encoded, inputs = np.nonzero(component.inputs.matrix.T)
            gains = component.inputs.matrix[inputs, encoded]
        columns = column_of_encoded[encoded]
        order = np.lexsort((inputs, columns))
        gains = gains[order] * component.scale
        return cls(columns[order], inputs[order], encoded[order], gains, n_columns)

    @cached_property
    def _summation(self) -> sparse.csr_array:
        entries = np.arange(len(self.columns))
        shape = (self.n_columns, len(entries))
        return sparse.csr_array((np.ones(len(entries)), (self.columns, entries)), shape=shape)

    def sum_entries(self, values: Array) -> Array:
        """(P, entries, ...) -> (P, G, ...)."""
        if np.array_equal(self.columns, np.arange(self.n_columns)):
            return values
        leading = values.swapaxes(0, 1)
        summed = self._summation @ leading.reshape(len(leading), np.prod(leading.shape[1:]))
        return summed.reshape(self.n_columns, *leading.shape[1:]).swapaxes(0, 1)


class DensePaths(NamedTuple):
    """J separate paths, each with its C as a dense matrix."""

    starts: Array  # (J, K)
    ends: Array  # (J, K)
    C: Array  # (J, G, K)


@dataclass(frozen=True, eq=False)
class Paths:
    """P points, each reached by paths from M baselines, whose attributions are averaged.

    Starts have a first axis of 1 when all points share them.
    """

    starts: Array  # (1 or P, M, K)
    ends: Array  # (P, K)
    encoded_starts: Array  # (1 or P, M, E)
    encoded_ends: Array  # (P, E)
    readout: Readout
    shares: Array  # (M,)

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, rows: slice) -> "Paths":
        own = rows if len(self.starts) == len(self) else slice(None)
        starts, encoded_starts = self.starts[own], self.encoded_starts[own]
        ends, encoded_ends = self.ends[rows], self.encoded_ends[rows]
        return Paths(starts, ends, encoded_starts, encoded_ends, self.readout, self.shares)

    def from_baselines(self, which: slice) -> "Paths":
        starts, encoded_starts = self.starts[:, which], self.encoded_starts[:, which]
        return replace(
            self, starts=starts, encoded_starts=encoded_starts, shares=self.shares[which]
        )

    @property
    def n_baselines(self) -> int:
        return self.starts.shape[1]

    def flat(self) -> tuple[Array, Array]:
        """The start and end of every path, (P·M, K) each."""
        starts, ends = np.broadcast_arrays(self.starts, self.ends[:, None])
        return starts.reshape(-1, ends.shape[2]), ends.reshape(-1, ends.shape[2])

    def _coefficients(self) -> Array:
        step = self.encoded_ends[:, None] - self.encoded_starts
        return step[:, :, self.readout.encoded] * np.outer(self.shares, self.readout.gains)

    def read(self, gradients: Array) -> Array:
        """Apply C and average the baselines: (P·M, K, ...) -> (P, G, ...)."""
        gradients = gradients.reshape(len(self), self.n_baselines, *gradients.shape[1:])
        chosen = gradients[:, :, self.readout.inputs]
        return self.readout.sum_entries(
            np.einsum("pme,pme...->pe...", self._coefficients(), chosen)
        )

    def dense(self, which: Indices) -> DensePaths:
        """Some of the P·M paths, each with its share of C."""
        readout = self.readout
        points, baselines = np.divmod(which, self.n_baselines)
        own = points % len(self.starts), baselines
        step = self.encoded_ends[points] - self.encoded_starts[own]
        C = np.zeros((len(which), readout.n_columns, self.ends.shape[1]))
        entries = (np.arange(len(which))[:, None], readout.columns, readout.inputs)
        np.add.at(
            C, entries, step[:, readout.encoded] * np.outer(self.shares[baselines], readout.gains)
        )
        return DensePaths(self.starts[own], self.ends[points], C)
