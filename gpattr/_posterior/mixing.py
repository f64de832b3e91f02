"""Input maps that are not affine, because a step such as a product mixes the columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from gpattr._posterior.encoding import AffineMap
from gpattr._posterior.warps import Warp
from gpattr._support.errors import Argument, Message, UnsupportedModelError
from gpattr._support.types import Array


@dataclass(frozen=True, eq=False)
class Monomials:
    powers: Array  # (outputs, inputs)

    def __call__(self, X: Array) -> Array:
        products = np.ones((len(X), len(self.powers)))
        for column, powers in zip(X.T, self.powers.T, strict=True):
            products[:, powers > 0] *= column[:, None] ** powers[powers > 0]
        return products

    def pattern(self, n_inputs: int) -> np.ndarray:
        """(outputs, inputs): which inputs each output reads."""
        return self.powers > 0


@dataclass(frozen=True, eq=False)
class UnitLength:
    """Each row over its norm of this order. A row of zeros stays."""

    order: float

    def __call__(self, X: Array) -> Array:
        lengths = np.linalg.norm(X, self.order, axis=1, keepdims=True)
        return X / np.where(lengths < 10 * np.finfo(float).eps, 1, lengths)

    def pattern(self, n_inputs: int) -> np.ndarray:
        return np.ones((n_inputs, n_inputs), dtype=bool)


@dataclass(frozen=True, eq=False)
class Warps:
    """A warp for each column, where an earlier step has already mixed features into the columns."""

    warps: tuple[Warp, ...]

    def __call__(self, X: Array) -> Array:
        return np.column_stack([warp(x) for warp, x in zip(self.warps, X.T, strict=True)])

    def pattern(self, n_inputs: int) -> np.ndarray:
        return np.eye(n_inputs, dtype=bool)


Mixer: TypeAlias = Monomials | UnitLength | Warps


class Stage(NamedTuple):
    """`mixer(reads(row))` is appended to the row, which starts as the encoded columns."""

    reads: AffineMap
    mixer: Mixer


@dataclass(frozen=True, eq=False)
class MixingMap:
    stages: tuple[Stage, ...]
    #: Gives the model's inputs from the row, once every stage has appended to it.
    last: AffineMap
    #: What the user calls the first step that mixes.
    cause: str

    def __call__(self, encoded: Array) -> Array:
        rows = self.extended(encoded.reshape(-1, encoded.shape[-1]))
        return self.last(rows).reshape(*encoded.shape[:-1], len(self.shift))

    def extended(self, rows: Array) -> Array:
        for reads, mixer in self.stages:
            rows = np.hstack([rows, mixer(reads(rows))])
        return rows

    @property
    def shift(self) -> Array:
        return self.last.shift

    @cached_property
    def pattern(self) -> Array:
        """(K, E): not 0 where an input depends on an encoded column."""
        reach = np.eye(len(self.stages[0].reads.origin))
        for reads, mixer in self.stages:
            made = mixer.pattern(len(reads.shift)) @ ((reads.matrix != 0) @ reach)
            reach = np.vstack([reach, made > 0])
        return (self.last.matrix != 0) @ reach

    @property
    def matrix(self) -> Array:
        """There is none. Only rules that need an affine map ask for it, so this refuses them."""
        finding = (
            f"{self.cause} mixes the model's columns in a way that is not linear, so Integrated "
            "Gradients and slopes cannot be followed back through it. Use "
        )
        raise UnsupportedModelError(Message(finding, Argument('method="shapley"'), "."))

    def after(self, selection: Array) -> "MixingMap":
        stages = tuple(Stage(reads.after(selection), mixer) for reads, mixer in self.stages)
        return MixingMap(stages, self.last.after(selection), self.cause)


InputMap: TypeAlias = AffineMap | MixingMap


def affine_part(inputs: InputMap) -> tuple[AffineMap, np.ndarray]:
    """The map to the inputs that depend on no mixing step, and a mask of those inputs."""
    if isinstance(inputs, AffineMap):
        return inputs, np.ones(len(inputs.shift), dtype=bool)
    last, width = inputs.last, len(inputs.stages[0].reads.origin)
    kept = np.count_nonzero(last.matrix[:, width:], axis=1) == 0
    return AffineMap(last.matrix[kept, :width], last.origin[:width], last.shift[kept]), kept
