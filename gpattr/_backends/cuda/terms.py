"""A kernel's terms on the GPU. Each adds its part of the means, of A and of B."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gpattr._backends.cuda.device import Device, DeviceArray, Module
from gpattr._backends.native._core import Kind
from gpattr._backends.native.packed_basis import PackedLeaf
from gpattr._backends.native.packed_games import PackedGame, quadratures_for
from gpattr._rules.paths import Readout
from gpattr._support.types import Array

LAYOUT = Module("layout")
#: Up to this many inputs or players, a thread keeps them in registers.
_MAX_IN_REGISTERS = 12
#: Threads that share the rows of one point's Shapley values.
_SLICES = 32


def _register_width(count: int) -> int:
    """A module's WIDTH, which is 0 if the values must stay in memory."""
    return count if count <= _MAX_IN_REGISTERS else 0


class Ends(NamedTuple):
    starts: DeviceArray  # (columns, M, 1 or P)
    points: DeviceArray  # (columns, P)

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The arrays, then P, M and S, as the kernels take them."""
        return *self, self.points.shape[1], *self.starts.shape[1:]


class Points(NamedTuple):
    encoded: Ends
    inputs: Ends
    shares: DeviceArray  # (M,)


class Sums(NamedTuple):
    """What the terms add to. Without A, they add the means themselves."""

    mean: DeviceArray  # (G, P)
    A: DeviceArray | None = None  # (N, G, P)
    #: (G or G², M, P). B is the sum of (U + Uᵀ)/2 over the baselines.
    U: DeviceArray | None = None
    is_full: bool = False


class Term(ABC):
    @abstractmethod
    def values_for(self, M: int) -> int:
        """The device memory that it takes for a point, in float64 values."""

    @abstractmethod
    def add(self, points: Points, sums: Sums) -> None: ...


class PathTerm(Term):
    """Integrated Gradients of one leaf, whose centres or frequencies are `rows`."""

    def __init__(
        self,
        device: Device,
        leaf: PackedLeaf,
        rows: Array,
        origin: Array,
        weights: DeviceArray,
        readout: Readout,
    ) -> None:
        self._device, self._kind, self._weights = device, int(leaf.kind), weights
        self._settings = device.upload(np.r_[leaf.variance, leaf.shape, leaf.width, leaf.scale])
        self._dims = device.upload(leaf.dims, np.int64)
        self._rows = device.upload(rows[:, leaf.dims])
        self._origin, self._is_rough = device.upload(origin), leaf.is_rough

        # A cell of C is one column and one of the leaf's inputs.
        slots, K = leaf.slots[readout.inputs], len(leaf.dims)
        keys, kept = readout.columns * K + slots, np.flatnonzero(slots >= 0)
        kept = kept[np.argsort(keys[kept], kind="stable")]
        cells, first_entry = np.unique(keys[kept], return_index=True)
        first_cell = np.searchsorted(cells, K * np.arange(readout.n_columns + 1))
        self._cells = [device.upload(part, np.int64) for part in (first_cell, cells % K)]
        self._entries = [
            device.upload(np.r_[first_entry, len(kept)], np.int64),
            device.upload(readout.encoded[kept], np.int64),
            device.upload(readout.gains[kept] * leaf.scale[slots[kept]]),
        ]

    def values_for(self, M: int) -> int:
        return M * (4 * len(self._dims) + 2 + len(self._cells[1]))

    def add(self, points: Points, sums: Sums) -> None:
        xp, launch = self._device.xp, self._device.launch
        (N, K), (G, P) = self._rows.shape, sums.mean.shape
        M, n_cells, settings = len(points.shares), len(self._cells[1]), self._settings
        J = M * P
        paths, C = xp.empty((3 * K + 2, J)), xp.empty((n_cells, J))
        leaf, readout = (self._dims, K, settings, self._is_rough), (*self._cells, C)
        launch(LAYOUT, "measure_paths", J, 1, *points.inputs.arguments, *leaf, paths)
        steps = *points.encoded.arguments, points.shares
        launch(LAYOUT, "find_readout", J, n_cells, *steps, n_cells, *self._entries, C)

        basis = K, settings, self._rows, N, self._origin
        if sums.A is None:
            module = Module("gradients", self._kind, _register_width(K))
            gradients = xp.empty((K, J))
            launch(module, "sum_gradients", J, 1, paths, J, *basis, self._weights, gradients)
            launch(LAYOUT, "read_means", P, G, gradients, P, M, G, *readout, sums.mean)
            return
        module = Module("gradients", self._kind)
        launch(module, "add_basis", P, N, paths, P, M, *basis, G, *readout, sums.A)
        if sums.U is None:
            return
        module = Module("prior", self._kind)
        arguments = paths, P, M, K, settings, G, sums.is_full, *readout, sums.U
        if self._kind == Kind.POLYNOMIAL:
            launch(module, "linear_prior", P, len(sums.U), *arguments)
        elif M == 1:
            launch(module, "one_path_prior", P, len(sums.U), *arguments)
        else:
            launch(module, "background_prior", J, 1, *arguments)


class ShapleyTerm(Term):
    """Shapley values of a squared exponential, times the component's `scale`. It needs A."""

    def __init__(self, device: Device, game: PackedGame, centres: Array, scale: float) -> None:
        self._device, self._centres, self._scale = device, device.upload(centres), scale
        self._n_players, self._variance = len(game.first_entry) - 1, game.variance
        rules, entries = quadratures_for(self._n_players), game.entries
        self._players = [
            device.upload(game.first_entry, np.int64),
            device.upload(entries["input"], np.int64),
            device.upload(entries["scale"] * np.sqrt(entries["rate"])),
            device.upload(game.columns[np.argsort(game.columns[:, 1]), 0], np.int64),
        ]
        self._rules = [device.upload(rules.first_node, np.int64), *map(device.upload, rules[1:])]
        self._width = _register_width(self._n_players)

    def values_for(self, M: int) -> int:
        return 0 if self._width else self._n_players * max(3 * _SLICES, 5 * M)

    def add(self, points: Points, sums: Sums) -> None:
        launch, module = self._device.launch, Module("shapley", width=self._width)
        (N, K), (G, P), M = self._centres.shape, sums.mean.shape, len(points.shares)
        scratch = self._device.xp.empty(self.values_for(M) * P + 1)

        def game(factor: float) -> tuple[Any, ...]:
            players = self._n_players, *self._players, np.float64(self._variance * factor)
            return *points.inputs.arguments, points.shares, *players, *self._rules, G, scratch

        rows = self._centres, N, K, _SLICES
        launch(module, "add_shapley_basis", P, _SLICES, *game(self._scale), *rows, sums.A)
        if sums.U is not None:
            launch(module, "shapley_prior", M * P, 1, *game(self._scale**2), sums.is_full, sums.U)
