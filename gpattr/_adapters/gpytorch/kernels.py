"""GPyTorch's kernels and means as our own."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from gpattr import kernels
from gpattr._adapters.gpytorch.reading import kind, parameter
from gpattr._posterior import LinearMean
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array, Indices

CATEGORICAL = "botorch.CategoricalKernel"
INDUCING = "gpytorch.InducingPointKernel"
_SCALE = "gpytorch.ScaleKernel"

_COMBINATIONS = {"gpytorch.AdditiveKernel": operator.add, "gpytorch.ProductKernel": operator.mul}

#: Each takes the module and a function that reads one batch member's value of a parameter.
_LEAVES: dict[str, Callable[..., kernels.Kernel]] = {
    "gpytorch.RBFKernel": lambda k, read, features: kernels.SquaredExponential(
        read(k.lengthscale), features=features
    ),
    "gpytorch.MaternKernel": lambda k, read, features: kernels.Matern(
        read(k.lengthscale), nu=k.nu, features=features
    ),
    "gpytorch.RQKernel": lambda k, read, features: kernels.RationalQuadratic(
        read(k.lengthscale), alpha=read(k.alpha), features=features
    ),
    # GPyTorch divides sin² by its length scale, not by the square.
    "gpytorch.PeriodicKernel": lambda k, read, features: kernels.Periodic(
        np.sqrt(read(k.lengthscale)), period=read(k.period_length), features=features
    ),
    "gpytorch.LinearKernel": lambda k, read, features: kernels.Linear(
        lengthscale=read(k.variance) ** -0.5, features=features
    ),
    "gpytorch.PolynomialKernel": lambda k, read, features: kernels.Polynomial(
        int(k.power) if k.power % 1 == 0 else k.power, read(k.offset), features=features
    ),
    "gpytorch.ConstantKernel": lambda k, read, features: kernels.Constant(read(k.constant)),
}

_MEANS = ("gpytorch.ZeroMean", "gpytorch.ConstantMean", "gpytorch.LinearMean")


def active_columns(module: Any, columns: Indices) -> Indices:
    """What calling `module` selects from the `columns` that it is given."""
    return columns if module.active_dims is None else columns[module.active_dims.numpy()]


def leaves(module: Any, columns: Indices) -> Iterator[tuple[Any, Indices]]:
    """The elementary kernels under `module`, which acts on `columns`. Refuses unknown ones."""
    if kind(module) == _SCALE:
        # A ScaleKernel selects on its child's behalf: the child's own active_dims go unused.
        yield from leaves(module.base_kernel, columns)
    elif kind(module) in _COMBINATIONS:
        for part in module.kernels:
            yield from leaves(part, active_columns(part, columns))
    elif kind(module) in (*_LEAVES, CATEGORICAL):
        yield module, columns
    elif kind(module) == INDUCING:
        raise UnsupportedModelError(
            "An InducingPointKernel is supported only around the whole kernel of an exact GP. "
            "Put the scale, sum or product inside it."
        )
    elif kind(module) in ("gpytorch.IndexKernel", "gpytorch.MultitaskKernel"):
        raise UnsupportedModelError(
            f"The kernel {type(module).__name__} is supported only in an ExactGP without inducing "
            "points. Use one, or fit a model for each task."
        )
    else:
        names = ", ".join(name.partition(".")[2] for name in (*_LEAVES, CATEGORICAL))
        raise UnsupportedModelError(
            f"The kernel {type(module).__name__} is not supported. Use scales, sums and products "
            f"of the libraries' own {names}."
        )


def category_inputs(found: Iterable[tuple[Any, Indices]]) -> list[int]:
    """The columns that the categorical kernels among some `leaves` act on."""
    return sorted({int(i) for leaf, used in found if kind(leaf) == CATEGORICAL for i in used})


def to_kernel(
    module: Any, columns: Indices, member: int, indicators: Mapping[int, list[int]]
) -> kernels.Kernel:
    """One batch member's kernel. `indicators` gives each category column's one-hot inputs."""
    if kind(module) == _SCALE:
        base = to_kernel(module.base_kernel, columns, member, indicators)
        factor = parameter(module.outputscale, member).item()
        return base._scaled(factor) if factor else kernels.Constant(0.0)
    if kind(module) in _COMBINATIONS:
        parts = [
            to_kernel(part, active_columns(part, columns), member, indicators)
            for part in module.kernels
        ]
        return reduce(_COMBINATIONS[kind(module)], parts)

    def read(tensor: Any) -> Array:
        return parameter(tensor, member, 1).squeeze()

    try:
        if kind(module) == CATEGORICAL:
            return _categorical(read(module.lengthscale), [indicators[i] for i in columns])
        return _LEAVES[kind(module)](module, read, columns.tolist())
    except ValueError as error:
        raise UnsupportedModelError(
            f"The {type(module).__name__} cannot be explained: {error}"
        ) from error


def _categorical(lengthscale: Array, indicators: list[list[int]]) -> kernels.Kernel:
    """exp(-mean([x_i ≠ y_i]/ℓ_i)) is a squared exponential: one-hot levels lie √2 apart."""
    lengths = np.sqrt(lengthscale * len(indicators)) * np.ones(len(indicators))
    return kernels.SquaredExponential(
        np.repeat(lengths, [len(group) for group in indicators]),
        features=[i for group in indicators for i in group],
    )


def require_known_mean(module: Any) -> None:
    if kind(module) == "gpytorch.MultitaskMean":
        raise UnsupportedModelError(
            "The mean MultitaskMean is supported only with a MultitaskKernel or an IndexKernel, "
            "as in BoTorch's MultiTaskGP. For independent outputs, give a mean a batch_shape."
        )
    if kind(module) not in _MEANS:
        raise UnsupportedModelError(
            f"The mean {type(module).__name__} is not supported. "
            "Use GPyTorch's own ZeroMean, ConstantMean or LinearMean."
        )


def to_mean(module: Any, member: int, n_inputs: int) -> LinearMean:
    if kind(module) == "gpytorch.ConstantMean":
        return LinearMean(parameter(module.constant, member).item())
    if kind(module) == "gpytorch.LinearMean":
        slope = parameter(module.weights, member, 2).ravel()
        bias = 0.0 if module.bias is None else parameter(module.bias, member, 1).item()
        return LinearMean(bias, np.pad(slope, (0, n_inputs - len(slope))))
    return LinearMean()
