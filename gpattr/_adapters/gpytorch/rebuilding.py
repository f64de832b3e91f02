"""From a model's parts to one checked Component for each member of its batch."""

import dataclasses
from typing import Any

import numpy as np
from gpytorch import settings
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal

from gpattr._adapters.gpytorch import probing
from gpattr._adapters.gpytorch.held import HeldModel
from gpattr._adapters.gpytorch.jitter import cholesky_with_noise, jittered_cholesky
from gpattr._adapters.gpytorch.kernels import to_kernel, to_mean
from gpattr._adapters.gpytorch.noise import learnt_noise, likelihood_noise, with_noise_of_root
from gpattr._adapters.gpytorch.parts import WHITENED, ModelParts
from gpattr._adapters.gpytorch.prior import moments
from gpattr._adapters.gpytorch.reading import kind, of_member, parameter, running, to_array
from gpattr._posterior import (
    AffineMap,
    Component,
    Encoding,
    Factor,
    KernelBasis,
    Mixture,
    Noise,
    conditioning,
)
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.linalg import invert_lower
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


def rebuild(parts: ModelParts, encoding: Encoding) -> list[Mixture]:
    """One mixture for each of the model's outputs."""
    _require_memory(parts)
    categories = [i for i, feature in enumerate(encoding.features) if feature.levels]
    held = HeldModel(parts, probing.near_points(parts.rows[0], encoding), categories)
    encoded = encode(held.points, encoding)
    with running(f"{parts.name}'s own prediction"):
        own = parts.own_posterior(held.points)
        means, covariances = moments(own)
    are_samples = not parts.tasks and _batch_holds_samples(parts, own)
    parts.prior.require_plain_forward(probing.wide_points(parts.inputs(parts.rows)[0]))

    builder = _Builder(parts, encoding, isinstance(own, MultitaskMultivariateNormal))
    components = builder.components(len(means))
    if parts.prior.inducing is not None and not components[0].has_prior:
        # Before 1.15.2, GPyTorch predicts with the prior K even without the diagonal correction.
        full = [builder.with_full_prior(c, member) for member, c in enumerate(components)]
        variances = covariances[0].diagonal()
        components = min(
            (components, full),
            key=lambda found: np.abs(found[0].covariance(encoded).diagonal() - variances).max(),
        )
    for component, mean, covariance in zip(components, means, covariances, strict=True):
        probing.require_same_posterior(parts, component, encoded, mean, covariance)

    # Free the float64 copy's N-by-N matrices before other copies make theirs.
    parts.gp.prediction_strategy = None
    components = _as_held(parts, held, components, encoded, (means, covariances))
    return [Mixture.of(*components)] if are_samples else [Mixture.of(c) for c in components]


def _as_held(
    parts: ModelParts,
    held: HeldModel,
    components: list[Component],
    encoded: Array,
    exact: tuple[Array, Array],
) -> list[Component]:
    """Check the float64 copy's `exact` moments against the model in the user's hands."""
    root = held.conditioned_root()
    # The caches of a larger model come from iterative solves, and are expected to be off.
    size = parts.gp.train_targets.numel() if parts.tasks else components[0].basis.size
    is_small = size <= settings.max_cholesky_size.value()
    cached = held.predict(caches=True) if is_small or root is not None else None
    if cached is not None:
        # A stale cache shows in the mean, and its root then says nothing about the noise.
        expected = exact
        is_ordinary = root is not None and not parts.tasks
        if is_ordinary and not held.mismatch(exact, cached, only_mean=True):
            components = [with_noise_of_root(c, root, i) for i, c in enumerate(components)]
            expected = exact[0], np.array([c.covariance(encoded) for c in components])
        if not (mismatch := held.mismatch(expected, cached)):
            return components
        # train() deletes a fully Bayesian fit.
        is_bayesian = getattr(parts.model, "_is_fully_bayesian", False)
        parts.cache_warning = (
            f"The {parts.name} predicts from caches that disagree with its parameters and data: "
            f"{mismatch}. gpattr explains the exact posterior for those parameters and data. "
            "Caches go stale when a parameter is set in eval mode, or may hold an approximate "
            f"solve. Clear them with {'set_train_data()' if is_bayesian else 'train().eval()'}."
        )
    if held.uncached is not None and (mismatch := held.mismatch(exact, held.uncached)):
        raise UnsupportedModelError(
            f"The {parts.name} does not predict as a float64 copy of it does: {mismatch}, which is "
            "more than it rounds by. Some part of it depends on the precision of its tensors. "
            "Build and fit it in float64."
        )
    return components


