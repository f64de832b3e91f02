"""From a model's parts to one checked Component for each member of its batch."""

import dataclasses
from typing import Any

import gpytorch
import numpy as np
import torch
from gpytorch import settings
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal

from gpattr._adapters.gpytorch import check
from gpattr._adapters.gpytorch.jitter import cholesky_with_noise, jittered_cholesky
from gpattr._adapters.gpytorch.kernels import to_kernel, to_mean
from gpattr._adapters.gpytorch.noise import likelihood_noise, variational_noise
from gpattr._adapters.gpytorch.original import OriginalModel
from gpattr._adapters.gpytorch.parts import WHITENED, ModelParts
from gpattr._adapters.gpytorch.prior import moments
from gpattr._adapters.gpytorch.tensors import member_array, of_member, to_array
from gpattr._adapters.libraries import class_name, is_before
from gpattr._adapters.probing import running
from gpattr._posterior import (
    AffineMap,
    Component,
    Encoding,
    KernelBasis,
    Mixture,
    Noise,
    conditioning,
)
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


def rebuild(parts: ModelParts, encoding: Encoding) -> tuple[list[Mixture], str | None]:
    """One mixture for each of the model's outputs, and any warning about its caches."""
    _require_memory(parts)
    categories = [i for i, feature in enumerate(encoding.features) if feature.levels]
    original = OriginalModel(parts, check.near_points(parts.rows[0], encoding), categories)
    encoded = encode(original.points, encoding)
    with running(f"{parts.name}'s own prediction"), settings.fast_pred_var(False):
        own = parts.posterior_of(parts.model, torch.from_numpy(original.points))
        exact = moments(own)
    are_samples = not parts.tasks and _batch_holds_samples(parts, own)
    inputs = parts.inputs(parts.rows)
    parts.prior.require_plain_forward(check.wide_points(inputs[0]))

    builder = _Builder(parts, encoding, isinstance(own, MultitaskMultivariateNormal))
    components = builder.components(len(exact[0]))
    check.require_same_posterior(
        parts, components, encoded, exact, check.likely_cause(parts, inputs)
    )
    # Free the float64 copy's N-by-N matrices before other copies make theirs.
    parts.gp.prediction_strategy = None
    components = original.check(components, encoded, exact)
    outputs = [Mixture.of(*components)] if are_samples else [Mixture.of(c) for c in components]
    return outputs, original.cache_warning


def _require_memory(parts: ModelParts) -> None:
    """GPyTorch's own prediction holds six or so N-by-N matrices at once, and ours is one more."""
    n_stacked, n_rows = parts.rows.shape[:2]
    what = f"Checking and explaining an exact GP on {n_rows:,} rows"
    if parts.tasks:
        # Each task keeps a factor, and GPyTorch's N counts every target.
        size = 7 * parts.gp.train_targets.numel() ** 2 + len(parts.tasks.labels) * n_rows**2
        require_memory(size, what, "Use fewer rows, or a model for each task.")
    elif not parts.is_sparse:
        size = 7 * max(n_stacked, parts.prior.kernel.batch_shape.numel()) * n_rows**2
        require_memory(size, what, "Use an InducingPointKernel or a variational GP.")


def _batch_holds_samples(parts: ModelParts, own: Any) -> bool:
    """Whether the batch is of hyperparameter samples for one output, rather than of outputs."""
    parts.require_one_batch_axis((*own.batch_shape, *own.event_shape[1:]))
    if own.batch_shape.numel() == 1:
        return False
    if getattr(parts.model, "_is_ensemble", False):
        return True
    if parts.strategy is None:
        data = parts.rows, _targets(parts.gp, has_tasks=False)
        if all((values == values[0]).all() for values in data):
            return True
    if parts.is_botorch:
        raise UnsupportedModelError(
            f"The {parts.name} is a batch of models on different data, such as fantasies or "
            "cross-validation folds. Build and explain one of them at a time."
        )
    return False


