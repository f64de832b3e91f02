"""Backends compute the attributions of one component along a batch of paths."""

from gpattr._backends.backend import Backend, Moments
from gpattr._backends.native.backend import NativeBackend
from gpattr._backends.native.packed_basis import foreign_leaf
from gpattr._backends.reference import ReferenceBackend
from gpattr._posterior import Component
from gpattr._support.errors import SlowPathWarning, warn

BACKENDS = ("native", "reference")

__all__ = ["BACKENDS", "Backend", "Moments", "make_backend"]


def make_backend(name: str, component: Component, tol: float | None = None) -> Backend:
    reference = ReferenceBackend(component)
    if name == "reference":
        return reference
    if leaf := foreign_leaf(reference.terms):
        warn(
            f"{leaf!r} has no native code, so this model runs far more slowly, in NumPy on one "
            'thread. Pass backend="reference" to accept that.',
            SlowPathWarning,
        )
        return reference
    return NativeBackend(component, tol)
