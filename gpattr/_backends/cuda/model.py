"""A component on the GPU, and its moments in pieces that fit there."""

import numpy as np
from scipy import sparse

from gpattr._backends.cuda.device import N_STREAMS, Device, DeviceArray
from gpattr._backends.cuda.terms import LAYOUT, Ends, PathTerm, Points, ShapleyTerm, Sums, Term
from gpattr._backends.native._core import Kind
from gpattr._backends.native.packed_basis import PackedLeaf, kind_of, terms_of
from gpattr._backends.native.packed_games import PackedGame, each_game
from gpattr._posterior import AffineMap, Component, DerivedMean, Factor, LinearMean, Moments
from gpattr._posterior.moments import check_rounding
from gpattr._rules import IntegratedGradients, Rule, Shapley
from gpattr._rules.paths import Readout
from gpattr._support.errors import TooLargeError
from gpattr._support.memory import blocks
from gpattr._support.types import Uncertainty
from gpattr.kernels import Linear

#: Bytes of temporaries for one stream. More gains nothing, and would keep Ctrl-C waiting.
_MAX_BYTES = 2**30


def why_not_on_a_gpu(rule: Rule, component: Component) -> str | None:
    """What has no GPU code, as the subject of a sentence."""
    if isinstance(component.mean, DerivedMean):
        return "A quantity other than the mean"
    if type(rule) is IntegratedGradients:
        for term in component.basis.varying_terms:
            if not (isinstance(term, Linear) or (term._has_one_peak and kind_of(term))):
                return repr(term)
        return None
    if type(rule) is Shapley:
        is_served = _gaussian_games(rule, component) is not None
        return None if is_served else "The Shapley value of anything but a squared exponential"
    return "A Shapley interaction" if isinstance(rule, Shapley) else f"{rule.title}, as a question,"


def _gaussian_games(rule: Shapley, component: Component) -> list[PackedGame] | None:
    summands, games = rule.summands(component), []
    for _, game in each_game(summands.games, rule.columns):
        if game is None or game.is_fourier:
            return None
        if game.entries["is_periodic"].any() or game.entries["mixed"].any():
            return None
        games.append(game)
    return games if summands.slopes is None else None


def require_room(device: Device, n_values: int, what: str, remedy: str) -> None:
    if 8 * n_values > (free := device.free_bytes(8 * n_values)):
        raise TooLargeError(
            f"{what} needs {8 * n_values / 1e9:,.3g} GB on the GPU, and cuda:{device.index} has "
            f"{free / 1e9:,.3g} GB free. {remedy}"
        )


