"""What elementary kernels share: length scales, a variance and a subset of the features."""

import copy
import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from gpattr._support.checks import positive_float, positive_floats
from gpattr._support.types import Array, Indices
from gpattr.kernels._base import Kernel, Range, by_label
from gpattr.kernels._jet import Jet

#: Length scales whose squares, and the inverses of those, are still ordinary floats.
_LENGTHSCALE_LIMIT = 1e150


@dataclass(frozen=True, eq=False, repr=False)
class Leaf(Kernel):
    lengthscale: Any = field(default=1.0, kw_only=True)
    variance: float = field(default=1.0, kw_only=True)
    features: Sequence[int | str] | None = field(default=None, kw_only=True)

    #: Names of the fields that a fit moves, in the order of `_parameters`.
    _FITTED: ClassVar[tuple[str, ...]] = ("variance", "lengthscale")
    #: Names of the fields that hold one number, or one for each feature.
    _PER_FEATURE: ClassVar[tuple[str, ...]] = ("lengthscale",)
    #: Whether it has a peak about a length scale wide, as all but the dot products do.
    _has_peak: ClassVar[bool] = True
    #: On a model's `kernel_`: for each input, its feature's name and, for a category, its level.
    #: These two are not fields, so a changed copy loses them.
    _labels: ClassVar[Sequence[tuple[Any, ...]]] = ()
    _shows_labels: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in self._PER_FEATURE:
            if isinstance(getattr(self, name), Mapping):
                self._unpack(name, getattr(self, name))
            values = positive_floats(getattr(self, name), name)
            if np.any(np.abs(np.log(values)) > np.log(_LENGTHSCALE_LIMIT)):
                raise ValueError(f"{name} must lie between 1e-150 and 1e150. Rescale the feature.")
            self._set(**{name: values if values.ndim else float(values)})
        self._set(variance=positive_float(self.variance, "variance"))
        if self.features is not None:
            self._set(features=_checked_features(self.features))

    def _unpack(self, name: str, by_feature: Mapping[Any, Any]) -> None:
        """Turn a dict by feature into a list of values and the matching `features`."""
        features = _checked_features(list(by_feature) if self.features is None else self.features)
        if set(features) != set(by_feature):
            raise ValueError(f"{name} names {list(by_feature)}, but features are {list(features)}.")
        self._set(features=features, **{name: [by_feature[feature] for feature in features]})

    @property
    def lengthscale_by_feature(self) -> dict[str, Any]:
        """On a model's `kernel_`, each feature's length scale. A category has a dict by level."""
        if not self._labels:
            raise AttributeError("Only a fitted model's kernel_ has lengthscale_by_feature.")
        return self._by_feature("lengthscale")

    def _by_feature(self, name: str) -> dict[str, Any]:
        values = np.broadcast_to(getattr(self, name), len(self._labels))
        return by_label(self._labels, values.tolist())

    def _labelled(self, labels: Sequence[tuple[Any, ...]], shown: bool) -> Kernel:
        leaf = copy.copy(self)
        leaf._set(_labels=labels, _shows_labels=shown)
        return leaf

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        for name in self._PER_FEATURE if self._shows_labels else ():
            if np.shape(shown[name]) == (len(self._labels),):
                shown |= {name: self._by_feature(name), "features": None}
        return shown

    def _bind(self, input_names: list[str]) -> Kernel:
        features = self.features
        if features is not None:
            features = [i for feature in features for i in _positions(feature, input_names)]
        count = len(input_names if features is None else features)
        for name in self._PER_FEATURE:
            if np.size(getattr(self, name)) not in (1, count):
                raise ValueError(
                    f"{name} has {np.size(getattr(self, name))} values, but the kernel acts on "
                    f"{count} features. Give one value, or one for each feature."
                )
        return dataclasses.replace(self, features=features)

    def _active_dims(self, n_inputs: int) -> Indices:
        return np.arange(n_inputs) if self.features is None else np.array(self.features, np.intp)

    def _select(self, X: Array) -> Array:
        return X if self.features is None else X[..., self._active_dims(X.shape[-1])]

    def _scale(self, n_inputs: int) -> Array:
        """1/ℓ for each of `_active_dims`."""
        return np.ones(len(self._active_dims(n_inputs))) / self.lengthscale

    def _in_lengthscales(self, vectors: Array) -> Array:
        """The active inputs of (..., K) vectors, each divided by its length scale."""
        return self._select(vectors) * self._scale(vectors.shape[-1])

    def _in_inputs(self, n_inputs: int, value: Array, *derivatives: Array) -> Jet:
        """The jet in all the inputs, from derivatives in the coordinates of `_in_lengthscales`."""
        columns, scale = self._active_dims(n_inputs), self._scale(n_inputs)

        def widened(derivative: Array) -> Array:
            full = np.zeros((*derivative.shape[:-1], n_inputs))
            full[..., columns] = derivative * scale
            return full

        parts = list(map(widened, derivatives))
        if len(parts) == 3:  # The mixed second derivative has another axis of inputs.
            parts[2] = widened(parts[2].swapaxes(-1, -2)).swapaxes(-1, -2)
        return Jet(value, *parts)

    @property
    def _width(self) -> float:
        """The distance, in length scales, over which the kernel's peak changes."""
        return 1.0

    def _scaled(self, factor: float) -> Kernel:
        return dataclasses.replace(self, variance=self.variance * factor)

    def _parameters(self) -> Array:
        return np.concatenate([np.atleast_1d(getattr(self, name)) for name in self._FITTED])

    def _with_parameters(self, values: Array) -> Kernel:
        changes: dict[str, Any] = {}
        for name in self._FITTED:
            old = np.asarray(getattr(self, name))
            changes[name], values = values[: old.size].reshape(old.shape), values[old.size :]
        return dataclasses.replace(self, **changes)

    def _range(self, X: Array, variance: float) -> Range:
        spread = self._spread(self._select(X))
        lengths = spread * np.sqrt(len(spread))
        if np.size(self.lengthscale) == 1:
            known = lengths[lengths > 0]
            start = np.sqrt(np.mean(known**2)) if len(known) else 1.0
        else:
            start = np.where(lengths > 0, lengths, 1.0)
        return Range.join([Range.around(variance, 1e6, 1e6), Range.around(start, 1e4, 1e5)])

    def _spread(self, inputs: Array) -> Array:
        """Each column's typical size, from which a fit starts its length scale. 0 means unknown."""
        # A constant column's std is rounding noise, which must not become a length scale.
        return np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 0)

    def _pooled(self, name: str, per_feature: Array) -> Array:
        """Sensitivities for each feature, summed if the features share one `name`."""
        is_shared = np.size(getattr(self, name)) == 1
        return per_feature.sum(axis=1, keepdims=True) if is_shared else per_feature


def _checked_features(features: Any) -> tuple[int | str, ...]:
    is_list = np.iterable(features) and not isinstance(features, str)
    items = list(features) if is_list else [features]
    if not items or any(
        isinstance(item, bool) or not isinstance(item, (str, numbers.Integral)) for item in items
    ):
        raise ValueError(f"features must list column positions or names; got {features!r}.")
    if len(set(items)) < len(items):
        raise ValueError(f"features names a column twice: {items!r}.")
    return tuple(str(item) if isinstance(item, str) else int(item) for item in items)


def _positions(feature: int | str, input_names: list[str]) -> list[int]:
    """A category's name stands for all of its indicator inputs."""
    if isinstance(feature, str):
        found = [i for i, name in enumerate(input_names) if name == feature]
    else:
        count = len(input_names)
        found = [feature % count] if -count <= feature < count else []
    if not found:
        raise ValueError(f"The kernel's features include {feature!r}, but X has {input_names}.")
    return found
