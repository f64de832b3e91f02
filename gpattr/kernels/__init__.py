"""Covariance functions. Combine them with ``+``, ``*`` and ``**``."""

from gpattr.kernels._base import Constant, Kernel
from gpattr.kernels._custom import Custom
from gpattr.kernels._dot import Linear, Polynomial
from gpattr.kernels._periodic import Periodic
from gpattr.kernels._radial import Matern, RationalQuadratic, SquaredExponential

__all__ = [
    "Constant",
    "Custom",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "RationalQuadratic",
    "SquaredExponential",
]
