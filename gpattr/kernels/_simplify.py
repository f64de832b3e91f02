"""The function form of `Kernel._simple_terms`."""

from gpattr.kernels._protocol import simple_terms

__all__ = ["simple_terms"]
