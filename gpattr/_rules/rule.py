"""What every rule supplies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gpattr._inputs.groups import Grouping
from gpattr._posterior import Component, Encoding, Moments
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Batch:
    """P encoded points, each compared with M baselines."""

    points: Array  # (P, E)
    baselines: Array  # (P, M, E), or (1, M, E) if all points share them
    #: (M,), summing to 1. None means that the baselines count equally.
    weights: Array | None = None
    #: (P, E): each encoded column's slope in its own feature. None means 1.
    rates: Array | None = None

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: slice | Indices) -> "Batch":
        is_shared = len(self.baselines) != len(self)
        baselines = self.baselines if is_shared else self.baselines[rows]
        rates = None if self.rates is None else self.rates[rows]
        return Batch(self.points[rows], baselines, self.weights, rates)

    @property
    def shares(self) -> Array:
        """(M,): each baseline's part in the average."""
        M = self.n_baselines
        return np.full(M, 1 / M) if self.weights is None else self.weights

    @property
    def n_baselines(self) -> int:
        return self.baselines.shape[1]


class Rule(ABC):
    """G linear functionals L_i at each point, one for each reported column.

    With A_ni = L_i φ_n and B_ij = L_i L'_j k, a component's answer has

        mean        L m + Aᵀα
        covariance  B + (RA)ᵀ diag(s) (RA)

    The rule supplies A, B and L m, with the component's input map, scale and shift applied.
    A backend does the rest.
    """

    #: The name that users choose it by, and the one that results show.
    method: ClassVar[str] = ""
    title: ClassVar[str] = ""
    #: Whether it integrates slopes along the way from a baseline, rather than reading values.
    follows_paths: ClassVar[bool] = False
    #: Whether a point's columns always sum to its prediction minus its base value.
    is_complete: ClassVar[bool] = False
    #: Whether it compares points with baselines. If not, the explainer computes no base value.
    has_baseline: ClassVar[bool] = True
    #: Whether it reads a batch's `rates`.
    needs_rates: ClassVar[bool] = False
    #: Whether its batches are usually so large that running in NumPy deserves a warning.
    needs_speed: ClassVar[bool] = True
    #: A power of 2: the fewest points worth a batch, if most of its work is the same for all.
    least_batch: ClassVar[int] = 1

    def __init__(self, encoding: Encoding, grouping: Grouping | None = None) -> None:
        self.encoding = encoding
        self.grouping = grouping or Grouping.read(None, encoding.names)
        self.n_columns = len(self.grouping.members)

    def column_names(self, input_names: list[str]) -> list[str]:
        return self.grouping.names(input_names)

    @abstractmethod
    def of_basis(self, component: Component, batch: Batch) -> Array:
        """A, (P, G, N)."""

    @abstractmethod
    def add_mean_function(self, component: Component, batch: Batch, mean_out: Array) -> None:
        """Add L m to the (P, G) array."""

    @abstractmethod
    def add_prior(self, component: Component, batch: Batch, out: Moments) -> None:
        """Add each point's own B, or its diagonal, to the spread."""

    @abstractmethod
    def add_joint_prior(self, component: Component, batch: Batch, rows_out: Array) -> None:
        """Add B between each of the batch's last Q points and every point up to that one.

        `rows_out` is (Q, G, P, G). Its blocks above the diagonal are not read.
        """

    def seconds_for_a_pair(self, component: Component, n_baselines: int) -> float:
        """Roughly what `add_joint_prior` takes for two points."""
        return 0.0

    def prepare(self, component: Component) -> None:  # noqa: B027
        """Raise an error now, before any work, if the rule cannot serve this component."""

    def summed(self, columns: Sequence[int]) -> "Rule | None":
        """A rule whose first column is the sum of these, if it avoids their covariance."""
        return None

    def places(self, count: int, rng: np.random.Generator) -> Array:
        """Random places where it reads F: fractions (count, 1 or E) of the way to the point."""
        return np.clip(rng.uniform(-0.05, 1.15, (count, 1)), 0, 1)

    def why_no_prior(self, leaf: Kernel) -> str | None:
        """Why a kernel with this leaf has no B: a clause that follows "There is no variance: "."""
        return None

    def why_no_variance(self, *components: Component) -> str | None:
        """Why some component's answer has no variance, or None."""
        for component in components:
            if component.factor is None:
                return component.why_no_factor
            if reason := self.why_no_variance(*component.basis.sources):
                return reason
            for leaf in component.prior._leaves() if component.prior is not None else ():
                if reason := leaf._why_indefinite or self.why_no_prior(leaf):
                    return reason
        return None

    def of_weights(self, component: Component, batch: Batch) -> Array:
        """Aᵀα, (P, G). A rule may know a way that does not form A."""
        mean = np.empty((len(batch), self.n_columns))
        for rows in blocks(len(batch), self.values_in_A(component, batch.n_baselines)):
            mean[rows] = self.of_basis(component, batch[rows]) @ component.weights
        return mean

    def width(self, component: Component) -> int:
        """The length of the longest temporary row that a point and a baseline need."""
        return max(self.encoding.width, component.basis.n_inputs, self.n_columns)

    def values_in_A(self, component: Component, n_baselines: int) -> int:
        """The size of the largest temporary array that `of_basis` needs for one point."""
        return n_baselines * self.width(component) * component.basis.size
