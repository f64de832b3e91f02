"""A function of the posterior, such as its std, as a model of its own.

That model has a mean function, so every rule serves it. Any error bars come from its basis.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpattr._adapters import is_acquisition, to_quantity
from gpattr._backends import Backend
from gpattr._explain.drawn_quantity import N_DRAWS, DrawnQuantity, ModelDraws
from gpattr._posterior import (
    Component,
    DerivedMean,
    Encoding,
    Factor,
    KernelBasis,
    Logarithm,
    Mixture,
    Posterior,
    Sigmoid,
)
from gpattr._posterior.dual import Dual
from gpattr._posterior.marginals import Bases, evaluate
from gpattr._posterior.observation import Observation, UnknownLink
from gpattr._posterior.quantities import Probability, Quantity, Response, Std, own_prediction
from gpattr._rules import Batch, Gradient, Value
from gpattr._support.errors import Argument, Message, UnsupportedModelError
from gpattr._support.memory import blocks
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers
from gpattr.kernels import Constant
from gpattr.kernels._protocol import has_one_peak

QUANTITIES = ("mean", "std", "probability", "response", "latent")
#: Rows in a block. Each block reads the whole covariance factor once.
_ROWS = 192
#: The longest first panel among the data, in length scales.
_LONGEST = 4


def read_quantity(quantity: Any, posterior: Posterior) -> Quantity | None:
    """None stands for the mean."""
    if is_acquisition(quantity):
        found, name = to_quantity(quantity, posterior), type(quantity).__name__
    elif not isinstance(quantity, str) or quantity not in QUANTITIES:
        raise ValueError(
            f"quantity must be one of {QUANTITIES}, or an analytic BoTorch acquisition function "
            f"such as LogExpectedImprovement(model, best_f); got {quantity!r}."
        )
    elif quantity in ("mean", "response") and (own := own_prediction(posterior)):
        found, name = own, "A bounded or transformed target"
    elif quantity in ("mean", "latent"):
        return None
    else:
        name = Argument(f'quantity="{quantity}"')
        found = _named(quantity, name, posterior)
    if found.needs_variance:
        if why := Value(posterior.encoding).why_no_variance(*posterior.components):
            raise _refusal(name, f"it needs a variance, and {why}.")
        if any(component.observation.nugget is None for component in posterior.components):
            why = "its WhiteKernel is multiplied by a kernel that varies. Add it to the rest."
            raise _refusal(name, why)
    return found


def _named(quantity: str, name: str, posterior: Posterior) -> Quantity:
    link = posterior.link
    if quantity == "std":
        return Std(f"std of {link.units}")
    if quantity == "response":
        if not isinstance(link, Logarithm):
            raise _refusal(name, link.why_no_response)
        return Response(link, list(map(posterior.members_of, range(len(posterior.outputs)))))
    if not isinstance(link, Sigmoid):
        raise _refusal(name, link.why_no_probability)
    return Probability(link)


def _refusal(name: str, why: str) -> UnsupportedModelError:
    return UnsupportedModelError(Message(name, f" is not supported for this model: {why}"))


def derive(draws: ModelDraws, quantity: Quantity | None, backend: Backend) -> Posterior:
    """The model whose prediction is the quantity."""
    posterior = draws.posterior
    if quantity is None:
        return posterior
    bases, width = _NativeBases(posterior, backend), posterior.encoding.width
    why = f"the quantity explained ({quantity.units}) is not random, so it has no error bars"
    is_scalar = quantity.joins_outputs and posterior.multi_output

    def mixture(output: int) -> Mixture:
        link, own = (
            UnknownLink(quantity.units, limits=quantity.limits(output)),
            posterior.outputs[output],
        )
        if quantity.is_plain(output):
            return replace(own, components=tuple(c.observed(link=link) for c in own.components))
        mean = _QuantityMean(quantity, posterior, output, bases, backend)
        empty = KernelBasis(Constant(0.0), np.zeros((0, width)))
        part = Component(
            empty, np.zeros(0), mean=mean, observation=Observation(link=link), why_no_factor=why
        )
        if (each := quantity.of_one_function) is None:
            return Mixture.of(part)
        if reason := draws.value.why_no_variance(*posterior.components):
            return Mixture.of(replace(part, why_no_factor=reason))
        basis = DrawnQuantity(np.zeros(width), draws, each, output, backend)
        factor = Factor(np.eye(N_DRAWS), np.ones(N_DRAWS), triangular=True)
        return Mixture.of(replace(part, basis=basis, weights=np.zeros(N_DRAWS), factor=factor))

    return replace(
        posterior,
        outputs=tuple(map(mixture, range(1 if is_scalar else len(posterior.outputs)))),
        multi_output=posterior.multi_output and not is_scalar,
        output_names=None if is_scalar else posterior.output_names,
        diagnostics=posterior.diagnostics if quantity.of_one_function else None,
    )


class _NativeBases:
    """`Bases`, from the backend's own loops."""

    def __init__(self, posterior: Posterior, backend: Backend) -> None:
        self._backend = backend.with_threads(1)
        self._latents = {
            part: (Gradient(Encoding.numeric(part.basis.n_inputs)), part.latent)
            for part in posterior.components
        }
        for rule, latent in self._latents.values():
            backend.prepare(rule, latent)

    def values(self, component: Component, Z: Array) -> Array:
        rule, latent = self._latents[component]
        return self._backend.of_basis(Value(rule.encoding), latent, Batch(Z, Z[None, :1]))[:, 0]

    def slopes(self, component: Component, Z: Array, weights: Array) -> Array:
        rule, latent = self._latents[component]
        slopes = np.empty((*Z.shape, weights.shape[2]))
        for rows in blocks(len(Z), Z.shape[1] * latent.basis.size, 2**17):
            A = self._backend.of_basis(rule, latent, Batch(Z[rows], Z[None, :1]))
            slopes[rows] = A @ weights[rows]
        return slopes