def _require_memory(parts: ModelParts) -> None:
    if parts.strategy is None and parts.prior.inducing is None:
        n_stacked, n_rows = parts.rows.shape[:2]
        if parts.tasks:
            # Each task keeps a factor, and GPyTorch's N counts every target.
            size = 7 * parts.gp.train_targets.numel() ** 2 + len(parts.tasks.labels) * n_rows**2
            what = f"Checking and explaining a multi-task GP on {n_rows:,} rows"
            require_memory(size, what, "Use fewer rows, or a model for each task.")
            return
        n_members = max(n_stacked, parts.prior.kernel.batch_shape.numel())
        # GPyTorch's own prediction holds six or so N-by-N matrices at once.
        require_memory(
            7 * n_members * n_rows**2,
            f"Checking and explaining an exact GP on {n_rows:,} rows",
            "Use an InducingPointKernel or a variational GP.",
        )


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
        if self.parts.tasks:
            tasks = self.parts.tasks
            X = np.delete(to_array(self.parts.gp.train_inputs[0]), tasks.positions, axis=1)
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
        noise = learnt_noise(getattr(self.parts.model, "likelihood", None))
        return None if noise is None else Noise.of(of_member(noise, member))

    def _latent(self, member: int) -> Component:
        prior, strategy = self.parts.prior, self.parts.strategy
        mean = to_mean(prior.mean, member, self.n_inputs)
        kernel = to_kernel(prior.kernel, prior.columns, member, self.indicators)

        if strategy is not None:
            basis = KernelBasis(kernel, parameter(strategy.inducing_points, member, 2))
            q = strategy.variational_distribution
            S = np.zeros((basis.size, basis.size))  # A DeltaVariationalDistribution has none.
            if isinstance(q, MultivariateNormal):
                S = parameter(q.covariance_matrix, member, 2)
            m, whitened = parameter(q.mean, member, 1), kind(strategy) == WHITENED
            L = jittered_cholesky(basis(basis.centres) + strategy.jitter_val * np.eye(basis.size))
            latent = conditioning.variational(basis, mean, L, m, S, whitened=whitened)
            return latent.observed(nugget=float(strategy.jitter_val) * whitened)

        X = parameter(self.parts.gp.train_inputs[0], member, 2)
        y, noise = of_member(self.targets, member, 1), of_member(self.noise, member, 1)
        if prior.inducing is None:
            basis = KernelBasis(kernel, self._with_indicators(X, member))
            L, noise = cholesky_with_noise(basis, noise)
            return conditioning.exact(basis, mean, L, y, noise)

        Z = prior.inducing.inducing_points
        centres = np.zeros((Z.shape[-2], self.n_inputs))
        centres[:, prior.inducing_columns] = parameter(Z, member, 2)
        L = self._inducing_root(member)
        basis, corrected = KernelBasis(kernel, centres), settings.sgpr_diagonal_correction.on()
        return conditioning.sparse(basis, mean, L, (X, y, noise), corrected=corrected)

    def _inducing_root(self, member: int) -> Array:
        """K_zz is often singular to rounding, and only the model's own values get its jitter."""
        prior = self.parts.prior
        Z = prior.inducing.inducing_points
        return jittered_cholesky(parameter(prior.kernel(Z, Z).to_dense(), member, 2))

    def with_full_prior(self, sparse: Component, member: int) -> Component:
        """An SGPR component whose prior is Q, with K - Q added to its covariance."""
        assert sparse.factor is not None
        whitening = invert_lower(self._inducing_root(member))
        signs = np.r_[sparse.factor.signs, -np.ones(len(whitening))]
        factor = Factor(np.vstack([sparse.factor.matrix, whitening]), signs)
        return dataclasses.replace(sparse, factor=factor, has_prior=True)

    def _input_map(self, member: int) -> AffineMap | None:
        columns, encoding = self.parts.inputs.columns, self.encoding
        origin, slope, warps = self.parts.inputs.member(member)
        matrix = np.zeros((self.n_inputs, encoding.width))
        encoded_origin, shift = np.zeros(encoding.width), np.zeros(self.n_inputs)
        for position, column in enumerate(columns):
            span, feature, warp = encoding.spans[column], encoding.features[column], warps[position]
            if feature.levels is None:
                own = span.start + feature.all_warps.index(warp)
                matrix[position, own], encoded_origin[own] = slope[position], origin[position]
                continue
            levels = warp(np.array(feature.levels, dtype=np.float64))
            merges = position in self.indicators and len(set(levels)) < len(levels)
            if merges or not np.isfinite(levels).all():
                raise UnsupportedModelError(
                    f"The {self.parts.name}'s input transform does not give each level of the "
                    f"category {feature.name} a number of its own. Leave that column out of it."
                )
            matrix[position, span] = (levels - origin[position]) * slope[position]
        matrix[np.arange(len(columns), self.n_inputs), self.indicator_columns] = 1
        if np.array_equal(matrix, np.eye(encoding.width)) and not encoded_origin.any():
            return None
        return AffineMap(matrix, encoded_origin, shift)


def encode(rows: Array, encoding: Encoding) -> Array:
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
