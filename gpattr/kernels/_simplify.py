"""Rewriting a kernel as the sum of terms that are cheapest to integrate."""

import math
from itertools import product

import numpy as np

from gpattr.kernels._base import Constant, Kernel, Power, Product, Sum
from gpattr.kernels._dot import Linear, Polynomial
from gpattr.kernels._periodic import Periodic
from gpattr.kernels._radial import RationalQuadratic, SquaredExponential

#: A product of sums is multiplied out into at most this many products.
_MOST_PRODUCTS = 64


def simple_terms(kernel: Kernel, n_inputs: int) -> list[Kernel]:
    """Terms whose sum is `kernel`. None holds a `Periodic`."""
    return _simplified(kernel, n_inputs)._terms()


def multiplied_out(kernel: Kernel) -> list[list[Kernel]] | None:
    """The factors of each product in a sum that equals the kernel. None if there are too many."""
    if isinstance(kernel, (Sum, Product)):
        parts = list(kernel.parts)
    elif isinstance(kernel, Power) and kernel.exponent in range(1, _MOST_PRODUCTS):
        parts = [kernel.base] * int(kernel.exponent)
    else:
        return [[kernel]]
    sums = [found for part in parts if (found := multiplied_out(part)) is not None]
    if len(sums) < len(parts):
        return None
    if isinstance(kernel, Sum):
        return [factors for own in sums for factors in own]
    if math.prod(map(len, sums)) > _MOST_PRODUCTS:
        return None
    return [[factor for factors in choice for factor in factors] for choice in product(*sums)]


def _simplified(kernel: Kernel, n_inputs: int) -> Kernel:
    if isinstance(kernel, Periodic):
        return kernel._factors(n_inputs)
    if isinstance(kernel, Sum):
        return Sum(tuple(_simplified(part, n_inputs) for part in kernel.parts))
    if isinstance(kernel, Product):
        return _product([_simplified(part, n_inputs) for part in kernel.parts], n_inputs)
    if isinstance(kernel, Power):
        return _power(_simplified(kernel.base, n_inputs), kernel.exponent, n_inputs)
    return kernel


def _product(parts: list[Kernel], n_inputs: int) -> Kernel:
    """Constants fold into a factor, and squared exponentials multiply into one."""
    factors = [f for part in parts for f in (part.parts if isinstance(part, Product) else [part])]
    constant = float(np.prod([f.variance for f in factors if isinstance(f, Constant)]))
    gaussians = [f for f in factors if isinstance(f, SquaredExponential)]
    others = [f for f in factors if not isinstance(f, (Constant, SquaredExponential))]
    if len(gaussians) > 1:
        precision = np.zeros(n_inputs)
        for factor in gaussians:
            precision[factor._active_dims(n_inputs)] += factor._scale(n_inputs) ** 2
        used = np.flatnonzero(precision)
        variance = float(np.prod([factor.variance for factor in gaussians]))
        gaussians = [SquaredExponential(precision[used] ** -0.5, variance, features=list(used))]
    if constant == 0 or not (gaussians or others):
        return Constant(constant)
    varying: list[Kernel] = [*gaussians, *others]
    first, *rest = varying
    first = first if constant == 1 else first._scaled(constant)
    return Product((first, *rest)) if rest else first


def _power(base: Kernel, exponent: float, n_inputs: int) -> Kernel:
    if isinstance(base, (SquaredExponential, RationalQuadratic)):
        arguments = base.lengthscale / np.sqrt(exponent), base.variance**exponent
        if isinstance(base, RationalQuadratic):
            return RationalQuadratic(*arguments, base.alpha * exponent, features=base.features)
        return SquaredExponential(*arguments, features=base.features)
    if isinstance(base, Linear) and exponent.is_integer():
        return Polynomial(
            int(exponent),
            base.offset,
            base.variance**exponent,
            lengthscale=base.lengthscale,
            features=base.features,
        )
    return Power(base, exponent)
