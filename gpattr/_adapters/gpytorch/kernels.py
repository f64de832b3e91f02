"""GPyTorch's kernels and means as our own."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from gpattr import kernels
from gpattr._adapters.gpytorch.tensors import member_array
from gpattr._adapters.libraries import class_name, without_libraries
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


def elementary_kernels(module: Any, columns: Indices) -> Iterator[tuple[Any, Indices]]:
    """The elementary kernels under `module`, which acts on `columns`. Refuses unknown ones."""
    if class_name(module) == _SCALE:
        # A ScaleKernel selects on its child's behalf: the child's own active_dims go unused.
        yield from elementary_kernels(module.base_kernel, columns)
    elif class_name(module) in _COMBINATIONS:
        for part in module.kernels:
            yield from elementary_kernels(part, active_columns(part, columns))
    elif class_name(module) in (*_LEAVES, CATEGORICAL):
        yield module, columns
    else:
        raise UnsupportedModelError(
            f"The kernel {type(module).__name__} is not supported here. Use scales, sums and "
            f"products of the libraries' own {without_libraries([*_LEAVES, CATEGORICAL])}. In an "
            "ExactGP, the whole kernel may also have an InducingPointKernel around it, or else "
            "one MultitaskKernel or IndexKernel for its tasks."
        )


def category_inputs(found: Iterable[tuple[Any, Indices]]) -> list[int]:
    """The columns that the categorical kernels among some `elementary_kernels` act on."""
    return sorted({int(i) for leaf, used in found if class_name(leaf) == CATEGORICAL for i in used})


def to_kernel(
    module: Any, columns: Indices, member: int, indicators: Mapping[int, list[int]]
) -> kernels.Kernel:
    """One batch member's kernel. `indicators` gives each category column's one-hot inputs."""
    if class_name(module) == _SCALE:
        base = to_kernel(module.base_kernel, columns, member, indicators)
        factor = member_array(module.outputscale, member).item()
        return base._scaled(factor) if factor else kernels.Constant(0.0)
    if class_name(module) in _COMBINATIONS:
        parts = [
            to_kernel(part, active_columns(part, columns), member, indicators)
            for part in module.kernels
        ]
        return reduce(_COMBINATIONS[class_name(module)], parts)

    def read(tensor: Any) -> Array:
        return member_array(tensor, member, 1).squeeze()

    try:
        if class_name(module) == CATEGORICAL:
            return _categorical(read(module.lengthscale), [indicators[i] for i in columns])
        return _LEAVES[class_name(module)](module, read, columns.tolist())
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
    if class_name(module) not in _MEANS:
        raise UnsupportedModelError(
            f"The mean {type(module).__name__} is not supported here. Use GPyTorch's own ZeroMean, "
            "ConstantMean or LinearMean, with a batch_shape for independent outputs. A "
            "MultitaskMean of those needs a MultitaskKernel or an IndexKernel."
        )


def to_mean(module: Any, member: int, n_inputs: int) -> LinearMean:
    if class_name(module) == "gpytorch.ConstantMean":
        return LinearMean(member_array(module.constant, member).item())
    if class_name(module) == "gpytorch.LinearMean":
        slope = member_array(module.weights, member, 2).ravel()
        bias = 0.0 if module.bias is None else member_array(module.bias, member, 1).item()
        return LinearMean(bias, np.pad(slope, (0, n_inputs - len(slope))))
    return LinearMean()