class DeviceFactor:
    """R in blocks of rows. Those of a triangular R end at the diagonal, which halves the work."""

    def __init__(self, device: Device, factor: Factor) -> None:
        R, N = factor.matrix, factor.matrix.shape[1]
        self.height = min(max(128, N // 16), 1024)
        parts = [
            (R[rows, : rows.stop if factor.triangular else N], factor.signs[rows])
            for rows in blocks(len(R) if N else 0, 1, self.height)
        ]
        remedy = 'Use tol=, a SparseGP, uncertainty="none" or the CPU.'
        size = sum(block.size for block, _ in parts)
        require_room(device, size, f"The covariance of {N:,} basis functions", remedy)
        self.blocks = [(device.upload(block), device.upload(signs)) for block, signs in parts]


class DeviceModel:
    """A rule's terms for one component. Its methods are called within `Device.stream`."""

    def __init__(self, device: Device, rule: Rule, component: Component) -> None:
        basis, inputs, mean = component.basis, component.inputs, component.mean
        self._device, self._G, self._K, self._N = device, rule.n_columns, basis.n_inputs, basis.size
        self._has_prior, self._needs_A = component.has_prior, isinstance(rule, Shapley)
        packed, rows, origin = terms_of(basis)
        size = basis.size + len(packed) * rows.size
        require_room(device, size, f"A model of {basis.size:,} basis functions", "Use the CPU.")
        self._weights, self._map = device.upload(component.weights), None
        if inputs is not None:
            assert isinstance(inputs, AffineMap)
            matrix = sparse.csr_array(inputs.matrix)
            self._map = [device.upload(part, np.int64) for part in (matrix.indptr, matrix.indices)]
            self._map += map(device.upload, (matrix.data, inputs.origin, inputs.shift))

        columns = rule.grouping.column_of_feature[rule.encoding.owners]
        readout = Readout.of(component, columns, self._G)
        self._terms: list[Term] = []
        if isinstance(rule, Shapley):
            for game in _gaussian_games(rule, component) or []:
                self._terms.append(ShapleyTerm(device, game, basis.centres, component.scale))
        else:
            for leaf in (leaf for term in packed for leaf in term.leaves):
                self._terms.append(PathTerm(device, leaf, rows, origin, self._weights, readout))
        # To either method, a linear mean is a dot product with one centre.
        self._trends: list[Term] = []
        if isinstance(mean, LinearMean) and mean.slope is not None:
            leaf = PackedLeaf.unscaled(Kind.POLYNOMIAL, basis.n_inputs)
            one = device.upload(np.ones(1))
            self._trends.append(PathTerm(device, leaf, mean.slope[None], origin, one, readout))

    def moments(
        self,
        points: DeviceArray,
        baselines: DeviceArray,
        shares: DeviceArray,
        uncertainty: Uncertainty,
        factor: DeviceFactor | None,
    ) -> Moments:
        """For encoded points (P, E) and baselines (1 or P, M, E), with any linear mean."""
        xp, (P, E), M, G = self._device.xp, points.shape, len(shares), self._G
        shape = {"none": (), "variance": (G,), "covariance": (G, G)}[uncertainty]
        out = Moments(xp.empty((P, G)), xp.empty((P, *shape)) if shape else None)
        # The float64 values of temporaries for each point.
        values = 2 * (M + 1) * (E + self._K) + 2 * G + (M + 4) * int(np.prod(shape))
        values += max((term.values_for(M) for term in self._terms + self._trends), default=0)
        values += G * self._N if shape or self._needs_A else 0
        values += G * factor.height if factor else 0
        # Each stream has a share, and half is left for the gaps in CuPy's pool.
        wanted = min(_MAX_BYTES, 8 * P * values) * 2 * N_STREAMS
        budget = min(_MAX_BYTES, self._device.free_bytes(wanted) // (2 * N_STREAMS)) // 8
        if values > budget:
            require_room(self._device, values, "One point", "Use a smaller background, or the CPU.")
        for rows in blocks(P, values, budget):
            own = baselines[rows] if len(baselines) > 1 else baselines
            encoded = Ends(*map(xp.ascontiguousarray, (own.transpose(2, 1, 0), points[rows].T)))
            inputs = Ends(*map(self._to_inputs, encoded))
            mean, spread = self._piece(Points(encoded, inputs, shares), shape, factor)
            out.mean[rows] = mean.T
            if out.spread is not None:
                out.spread[rows] = spread.T
            if rows.stop < P:
                self._device.wait()
        return out

    def _to_inputs(self, encoded: DeviceArray) -> DeviceArray:
        if self._map is None:
            return encoded
        inputs, count = self._device.xp.empty((self._K, *encoded.shape[1:])), encoded[0].size
        self._device.launch(
            LAYOUT, "map_inputs", count, self._K, encoded, count, self._K, *self._map, inputs
        )
        return inputs

    def _piece(
        self, points: Points, shape: tuple[int, ...], factor: DeviceFactor | None
    ) -> tuple[DeviceArray, DeviceArray]:
        """The means (G, P) and the spread (*shape, P)."""
        xp, G, M, P = self._device.xp, self._G, len(points.shares), points.inputs.points.shape[1]
        n_rows, is_full = int(np.prod(shape)), len(shape) == 2
        mean, spread = xp.zeros((G, P)), xp.zeros((n_rows, P)) if shape else None
        A = xp.zeros((self._N, G * P)) if shape or self._needs_A else None
        U = xp.zeros((n_rows, M, P)) if shape and self._has_prior else None
        for term in self._terms:
            term.add(points, Sums(mean, A, U, is_full))
        for term in self._trends:
            term.add(points, Sums(mean))
        if A is not None and self._N:
            mean += (self._weights @ A).reshape(G, P)
        if spread is None:
            return mean, None
        assert factor is not None and A is not None
        for block, signs in factor.blocks:
            V = block @ A[: block.shape[1]]
            arguments = V, signs, len(V), P, G, is_full, spread
            self._device.launch(LAYOUT, "add_data_term", P, n_rows, *arguments)
            del V, arguments
        variances = spread[:: G + 1] if is_full else spread
        if U is not None:
            data_term, B = variances.copy(), U.sum(axis=1).reshape(*shape, P)
            spread += ((B + B.transpose(1, 0, 2)) / 2 if is_full else B).reshape(n_rows, P)
            check_rounding(variances, data_term)
        # Where the data leaves almost nothing of the prior, rounding can leave less than that.
        variances[...] = xp.where(variances < 0, 0.0, variances)
        return mean, spread.reshape(*shape, P)
