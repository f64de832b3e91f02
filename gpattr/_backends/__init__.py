"""Backends compute the attributions of one component along a batch of paths."""

from gpattr._backends.base import Backend, Moments
from gpattr._backends.reference import ReferenceBackend
from gpattr._posterior import Component

BACKENDS = ("native", "reference")

__all__ = ["BACKENDS", "Backend", "Moments", "make_backend"]


def make_backend(name: str, component: Component) -> Backend:
    return ReferenceBackend(component)
