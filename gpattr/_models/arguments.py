"""Checking a model's arguments against its training table."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from gpattr._inputs.outputs import target_names
from gpattr._inputs.targets import read_ranges, read_targets, sides_of
from gpattr._inputs.training import training_table
from gpattr._models.targets import Target
from gpattr._posterior import Encoding
from gpattr._posterior.observation import IDENTITY
from gpattr._support.checks import positive_floats
from gpattr._support.errors import warn
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel, SquaredExponential
from gpattr.kernels._protocol import Leaf


def checked_noise(value: Any, n_rows: int, *, allow_zero: bool) -> float | Array | None:
    """None, one variance, or one for each row."""
    if value is None:
        return None
    noise = positive_floats(value, "noise_variance", allow_zero=allow_zero)
    if noise.ndim and len(noise) != n_rows:
        raise ValueError(
            f"noise_variance has {len(noise):,} values, but X has {n_rows:,} rows. "
            "Give one number, or one for each row."
        )
    return noise if noise.ndim else float(noise)


def checked_table(X: Any) -> tuple[Encoding, Array]:
    encoding, X = training_table(X)
    sizes = np.maximum(np.fmax.reduce(X), -np.fmin.reduce(X))
    for name, size in zip(input_names(encoding), sizes, strict=True):
        _require_ordinary_size(size, f"X's column {name!r}")
    return encoding, X


def checked_targets(y: Any, encoding: Encoding, n_rows: int, target_range: Any) -> list[Target]:
    Y, targets = read_targets(y, n_rows), []
    warn_if_column(y)
    names = target_names(y, encoding.names) or [None] * Y.shape[1]
    labels = [
        name or (f"y's column {k}" if len(names) > 1 else "y") for k, name in enumerate(names)
    ]
    ranges = read_ranges(target_range, labels)
    for column, name, label, bounds in zip(Y.T, names, labels, ranges, strict=True):
        rows = np.flatnonzero(~np.isnan(column))
        _require_ordinary_size(np.abs(values := column[rows]).max(), label if names[1:] else "y")
        sides = None if bounds is None else sides_of(values, bounds, label, rows)
        targets.append(Target(rows, values, name, bounds or IDENTITY, sides))
    return targets


def warn_if_column(y: Any) -> None:
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,) and "sklearn" in sys.modules:
        from gpattr._models.sklearn_errors import DataConversionWarning

        found = "A column-vector y was passed when a 1d array was expected. It is read as one."
        warn(found, DataConversionWarning)


def _require_ordinary_size(size: float, place: str) -> None:
    """Beyond these limits, a square times the bounds of a fit would not fit in a float64."""
    if size and not 1e-100 <= size <= 1e100:
        raise ValueError(
            f"{place} is too {'large' if size > 1 else 'small'} to fit: its largest value is "
            f"{size:.3g}, and the limits are 1e-100 and 1e100. Rescale it."
        )


def input_names(encoding: Encoding) -> list[str]:
    """For each encoded column, the name of its feature."""
    return [encoding.names[owner] for owner in encoding.owners]


def bound_kernel(kernel: Any, encoding: Encoding, X: Array) -> Kernel:
    """The user's kernel, or the default one, acting on positions in the encoded X."""
    if kernel is None:
        return SquaredExponential(np.ones(encoding.width))
    if not isinstance(kernel, Kernel):
        raise ValueError(
            f"kernel must be a kernel from gpattr.kernels, such as Matern(); got {kernel!r}. "
            "To use another library's kernel, fit that library's model and explain it."
        )
    if not encoding.is_plain:
        kernel = _map_leaves(kernel, lambda leaf: _widened(leaf, encoding))
    kernel = kernel._bind(input_names(encoding))
    verify_derivatives(kernel, X)
    return kernel


def verify_derivatives(kernel: Kernel, X: Array) -> None:
    for leaf in kernel._leaves():
        leaf._verify(X)


def reusable_kernel(kernel: Kernel, encoding: Encoding) -> Kernel:
    """A bound kernel in the form that `bound_kernel` takes, so that it can start another fit."""
    names = input_names(encoding)

    def by_name(leaf: Leaf) -> Kernel:
        if leaf.features is None:
            return leaf
        features = dict.fromkeys(names[column] for column in leaf._active_dims(len(names)))
        return dataclasses.replace(leaf, features=list(features))

    return labelled(kernel if encoding.is_plain else _map_leaves(kernel, by_name), encoding)


def labelled(kernel: Kernel, encoding: Encoding) -> Kernel:
    """A reusable kernel whose leaves know the features and levels of their length scales."""
    labels: list[tuple[Any, ...]] = []
    for feature in encoding.features:
        if feature.levels:
            labels += [(feature.name, level) for level in feature.levels]
        else:
            labels.append((feature.name,))

    def label(leaf: Leaf) -> Kernel:
        columns = _positions(leaf, input_names(encoding))
        return leaf._labelled([labels[column] for column in columns], shown=encoding.named)

    return _map_leaves(kernel, label)


def _map_leaves(kernel: Kernel, change: Callable[[Leaf], Kernel]) -> Kernel:
    """Change each leaf that is not a constant."""
    return kernel._map(lambda leaf: change(leaf) if isinstance(leaf, Leaf) else leaf)


def _positions(leaf: Leaf, names: list[str]) -> Indices:
    """Where the leaf's features are among these names."""
    return cast(Leaf, leaf._bind(names))._active_dims(len(names))


def _widened(leaf: Leaf, encoding: Encoding) -> Kernel:
    """Repeat a leaf's value for a category, such as its length scale, for each of the levels."""
    scalars: dict[str, Any] = dict.fromkeys(leaf._PER_FEATURE, 1.0)
    positions = _positions(dataclasses.replace(leaf, **scalars), encoding.names)
    widths = [encoding.features[position].width for position in positions]
    changes: dict[str, Any] = {
        name: np.repeat(getattr(leaf, name), widths)
        for name in leaf._PER_FEATURE
        if np.shape(getattr(leaf, name)) == (len(widths),)
    }
    if leaf.features is not None:
        changes["features"] = [encoding.names[position] for position in positions]
    return dataclasses.replace(leaf, **changes)