class _QuantityMean(DerivedMean):
    def __init__(
        self,
        quantity: Quantity,
        posterior: Posterior,
        output: int,
        bases: Bases,
        backend: Backend,
    ) -> None:
        self._evaluate = partial(evaluate, quantity, posterior, output, bases=bases)
        self._components, self._backend = posterior.components, backend
        self.has_error_bars = quantity.of_one_function is not None
        self.has_many_kinks = any(
            len(leaf._active_dims(part.basis.n_inputs)) == 1 and getattr(leaf, "nu", 0) == 1.5
            for part in self._components
            for term in part.basis.terms
            for leaf in term._varying_leaves()
        )

    def __call__(self, X: Array) -> Array:
        return np.concatenate([X[:0, 0], *(part.value for part in self._in_blocks(X, False))])

    def slope_at(self, X: Array) -> Array:
        return np.concatenate([X[:0], *(part.slope for part in self._in_blocks(X, True))])

    def _in_blocks(self, X: Array, with_slopes: bool) -> list[Dual]:
        def run(rows: slice) -> Dual:
            # Callers look for overflow in the result, where they can name its row.
            with np.errstate(all="ignore"):
                return self._evaluate(X[rows], with_slopes=with_slopes)

        parts = list(blocks(len(X), 1, _ROWS))
        n_threads = max(1, min(self._backend.n_threads, len(parts)))
        with single_threaded_blas(n_threads), Workers(n_threads) as workers:
            return list(workers.map(run, parts))

    def may_hide_peak(self, middles: Array, steps: Array) -> np.ndarray:
        return np.any([_may_hide_peak(part, middles, steps) for part in self._components], axis=0)


def _may_hide_peak(component: Component, middles: Array, steps: Array) -> np.ndarray:
    """It cannot if the segment spans only a few length scales, or is far from every centre."""
    basis, inputs = component.basis, component.inputs
    moves = steps if inputs is None else steps @ inputs.matrix.T
    if len(basis.frequencies):
        return np.quantile(np.abs(moves @ basis.frequencies.T), 0.7, axis=1) > _LONGEST
    found = np.zeros(len(steps), dtype=bool)
    for leaf in (leaf for term in basis.terms for leaf in term._varying_leaves() if leaf._has_peak):
        lengths = np.linalg.norm(leaf._in_lengthscales(moves), axis=1)
        long = np.flatnonzero(lengths > _LONGEST * leaf._width)
        for part in blocks(len(long), basis.size):
            rows, nearest2 = long[part], 0.0
            if has_one_peak(leaf):
                distances2 = leaf._distance2(component.to_inputs(middles[rows]), basis.centres)
                nearest2 = distances2.min(axis=1, initial=np.inf)
            found[rows] |= lengths[rows] ** 2 > 3 * nearest2
    return found
