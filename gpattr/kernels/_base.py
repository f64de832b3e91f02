"""What every kernel can do, and the algebra that combines kernels."""

import dataclasses
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.random import Generator

from gpattr._support.checks import as_floats, is_number, positive_float
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import blocks
from gpattr._support.types import Array
from gpattr.kernels import _jet
from gpattr.kernels._jet import Jet, Pairs
from gpattr.kernels._mixture import GaussianMixture
from gpattr.kernels._spectrum import TILT, stratified

if TYPE_CHECKING:
    from gpattr.kernels._leaf import Leaf

#: The classes that a model file can hold, by their `stored_as` names. Never change such a name.
STORED_KERNELS: "dict[str, type[Kernel]]" = {}
#: A product of sums is multiplied out into at most this many products.
_MOST_PRODUCTS = 64


class Range(NamedTuple):
    """Where a fit starts and may go, for each hyperparameter in `_parameters` order."""

    start: Array
    low: Array
    high: Array

    @classmethod
    def around(cls, start: Any, below: float, above: float) -> "Range":
        start = np.atleast_1d(np.asarray(start, dtype=np.float64))
        return cls(start, start / below, start * above)

    @classmethod
    def join(cls, ranges: "list[Range]") -> "Range":
        return cls(*map(np.concatenate, zip(*ranges, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Kernel(ABC):
    """A covariance function k(x, y), the base class of every kernel.

    Kernels are immutable: a fit leaves yours as it was, and puts a new one in the model's
    `kernel_`. Combine them with `+`, `*` and `**`. A sum or product has its operands in `parts`.
    """

    # Keeps `np.float64(2) * kernel` from being read as array arithmetic.
    __array_ufunc__ = None

    #: Whether this is a radial leaf that falls steadily with distance.
    _has_one_peak: ClassVar[bool] = False
    #: Whether this is a radial leaf that repeats: one factor of a `Periodic`.
    _is_periodic: ClassVar[bool] = False
    #: Whether this is a squared exponential, whose products and integrals have closed forms.
    _is_gaussian: ClassVar[bool] = False

    def __init_subclass__(cls, stored_as: str | None = None) -> None:
        """`stored_as` is the class's name in a model file. A subclass does not inherit it."""
        if stored_as is not None:
            # A module that is reloaded defines its classes again.
            if STORED_KERNELS.get(stored_as, cls).__name__ != cls.__name__:
                raise ValueError(f"Another kernel class is already stored as {stored_as!r}.")
            STORED_KERNELS[stored_as] = cls

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """The kernel's values between two sets of rows.

        Parameters
        ----------
        X : (N, D) array
        Y : (M, D) array, optional
            The default is X.

        Returns
        -------
        (N, M) array
        """
        X = as_floats(X, "X")
        Y = X if Y is None else as_floats(Y, "Y")
        if X.ndim != 2 or Y.ndim != 2 or X.shape[1] != Y.shape[1]:
            raise ValueError(f"X and Y must be (N, D) and (M, D); got {X.shape} and {Y.shape}.")
        return self._bind([f"x{i}" for i in range(X.shape[1])])._gram(X, Y)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return _combine(Sum, self, other)

    def __radd__(self, other: float) -> "Kernel":
        # `sum(kernels)` starts from 0, which must not become a term.
        return self if is_number(other) and other == 0 else _combine(Sum, other, self)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return _combine(Product, self, other)

    def __rmul__(self, other: float) -> "Kernel":
        return _combine(Product, other, self)

    def __pow__(self, exponent: float) -> "Kernel":
        return Power(self, exponent)

    def __repr__(self) -> str:
        values = self._shown().items()
        shown = [f"{name}={_show(value)}" for name, value in values if value is not None]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _shown(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _set(self, **values: Any) -> None:
        """Store checked arguments, from `__post_init__` only."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _gram(self, X: Array, Y: Array) -> Array:
        """`_matrix`, in blocks whose temporaries stay in cache."""
        K = np.empty((len(X), len(Y)))
        for rows in blocks(len(X), len(Y), 2**15):
            K[rows] = self._matrix(X[rows], Y)
        return K

    def _matrix(self, X: Array, Y: Array) -> Array:
        return self._jet(Pairs.of(X[:, None], Y[None]), 0).value

    def _diagonal(self, X: Array) -> Array:
        return self._jet(Pairs.of(X, X), 0).value

    def _peak_variance(self, n_inputs: int) -> float:
        """k(x, x) of a stationary kernel."""
        return self._diagonal(np.zeros((1, n_inputs))).item()

    def _leaves(self) -> "Iterator[Kernel]":
        yield self

    def _varying_leaves(self) -> "list[Leaf]":
        """The leaves that are not constants."""
        return [cast("Leaf", leaf) for leaf in self._leaves() if not isinstance(leaf, Constant)]

    def _map(self, change: "Callable[[Kernel], Kernel]") -> "Kernel":
        """The same expression, with each leaf replaced by `change(leaf)`."""
        return change(self)

    def _bind(self, input_names: list[str]) -> "Kernel":
        """Check the kernel against its inputs, and turn feature names into positions."""
        return self

    def _terms(self) -> "list[Kernel]":
        """Kernels that sum to this one, with scalings folded in. A constant one is a `Constant`."""
        return [self]

    def _scaled(self, factor: float) -> "Kernel":
        return Product((Constant(factor), self))

    def _raised(self, exponent: float) -> "Kernel":
        """This kernel to a power, as one leaf if its family allows that."""
        return Power(self, exponent)

    def _simplified(self, n_inputs: int) -> "Kernel":
        """The same kernel in the form that is cheapest to integrate. It holds no `Periodic`."""
        return self

    def _simple_terms(self, n_inputs: int) -> "list[Kernel]":
        return self._simplified(n_inputs)._terms()

    def _multiplied_out(self) -> "list[list[Kernel]] | None":
        """The factors of each product in a sum that equals this. None if there are too many."""
        return [[self]]

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        """Independent draws v (count, n_inputs) from the spectrum: k(d) = k(0) · E[cos(v·d)]."""
        raise UnsupportedModelError(
            f"Random features need a kernel with a known spectrum, and {self!r} has none. Use "
            "kernels such as SquaredExponential, Matern and Periodic, or their sums and products."
        )

    def _has_spectrum(self, n_inputs: int) -> bool:
        """Whether this kernel, which must be simplified, has `_weighted_frequencies`."""
        return False

    def _weighted_frequencies(
        self, count: int, n_inputs: int, rng: Generator, tilt: float = TILT
    ) -> tuple[Array, Array]:
        """Draws v (count, n_inputs) and weights, with k(d) = E[weight · cos(v·d)].

        A share `tilt` of them comes from the spectrum's tail.
        """
        raise NotImplementedError

    def _verify(self, X: Array) -> None:  # noqa: B027
        """Refuse a leaf made of the user's functions if those disagree with each other near X."""

    @property
    def _mixture(self) -> GaussianMixture | None:
        """This leaf, for variance 1, as a sum of squared exponentials, if it is one."""
        return None

    @property
    def _short_mixture(self) -> tuple[Array, Array] | None:
        """The rates and weights of fewer terms, which are as accurate as single precision."""
        return None

    @property
    def _degree(self) -> int:
        """The degree of a linear or polynomial leaf. It is 0 for any other kernel."""
        return 0

    @property
    def _stationary(self) -> bool:
        return False

    @property
    def _why_indefinite(self) -> str | None:
        """Why this leaf is not a covariance, or None."""
        return None

    @property
    def _why_not_smooth(self) -> str | None:
        """Why this leaf has no mixed second derivative, or None."""
        return None

    @abstractmethod
    def _jet(self, pairs: Pairs, order: int) -> Jet:
        """Value and derivatives up to `order`."""

    @abstractmethod
    def _parameters(self) -> Array:
        """The positive hyperparameters that a fit moves."""

    @abstractmethod
    def _with_parameters(self, values: Array) -> "Kernel":
        """A copy with other `_parameters`."""

    @abstractmethod
    def _range(self, X: Array, variance: float) -> Range:
        """Starts and bounds for a function of this variance on the inputs X."""

    @abstractmethod
    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        """The slope of each row sum of W ∘ k(X, Y) in the log of each of `_parameters`."""


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Kernel, stored_as="constant"):
    """k = variance. A number in a sum or product of kernels means this.

    Parameters
    ----------
    variance : float
        Zero or more.
    """

    variance: float = 1.0

    def __post_init__(self) -> None:
        self._set(variance=positive_float(self.variance, "variance", allow_zero=True))

    @property
    def _stationary(self) -> bool:
        return True

    def _scaled(self, factor: float) -> Kernel:
        return Constant(self.variance * factor)

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        return np.zeros((count, n_inputs))

    def _has_spectrum(self, n_inputs: int) -> bool:
        return True

    def _weighted_frequencies(
        self, count: int, n_inputs: int, rng: Generator, tilt: float = TILT
    ) -> tuple[Array, Array]:
        return np.zeros((count, n_inputs)), np.full(count, self.variance)

    def _matrix(self, X: Array, Y: Array) -> Array:
        return np.full((len(X), len(Y)), self.variance)

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        value, zero = np.full(pairs.gap.shape[:-1], self.variance), np.zeros(pairs.gap.shape)
        if order == 2:
            return Jet(value, zero, zero, _jet.outer(zero, zero))
        return Jet(value, zero) if order == 1 else Jet(value)

    def _parameters(self) -> Array:
        return np.array([self.variance])

    def _with_parameters(self, values: Array) -> Kernel:
        return Constant(values[0])

    def _range(self, X: Array, variance: float) -> Range:
        return Range.around(variance, 1e6, 1e6)

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        return self.variance * W.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class Combination(Kernel):
    """A sum or a product of `parts`."""

    parts: tuple[Kernel, ...]

    @property
    def _stationary(self) -> bool:
        return all(part._stationary for part in self.parts)

    def _leaves(self) -> Iterator[Kernel]:
        for part in self.parts:
            yield from part._leaves()

    def _map(self, change: Callable[[Kernel], Kernel]) -> Kernel:
        return type(self)(tuple(part._map(change) for part in self.parts))

    def _bind(self, input_names: list[str]) -> Kernel:
        return self._map(lambda leaf: leaf._bind(input_names))

    def _has_spectrum(self, n_inputs: int) -> bool:
        return all(part._has_spectrum(n_inputs) for part in self.parts)

    def _parts_multiplied_out(self) -> list[list[list[Kernel]]] | None:
        sums = [found for part in self.parts if (found := part._multiplied_out()) is not None]
        return sums if len(sums) == len(self.parts) else None

    def _parameters(self) -> Array:
        return np.concatenate([part._parameters() for part in self.parts])

    def _with_parameters(self, values: Array) -> Kernel:
        shares = np.split(values, np.cumsum([len(p._parameters()) for p in self.parts[:-1]]))
        pairs = zip(self.parts, shares, strict=True)
        return type(self)(tuple(part._with_parameters(share) for part, share in pairs))


class Sum(Combination, stored_as="sum"):
    def __repr__(self) -> str:
        return "(" + " + ".join(map(repr, self.parts)) + ")"

    @property
    def lengthscale_by_feature(self) -> dict[str, Any]:
        """On a model's `kernel_`, the length scales of one squared exponential that is as steep.

        Each part must be a radial kernel with slopes, and has its own length scales too.
        """
        leaves = cast(list[Any], self.parts)
        if not all(
            leaf._has_one_peak and leaf._labels and not leaf._why_not_smooth for leaf in leaves
        ):
            raise AttributeError("Read lengthscale_by_feature from each of a kernel_'s parts.")
        steepness: dict[tuple[Any, ...], float] = {}
        for leaf in leaves:
            own = leaf.variance * leaf._psi(np.zeros(len(leaf._labels))) / leaf.lengthscale**2
            for label, value in zip(leaf._labels, own, strict=True):
                steepness[label] = steepness.get(label, 0.0) + value
        squares = sum(leaf.variance for leaf in leaves) / np.array(list(steepness.values()))
        return by_label(list(steepness), np.sqrt(squares).tolist())

    def _terms(self) -> list[Kernel]:
        return [term for part in self.parts for term in part._terms()]

    def _simplified(self, n_inputs: int) -> Kernel:
        return Sum(tuple(part._simplified(n_inputs) for part in self.parts))

    def _multiplied_out(self) -> list[list[Kernel]] | None:
        sums = self._parts_multiplied_out()
        return None if sums is None else [factors for own in sums for factors in own]

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        peaks = np.array([part._peak_variance(n_inputs) for part in self.parts])
        chosen = rng.choice(len(peaks), size=count, p=peaks / peaks.sum())
        draws = np.stack([part._frequencies(count, n_inputs, rng) for part in self.parts])
        return draws[chosen, np.arange(count)]

    def _weighted_frequencies(
        self, count: int, n_inputs: int, rng: Generator, tilt: float = TILT
    ) -> tuple[Array, Array]:
        peaks = np.array([part._peak_variance(n_inputs) for part in self.parts])
        shares = (1 - tilt) * peaks / (peaks.sum() or 1) + tilt / len(peaks)
        shares /= shares.sum()
        chosen = np.searchsorted(np.cumsum(shares)[:-1], stratified(count, rng))
        frequencies, weights = np.zeros((count, n_inputs)), np.zeros(count)
        for position, part in enumerate(self.parts):
            own = chosen == position
            frequencies[own], found = part._weighted_frequencies(own.sum(), n_inputs, rng, tilt)
            weights[own] = found / shares[position]
        return frequencies, weights

    def _matrix(self, X: Array, Y: Array) -> Array:
        return reduce(np.add, (part._matrix(X, Y) for part in self.parts))

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        return reduce(_jet.add, (part._jet(pairs, order) for part in self.parts))

    def _range(self, X: Array, variance: float) -> Range:
        return Range.join([part._range(X, variance / len(self.parts)) for part in self.parts])

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        return np.hstack([part._sensitivity(X, Y, W) for part in self.parts])


class Product(Combination, stored_as="product"):
    def __repr__(self) -> str:
        return " * ".join(map(repr, self.parts))

    def _terms(self) -> list[Kernel]:
        varying = [part for part in self.parts if not _is_constant(part)]
        factor = np.prod([_value(part) for part in self.parts if _is_constant(part)])
        if not varying or factor == 0:
            return [Constant(float(factor))]
        terms: list[Kernel] = [Product(tuple(varying))] if varying[1:] else varying[0]._terms()
        return terms if factor == 1 else [term._scaled(float(factor)) for term in terms]

    def _simplified(self, n_inputs: int) -> Kernel:
        """Constants fold into another factor, and squared exponentials multiply into one."""
        factors = _combine(Product, *(part._simplified(n_inputs) for part in self.parts)).parts
        constant = float(np.prod([f.variance for f in factors if isinstance(f, Constant)]))
        gaussians: list[Any] = [f for f in factors if f._is_gaussian]
        others = [f for f in factors if not (f._is_gaussian or isinstance(f, Constant))]
        if constant == 0 or not (gaussians or others):
            return Constant(constant)
        if len(gaussians) > 1:
            gaussians = [gaussians[0]._times(gaussians[1:], n_inputs)]
        first, *rest = gaussians + others
        first = first if constant == 1 else first._scaled(constant)
        return Product((first, *rest)) if rest else first

    def _multiplied_out(self) -> list[list[Kernel]] | None:
        sums = self._parts_multiplied_out()
        if sums is None or math.prod(map(len, sums)) > _MOST_PRODUCTS:
            return None
        return [list(itertools.chain(*choice)) for choice in itertools.product(*sums)]

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        return np.sum([part._frequencies(count, n_inputs, rng) for part in self.parts], axis=0)

    def _weighted_frequencies(
        self, count: int, n_inputs: int, rng: Generator, tilt: float = TILT
    ) -> tuple[Array, Array]:
        # Weights multiply, so the factors share the tilt or the product would be erratic.
        tilt /= len(self.parts)
        draws = [part._weighted_frequencies(count, n_inputs, rng, tilt) for part in self.parts]
        return np.sum([v for v, _ in draws], axis=0), np.prod([w for _, w in draws], axis=0)

    def _matrix(self, X: Array, Y: Array) -> Array:
        return reduce(np.multiply, (part._matrix(X, Y) for part in self.parts))

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        jets = (part._jet(pairs, order) for part in self.parts)
        return reduce(lambda f, g: _jet.multiply(f, g, order), jets)

    def _range(self, X: Array, variance: float) -> Range:
        first, *rest = self.parts
        return Range.join([first._range(X, variance), *(part._range(X, 1.0) for part in rest)])

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        values = [part._matrix(X, Y) for part in self.parts]
        weighted = (
            reduce(np.multiply, values[:i] + values[i + 1 :], W) for i in range(len(values))
        )
        pairs = zip(self.parts, weighted, strict=True)
        return np.hstack([part._sensitivity(X, Y, by_others) for part, by_others in pairs])


@dataclass(frozen=True, eq=False, repr=False)
class Power(Kernel, stored_as="power"):
    """k**exponent. A fractional power is a valid kernel only for some k."""

    base: Kernel
    exponent: float

    def __post_init__(self) -> None:
        self._set(exponent=positive_float(self.exponent, "exponent"))

    def __repr__(self) -> str:
        return f"({self.base!r}) ** {self.exponent:g}"

    @property
    def _stationary(self) -> bool:
        return self.base._stationary

    def _leaves(self) -> Iterator[Kernel]:
        return self.base._leaves()

    def _map(self, change: Callable[[Kernel], Kernel]) -> Kernel:
        return Power(self.base._map(change), self.exponent)

    def _bind(self, input_names: list[str]) -> Kernel:
        return Power(self.base._bind(input_names), self.exponent)

    def _terms(self) -> list[Kernel]:
        if _is_constant(self.base):
            return [Constant(_value(self.base) ** self.exponent)]
        return self.base._terms() if self.exponent == 1 else [self]

    def _simplified(self, n_inputs: int) -> Kernel:
        return self.base._simplified(n_inputs)._raised(self.exponent)

    def _as_product(self) -> Product:
        """The exponent must be a whole number."""
        return Product((self.base,) * int(self.exponent))

    def _multiplied_out(self) -> list[list[Kernel]] | None:
        if self.exponent.is_integer() and self.exponent < _MOST_PRODUCTS:
            return self._as_product()._multiplied_out()
        return [[self]]

    def _frequencies(self, count: int, n_inputs: int, rng: Generator) -> Array:
        if self.exponent.is_integer():
            return self._as_product()._frequencies(count, n_inputs, rng)
        return super()._frequencies(count, n_inputs, rng)

    def _has_spectrum(self, n_inputs: int) -> bool:
        return self.exponent.is_integer() and self.base._has_spectrum(n_inputs)

    def _weighted_frequencies(
        self, count: int, n_inputs: int, rng: Generator, tilt: float = TILT
    ) -> tuple[Array, Array]:
        return self._as_product()._weighted_frequencies(count, n_inputs, rng, tilt)

    def _matrix(self, X: Array, Y: Array) -> Array:
        return self.base._matrix(X, Y) ** self.exponent

    def _jet(self, pairs: Pairs, order: int) -> Jet:
        return _jet.power(self.base._jet(pairs, order), self.exponent, order)

    def _parameters(self) -> Array:
        return self.base._parameters()

    def _with_parameters(self, values: Array) -> Kernel:
        return Power(self.base._with_parameters(values), self.exponent)

    def _range(self, X: Array, variance: float) -> Range:
        return self.base._range(X, variance ** (1 / self.exponent))

    def _sensitivity(self, X: Array, Y: Array, W: Array) -> Array:
        slope = self.exponent * _jet.safe_power(self.base._matrix(X, Y), self.exponent - 1)
        return self.base._sensitivity(X, Y, W * slope)


def by_label(labels: Sequence[tuple[Any, ...]], values: list[float]) -> dict[str, Any]:
    """By feature name. A label of a name and a level goes into an inner dict."""
    found: dict[str, Any] = {}
    for (feature, *level), value in zip(labels, values, strict=True):
        if level:
            found.setdefault(feature, {})[level[0]] = value
        else:
            found[feature] = value
    return found


def _is_constant(kernel: Kernel) -> bool:
    return all(isinstance(term, Constant) for term in kernel._terms())


def _value(constant: Kernel) -> float:
    return sum(term.variance for term in constant._terms() if isinstance(term, Constant))


def _combine(kind: type[Combination], *operands: Any) -> Combination:
    parts: list[Kernel] = []
    for operand in operands:
        if isinstance(operand, kind):
            parts += operand.parts
        elif isinstance(operand, Kernel):
            parts.append(operand)
        elif is_number(operand):
            parts.append(Constant(operand))
        else:
            raise TypeError(f"A kernel combines with a kernel or a number, not {operand!r}.")
    return kind(tuple(parts))


def _show(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return "[" + ", ".join(map(_show, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_show(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, float):
        return f"{value:.4g}"
    return getattr(value, "__name__", None) or repr(value)
