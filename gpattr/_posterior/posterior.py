"""A fitted model as basis functions, weights and a covariance factor."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from gpattr._posterior.background import Background, DeferredBackground, chosen
from gpattr._posterior.basis import Basis
from gpattr._posterior.c_order import COrdered
from gpattr._posterior.diagnostics import Diagnostics
from gpattr._posterior.encoding import Encoding
from gpattr._posterior.means import LinearMean, Mean
from gpattr._posterior.mixing import InputMap, MixingMap
from gpattr._posterior.moments import Moments, check_rounding, mixture_moments
from gpattr._posterior.observation import (
    Link,
    Logarithm,
    Member,
    Noise,
    Observation,
    Sigmoid,
    common_link,
)
from gpattr._posterior.stored_links import link_named
from gpattr._support.linalg import invert_lower
from gpattr._support.memory import blocks, require_memory
from gpattr._support.types import Array
from gpattr.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Factor(COrdered):
    """The data's part of the covariance: (Rφ(x))ᵀ diag(signs) (Rφ(x'))."""

    matrix: Array  # R, (r, N), C order
    signs: Array  # (r,), each +1 or -1
    #: Whether R is square and lower triangular, which halves the work.
    triangular: bool = False

    @classmethod
    def of_exact_gp(cls, L: Array) -> "Factor":
        """Overwrites L, where LLᵀ = K + diag(noise)."""
        return cls(invert_lower(L), np.full(len(L), -1.0), triangular=True)


@dataclass(frozen=True, eq=False)
class Component(COrdered):
    """One Gaussian process F(x) = shift + scale · f(inputs(x)), where f has

        mean        mean(z) + φ(z)ᵀ weights
        covariance  k(z, z') + (Rφ(z))ᵀ diag(signs) (Rφ(z'))

    and k is the basis's kernel if `has_prior`, else zero.
    """

    basis: Basis
    weights: Array  # (N,)
    factor: Factor | None = None
    has_prior: bool = False
    mean: Mean = field(default_factory=LinearMean)
    inputs: InputMap | None = None
    scale: float = 1.0
    shift: float = 0.0
    observation: Observation = field(default_factory=Observation)
    #: Without a factor, why not: a clause that follows "There is no variance: ".
    why_no_factor: str = "the model has no posterior"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "observation" not in state:  # Earlier releases pickled its parts.
            row_noise, noise = state.pop("noise"), state.pop("observation_noise", None)
            if noise is None and row_noise is not None:
                noise = Noise.of(row_noise)
            state["observation"] = Observation(noise, row_noise, state.pop("nugget", 0.0))
        vars(self).update(state)

    def observed(self, **changes: Any) -> "Component":
        """A copy with these fields of its observation changed."""
        return replace(self, observation=replace(self.observation, **changes))

    @property
    def prior(self) -> Kernel | None:
        """k, or None if it is zero."""
        return self.basis.kernel if self.has_prior else None

    @property
    def latent(self) -> "Component":
        """f alone, on its own inputs."""
        return replace(self, inputs=None, scale=1.0, shift=0.0)

    @property
    def is_linear(self) -> bool:
        """In the encoded columns."""
        is_affine = self.mean.is_linear and not isinstance(self.inputs, MixingMap)
        return is_affine and self.basis.is_linear

    def to_inputs(self, encoded: Array) -> Array:
        return encoded if self.inputs is None else self.inputs(encoded)

    def predict(self, encoded: Array) -> Array:
        """The mean of F at (P, E) encoded rows."""
        mean = np.empty(len(encoded))
        for rows in blocks(len(encoded), self.basis.size):
            Z = self.to_inputs(encoded[rows])
            mean[rows] = self.mean(Z) + (
                0 if self.basis.is_derived else self.basis(Z) @ self.weights
            )
        return self.shift + self.scale * mean

    def typical_size(self) -> float:
        """Roughly how large F's mean is among the data. Without centres, the weights must tell."""
        if len(self.basis.centres):
            f = self.latent.predict(self.basis.centres[:: self.basis.size // 16 + 1])
            return float(np.abs(self.shift + self.scale * f).mean())
        return abs(self.shift) + abs(self.scale) * float(np.linalg.norm(self.weights))

    def variance(self, encoded: Array) -> Array:
        assert self.factor is not None
        variance = np.empty(len(encoded))
        for rows in blocks(len(encoded), self.basis.size):
            Z = self.to_inputs(encoded[rows])
            variance[rows] = (self.basis(Z) @ self.factor.matrix.T) ** 2 @ self.factor.signs
            if self.prior is not None:
                variance[rows] += (prior := self.prior._diagonal(Z))
                check_rounding(variance[rows], -prior)
        return self.scale**2 * np.maximum(variance, 0)

    def covariance(self, encoded: Array) -> Array:
        assert self.factor is not None
        Z = self.to_inputs(encoded)
        V = self.basis(Z) @ self.factor.matrix.T
        covariance = (V * self.factor.signs) @ V.T
        if self.prior is not None:
            covariance += (prior := self.prior._gram(Z, Z))
            check_rounding(covariance.diagonal(), -prior.diagonal())
        return self.scale**2 * covariance


@dataclass(frozen=True, eq=False)
class Mixture(COrdered):
    """One output: a weighted mixture of Gaussian processes, most often of just one."""

    components: tuple[Component, ...]
    shares: Array  # (C,), summing to 1
    #: For a list of models, those that the components come from, in order. Else it is empty.
    members: tuple[Member, ...] = ()

    @classmethod
    def of(cls, *components: Component) -> "Mixture":
        """The equal-weight mixture."""
        return cls(components, np.full(len(components), 1 / len(components)))

    def predict(self, encoded: Array) -> Array:
        mean = np.zeros(len(encoded))
        for share, component in zip(self.shares, self.components, strict=True):
            mean += share * component.predict(encoded)
        return mean

    def typical_size(self) -> float:
        return float(self.shares @ [component.typical_size() for component in self.components])

    def variance(self, encoded: Array) -> Array:
        parts = (Moments(c.predict(encoded), c.variance(encoded)) for c in self.components)
        return mixture_moments(self.shares, parts).variances

    def covariance(self, encoded: Array) -> Array:
        n = len(encoded)
        require_memory(4 * n * n, f"The covariance of {n:,} predictions", "Pass fewer rows.")
        parts = (Moments(c.predict(encoded), c.covariance(encoded)) for c in self.components)
        return cast(Array, mixture_moments(self.shares, parts).spread)


@dataclass(frozen=True, eq=False)
class Trials:
    """An optimiser's completed trials, in its own names and units."""

    #: pandas tables of the parameters and of the metrics.
    X: Any
    y: Any
    #: What the model is, such as "the model of an Ax Client".
    origin: str
    #: Whether gpattr fitted it, which every result then says.
    is_stand_in: bool = False


@dataclass(frozen=True, eq=False)
class Posterior(COrdered):
    """A fitted model. Nothing after this point asks where it came from."""

    outputs: tuple[Mixture, ...]
    encoding: Encoding
    #: Encoded (E,); None if the model does not keep its training mean.
    training_mean: Array | None
    #: Whether results end in an axis for outputs. It must be True for more than one.
    multi_output: bool = False
    #: What a fit of our own found in its training rows. Otherwise the centres stand in for them.
    diagnostics: Diagnostics | None = None
    #: For each output, the name of its target or class, if the model knows them.
    output_names: tuple[str, ...] | None = None
    #: The least and the greatest of each encoded column in training (2, E), if that was kept.
    training_range: Array | None = None
    #: Read it as `default_background`.
    background: Background | DeferredBackground | None = None
    #: Read it as `training_sample`.
    sample: Background | DeferredBackground | None = None
    #: Whether a row may lack values, which are then drawn from what the sample makes likely.
    takes_gaps: bool = False
    #: For the model of an optimiser's run.
    trials: Trials | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A pickle gets the rows that were chosen, and not those they were chosen from.
        whole = self.with_rows_chosen()
        return {own.name: getattr(whole, own.name) for own in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "doubts" in state:
            state["diagnostics"] = state.pop("doubts")
        # Earlier releases pickled the link here, in three parts.
        name, logarithm, terms = (state.pop(key, None) for key in ("units", "logarithm", "link"))
        vars(self).update(state)
        if name is not None:
            link = logarithm or (Sigmoid(**vars(terms)) if terms else link_named(name))
            vars(self).update(outputs=self.with_link(link).outputs)

    @cached_property
    def link(self) -> Link:
        return common_link(component.observation.link for component in self.components)

    def link_of(self, output: int) -> Link:
        """Several targets may each have their own bounds."""
        return common_link(part.observation.link for part in self.outputs[output].components)

    def with_link(self, link: Link) -> "Posterior":
        return self.with_each(lambda component: component.observed(link=link))

    @property
    def default_background(self) -> Background | None:
        """None for a linear model, which needs none, and for one that keeps no rows."""
        return chosen(self.background)

    @property
    def training_sample(self) -> Background | None:
        """Enough distinct rows to show how the features vary, or None if the model keeps none."""
        return chosen(self.sample)

    def with_rows_chosen(self) -> "Posterior":
        """A copy that no longer holds what its rows were to be chosen from."""
        return replace(self, background=self.default_background, sample=self.training_sample)

    def members_of(self, output: int) -> tuple[Member, ...]:
        """The models of a list, or else the one model."""
        mixture = self.outputs[output]
        predicts_mean = isinstance(self.link, Logarithm) and self.link.predicts_mean
        return mixture.members or (Member(len(mixture.shares), predicts_mean),)

    @property
    def components(self) -> list[Component]:
        return [component for output in self.outputs for component in output.components]

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The axis for outputs that results end in, if they have one."""
        return (len(self.outputs),) if self.multi_output else ()

    def with_each(self, change: Callable[[Component], Component]) -> "Posterior":
        """The same mixtures, of changed components."""
        outputs = (replace(m, components=tuple(map(change, m.components))) for m in self.outputs)
        return replace(self, outputs=tuple(outputs))

    def for_output(self, output: int) -> "Posterior":
        names = self.output_names and (self.output_names[output],)
        return replace(
            self,
            outputs=(self.outputs[output],),
            multi_output=False,
            output_names=names,
            diagnostics=self.diagnostics and self.diagnostics.for_output(output),
        )

    def outputs_last(self, values: Array) -> Array:
        """(outputs, ...) -> (..., *output_shape)."""
        return np.moveaxis(values, 0, -1) if self.multi_output else values[0]

    def predict(self, encoded: Array) -> Array:
        """The mean of F, (P, outputs)."""
        return np.stack([output.predict(encoded) for output in self.outputs], axis=-1)