class _Builder:
    """Our inputs are the model's own, then an indicator for each level of each category."""

    def __init__(self, parts: ModelParts, encoding: Encoding, has_tasks: bool) -> None:
        self.parts, self.encoding = parts, encoding
        self.indicators: dict[int, list[int]] = {}
        self.indicator_columns: list[int] = []
        self.n_inputs = len(parts.inputs.columns)
        for position in parts.prior.category_inputs:
            span = encoding.spans[parts.inputs.columns[position]]
            self.indicator_columns += range(span.start, span.stop)
            width = span.stop - span.start
            self.indicators[position] = list(range(self.n_inputs, self.n_inputs + width))
            self.n_inputs += width
        if parts.strategy is None and not parts.tasks:
            # BoTorch keeps outputs as a batch, and makes them tasks only in its posterior.
            has_tasks = has_tasks and parts.gp.prediction_strategy.train_shape[1:] != ()
            self.targets = _targets(parts.gp, has_tasks)
            self.noise = likelihood_noise(parts.gp, has_tasks)

    def components(self, count: int) -> list[Component]:
        if tasks := self.parts.tasks:
            X = np.delete(to_array(self.parts.gp.train_inputs[0]), tasks.task_inputs, axis=1)
            found = tasks.condition(self._with_indicators(X, 0), self.indicators)
        else:
            found = [self._latent(m).observed(noise=self._new_noise(m)) for m in range(count)]
        return [self._transformed(latent, member) for member, latent in enumerate(found)]

    def _transformed(self, latent: Component, member: int) -> Component:
        outcome = self.parts.outcome
        return dataclasses.replace(
            latent.observed(link=self.parts.link),
            inputs=self._input_map(member),
            shift=of_member(outcome.shift, member).item(),
            scale=of_member(outcome.scale, member).item() * latent.scale,
        )

    def _with_indicators(self, X: Array, member: int) -> Array:
        if not self.indicators:
            return X
        encoded = encode(of_member(self.parts.rows, member, 2), self.encoding)
        return np.hstack([X, encoded[:, self.indicator_columns]])

    def _new_noise(self, member: int) -> Noise | None:
        if self.parts.strategy is None:
            return Noise.of(of_member(self.noise, member, 1))
        noise = variational_noise(getattr(self.parts.model, "likelihood", None))
        return None if noise is None else Noise.of(of_member(noise, member))

    def _latent(self, member: int) -> Component:
        prior, strategy = self.parts.prior, self.parts.strategy
        mean = to_mean(prior.mean, member, self.n_inputs)
        kernel = to_kernel(prior.kernel, prior.columns, member, self.indicators)

        if strategy is not None:
            basis = KernelBasis(kernel, member_array(strategy.inducing_points, member, 2))
            q = strategy.variational_distribution
            S = np.zeros((basis.size, basis.size))  # A DeltaVariationalDistribution has none.
            if isinstance(q, MultivariateNormal):
                S = member_array(q.covariance_matrix, member, 2)
            m = member_array(q.mean, member, 1)
            whitened = class_name(strategy) == WHITENED
            L = jittered_cholesky(basis(basis.centres) + strategy.jitter_val * np.eye(basis.size))
            latent = conditioning.variational(basis, mean, L, m, S, whitened=whitened)
            return latent.observed(nugget=float(strategy.jitter_val) if whitened else 0.0)

        X = member_array(self.parts.gp.train_inputs[0], member, 2)
        y, noise = of_member(self.targets, member, 1), of_member(self.noise, member, 1)
        if prior.inducing is None:
            basis = KernelBasis(kernel, self._with_indicators(X, member))
            L, noise = cholesky_with_noise(basis, noise)
            return conditioning.exact(basis, mean, L, y, noise)

        Z = prior.inducing.inducing_points
        centres = np.zeros((Z.shape[-2], self.n_inputs))
        centres[:, prior.inducing_columns] = member_array(Z, member, 2)
        # K_zz is often singular to rounding, so only the model's own values get the same jitter.
        L = jittered_cholesky(member_array(prior.kernel(Z, Z).to_dense(), member, 2))
        corrected = settings.sgpr_diagonal_correction.on()
        # Older releases predict with the prior K even without the diagonal correction.
        has_prior = corrected or is_before(gpytorch, 1, 15, 2)
        basis, data = KernelBasis(kernel, centres), (X, y, noise)
        return conditioning.sparse(basis, mean, L, data, corrected=corrected, has_prior=has_prior)

    def _input_map(self, member: int) -> AffineMap | None:
        inputs, encoding = self.parts.inputs.member(member), self.encoding
        matrix = np.zeros((self.n_inputs, encoding.width))
        encoded_origin = np.zeros(encoding.width)
        for position, (column, warp, origin, slope, codes) in enumerate(inputs):
            span, feature = encoding.spans[column], encoding.features[column]
            if feature.levels is None:
                own = span.start + feature.all_warps.index(warp)
                matrix[position, own], encoded_origin[own] = slope, origin
                continue
            levels = warp(np.array(codes or feature.levels, dtype=np.float64))
            merges = position in self.indicators and len(set(levels)) < len(levels)
            if merges or not np.isfinite(levels).all():
                raise UnsupportedModelError(
                    f"The {self.parts.name}'s input transform does not give each level of the "
                    f"category {feature.name} a number of its own. Leave that column out of it."
                )
            matrix[position, span] = (levels - origin) * slope
        matrix[np.arange(len(inputs), self.n_inputs), self.indicator_columns] = 1
        if np.array_equal(matrix, np.eye(encoding.width)) and not encoded_origin.any():
            return None
        return AffineMap(matrix, encoded_origin, np.zeros(self.n_inputs))


def encode(rows: Array, encoding: Encoding) -> Array:
    """Rows of numbers as they are: unlike a `Table`, this refuses none."""
    columns: list[Array] = []
    for x, feature in zip(rows.T[..., None], encoding.features, strict=True):
        if feature.levels is None:
            columns += [warp(x) for warp in feature.all_warps]
        else:
            columns.append(1.0 * (x == feature.levels))
    return np.hstack(columns)


def _targets(gp: Any, has_tasks: bool) -> Array:
    y = to_array(gp.train_targets.mT if has_tasks else gp.train_targets)
    return y.reshape(-1, y.shape[-1])
