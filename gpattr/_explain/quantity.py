"""A function of the posterior, such as its std, as a model of its own.

That model has a mean function and nothing else, so every rule serves it, without error bars.
"""

from functools import partial
from typing import Any

import numpy as np

from gpattr._adapters import is_acquisition, to_quantity
from gpattr._backends import Backend
from gpattr._posterior import (
    Component,
    DerivedMean,
    Encoding,
    FourierBasis,
    KernelBasis,
    Logarithm,
    Mixture,
    Posterior,
    Sigmoid,
)
from gpattr._posterior.dual import Dual
from gpattr._posterior.marginals import BasisSlopes, evaluate
from gpattr._posterior.observation import UnknownLink
from gpattr._posterior.quantities import Probability, Quantity, Response, Std
from gpattr._rules import Batch, Gradient
from gpattr._support.errors import Argument, Message, UnsupportedModelError
from gpattr._support.memory import blocks
from gpattr._support.threads import single_threaded_blas
from gpattr._support.types import Array
from gpattr._support.workers import Workers
from gpattr.kernels import Constant
from gpattr.kernels._protocol import DotProduct, Leaf, has_one_peak, simple_terms

QUANTITIES = ("mean", "std", "probability", "response")
#: Rows that share one pass over R.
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
    elif quantity == "mean":
        return None
    else:
        found, name = _named(quantity, posterior), Argument(f'quantity="{quantity}"')
    for component in posterior.components if found.needs_variance else ():
        if component.factor is None:
            raise _refusal(name, f"it needs a variance, and {component.why_no_factor}.")
        for leaf in component.prior._leaves() if component.prior is not None else ():
            if leaf._why_indefinite:
                raise _refusal(name, f"it needs a variance, and {leaf._why_indefinite}.")
        if component.observation.nugget is None:
            why = "its WhiteKernel is multiplied by a kernel that varies. Add it to the rest."
            raise _refusal(name, why)
    return found


def _named(quantity: str, posterior: Posterior) -> Quantity:
    name, link = Argument(f'quantity="{quantity}"'), posterior.link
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


def derive(posterior: Posterior, quantity: Quantity | None, backend: Backend) -> Posterior:
    """The model whose prediction is the quantity."""
    if quantity is None:
        return posterior
    slopes, width = _BasisSlopes(posterior, backend), posterior.encoding.width
    nothing = KernelBasis(Constant(0.0), np.zeros((0, width))), np.zeros(0)
    why = f"the quantity explained ({quantity.units}) is not random, so it has no error bars"
    is_scalar = quantity.joins_outputs and posterior.multi_output
    means = (
        _QuantityMean(quantity, posterior, output, slopes, backend)
        for output in range(1 if is_scalar else len(posterior.outputs))
    )
    return Posterior(
        tuple(Mixture.of(Component(*nothing, mean=mean, why_no_factor=why)) for mean in means),
        posterior.encoding,
        posterior.training_mean,
        posterior.multi_output and not is_scalar,
        output_names=None if is_scalar else posterior.output_names,
    ).with_link(UnknownLink(quantity.units))


class _BasisSlopes:
    """`BasisSlopes`, from the backend's own loops for gradients."""

    def __init__(self, posterior: Posterior, backend: Backend) -> None:
        self._backend = backend.with_threads(1)
        self._latents = {
            part: (Gradient(Encoding.numeric(part.basis.n_inputs)), part.latent)
            for part in posterior.components
        }
        for rule, latent in self._latents.values():
            backend.prepare(rule, latent)

    def __call__(self, component: Component, Z: Array, weights: Array) -> Array:
        (rule, latent), slopes = self._latents[component], np.empty((*Z.shape, weights.shape[2]))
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
        slopes: BasisSlopes,
        backend: Backend,
    ) -> None:
        self._evaluate = partial(evaluate, quantity, posterior, output)
        self._components, self._slopes, self._backend = posterior.components, slopes, backend

    def __call__(self, X: Array) -> Array:
        return np.concatenate([X[:0, 0], *(part.value for part in self._in_blocks(X, None))])

    def slope_at(self, X: Array) -> Array:
        return np.concatenate([X[:0], *(part.slope for part in self._in_blocks(X, self._slopes))])

    def _in_blocks(self, X: Array, slopes: BasisSlopes | None) -> list[Dual]:
        def run(rows: slice) -> Dual:
            # Callers look for overflow in the result, where they can name its row.
            with np.errstate(all="ignore"):
                return self._evaluate(X[rows], slopes)

        parts = list(blocks(len(X), 1, _ROWS))
        n_threads = max(1, min(self._backend.n_threads, len(parts)))
        with single_threaded_blas(n_threads), Workers(n_threads) as workers:
            return list(workers.map(run, parts))

    def is_too_long(self, middles: Array, steps: Array) -> np.ndarray:
        return np.any([_is_too_long(part, middles, steps) for part in self._components], axis=0)


def _is_too_long(component: Component, middles: Array, steps: Array) -> np.ndarray:
    """A stretch may span a few length scales, or not quite reach the nearest centre."""
    basis, inputs, found = component.basis, component.inputs, np.zeros(len(steps), dtype=bool)
    moves = steps if inputs is None else steps @ inputs.matrix.T
    if isinstance(basis, FourierBasis):
        return np.quantile(np.abs(moves @ basis.frequencies.T), 0.7, axis=1) > _LONGEST
    if not isinstance(basis, KernelBasis):
        return found
    K = basis.n_inputs
    for leaf in (leaf for term in simple_terms(basis.kernel, K) for leaf in term._leaves()):
        if not isinstance(leaf, Leaf) or isinstance(leaf, DotProduct):
            continue
        lengths = np.linalg.norm(leaf._select(moves) * leaf._scale(K), axis=1)
        long = np.flatnonzero(lengths > _LONGEST * getattr(leaf, "_width", 1.0))
        for part in blocks(len(long), basis.size):
            rows, nearest2 = long[part], 0.0
            if has_one_peak(leaf):
                distances2 = leaf._distance2(component.to_inputs(middles[rows]), basis.centres)
                nearest2 = distances2.min(axis=1, initial=np.inf)
            found[rows] |= lengths[rows] ** 2 > 3 * nearest2
    return found
