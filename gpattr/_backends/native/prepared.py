"""Models as the C core reads them, each part packed once however many components share it."""

from gpattr._backends.native import _core
from gpattr._backends.native.packed_basis import PackedBasis, pack_basis, pack_weights
from gpattr._backends.native.packed_factor import PackedFactor, pack_factor, uses_panels
from gpattr._posterior import Basis, Component, Factor
from gpattr._support.cache import Cache

#: Values in a tile of A. The core's own product wants it in the second-level cache, and BLAS,
#: which repacks R for each tile, wants it large.
_CACHED_VALUES = 2**16
_BLAS_VALUES = 3 * 2**19


class PreparedModels:
    """`tol` is the share of each std that single precision may give up."""

    def __init__(self, instruction_set: str, tol: float | None) -> None:
        self.instruction_set, self.tol, self.cache = instruction_set, tol, Cache()

    def basis(self, basis: Basis) -> PackedBasis:
        return self.cache.get(basis, None, lambda: pack_basis(basis))

    def factor(self, factor: Factor, single: bool = False) -> PackedFactor:
        tol = self.tol if single else None
        return self.cache.get(factor, tol, lambda: pack_factor(factor, self.instruction_set, tol))

    def without_factor(self, component: Component) -> _core.Model:
        """Means alone need no packed copy of R."""
        return self.cache.get(component, "means", lambda: self._model(component, None))

    def with_factor(self, component: Component, single: bool) -> _core.Model:
        """If `single`, it tries single precision first."""
        assert component.factor is not None
        packed = self.factor(component.factor, single)
        return self.cache.get(component, single, lambda: self._model(component, packed))

    def _model(self, component: Component, packed: PackedFactor | None) -> _core.Model:
        N, factor = component.basis.size, component.factor
        if component.weights.shape != (N,) or (factor and factor.matrix.shape[1:] != (N,)):
            raise ValueError("The model's weights and covariance do not match its basis functions.")
        basis = self.basis(component.basis)
        weights = pack_weights(component.weights, basis)
        return _core.Model(self.instruction_set, basis, weights, packed, component.has_prior)

    def has_own_product(self, component: Component) -> bool:
        """Whether the core multiplies by R itself, rather than through BLAS."""
        return uses_panels(component.basis.size, self.instruction_set)

    def tile_of_A(self, n_columns: int, n_basis: int) -> int:
        """How many points' A to multiply by R at once."""
        if uses_panels(n_basis, self.instruction_set):
            return power_of_two(min(max(64, _CACHED_VALUES // max(n_basis, 1)) // n_columns, 64))
        return power_of_two(min(_BLAS_VALUES // max(n_basis, 1024) // n_columns, 64))


def power_of_two(most: int) -> int:
    """Powers of two divide each other, so the components of a mixture can share batches."""
    return 1 << (max(1, most).bit_length() - 1)
