"""The kernels that ``--kernel`` takes. A new public kernel that can be saved joins by itself."""

import operator
from argparse import ArgumentTypeError
from collections.abc import Callable
from functools import partial, reduce

from gpattr import kernels
from gpattr.kernels._protocol import STORED_KERNELS, Leaf

_SHORT_NAMES: dict[str, Callable[[], kernels.Kernel]] = {
    "se": kernels.SquaredExponential,
    "rbf": kernels.SquaredExponential,
    "rq": kernels.RationalQuadratic,
    "matern12": partial(kernels.Matern, nu=0.5),
    "matern32": partial(kernels.Matern, nu=1.5),
    "matern52": partial(kernels.Matern, nu=2.5),
}


def named_kernels() -> dict[str, Callable[[], kernels.Kernel]]:
    """What makes each kernel, under the short names and those that model files use."""
    return _SHORT_NAMES | {
        name.replace("_", "-"): kind
        for name, kind in sorted(STORED_KERNELS.items())
        if issubclass(kind, Leaf) and kind.__name__ in kernels.__all__
    }


def parse_kernel(text: str) -> kernels.Kernel:
    """A sum of products, such as se*periodic+linear, with one length scale in each factor."""
    makers = {_without_punctuation(name): make for name, make in named_kernels().items()}
    terms = [term.split("*") for term in _without_punctuation(text).split("+")]
    if not all(name in makers for term in terms for name in term):
        raise ArgumentTypeError(f"must be {', '.join(named_kernels())}, or these joined by + and *")
    products = (reduce(operator.mul, (makers[name]() for name in term)) for term in terms)
    return reduce(operator.add, products)


def _without_punctuation(name: str) -> str:
    """Matern-3/2 and matern32 are one name."""
    return "".join(char for char in name.lower() if char not in " -_/")
