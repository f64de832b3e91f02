"""Correlated outputs, whose prior covariance is B[s, t] · k(x, x') for the tasks s and t.

Either each row holds one task, which an index names, or every row holds them all. Each task
becomes one output, √B[t, t] times a GP with the kernel k, on the same centres.
"""

import dataclasses
import operator
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from gpytorch.kernels import IndexKernel, Kernel
from scipy.linalg import cho_solve, eigh

from gpattr._adapters.gpytorch import kernels
from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.gpytorch.jitter import cholesky_with_noise
from gpattr._adapters.gpytorch.noise import likelihood_noise
from gpattr._adapters.gpytorch.prior import Prior, find_kernel, find_mean, moments
from gpattr._adapters.gpytorch.reading import inherits, kind, running, to_array
from gpattr._adapters.gpytorch.transforms import ColumnMap, Outcome
from gpattr._posterior import Component, Factor, KernelBasis, LinearMean, Noise, Observation
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array, Indices

_INDEX_KERNELS = ("gpytorch.IndexKernel", "botorch.PositiveIndexKernel")
KRONECKER_GP = "botorch.KroneckerMultiTaskGP"

#: For a task: the weights (N,) and the factor of f = F/√B[t, t], and F's noise in its rows.
Conditioned = tuple[Array, Factor, Array]


class _Prediction(NamedTuple):
    """What `moments` reads, with the tasks as a batch."""

    mean: Any
    covariance_matrix: Any


def has_index_kernel(module: Any) -> bool:
    return any(isinstance(part, IndexKernel) for part in module.modules())


def task_prior(gp: Any, rows: Array, inputs: ColumnMap) -> "TaskPrior | None":
    """The prior of an exact GP in eval mode, if it correlates tasks."""
    if not has_index_kernel(gp):
        return None
    x, *index = gp.train_inputs
    if index:
        used = [child for child in gp.children() if isinstance(child, Kernel)]
    else:
        with running(f"{type(gp).__name__}.forward()"):
            used = [find_kernel(gp, gp.forward(x[..., :8, :]))]
    return TaskPrior(gp, used, rows, inputs) if any(map(has_index_kernel, used)) else None


def _require_all_columns(gp: Any) -> None:
    chosen = gp.covar_module.data_covar_module.active_dims
    if chosen is not None and chosen.tolist() != list(range(gp.train_inputs[0].shape[-1])):
        raise UnsupportedModelError(
            f"{type(gp).__name__} ignores the active_dims of its data_covar_module in the fit, and "
            "uses them in posterior(), so its predictions are not those of the fitted model. "
            "Select the columns of X yourself, leave out active_dims, and refit."
        )


def _require_one_transform(gp: Any) -> None:
    """Older releases of BoTorch transform the training rows in eval(), and again in posterior()."""
    copy, x = copy_model(gp), gp.train_inputs[0]
    copy.transform_inputs = torch.zeros_like
    gram = copy.train_full_covar.linear_ops[0].to_dense()
    if torch.allclose(gram, gp.covar_module.data_covar_module(x).to_dense()):
        return  # It has not used the transform.
    with suppress(IndexError):  # FilterFeatures may not take its own output.
        again = gp.transform_inputs(x)
        if again.shape == x.shape and torch.allclose(again, x, 1e-7, 1e-7):
            return
    raise UnsupportedModelError(
        f"In this version of BoTorch, {type(gp).__name__}.posterior() applies the input transform "
        "to the training rows once more than the fit did, so its predictions are not those of the "
        "fitted model. Upgrade BoTorch to 0.17 or later, or transform X yourself and build the "
        "model without input_transform."
    )


def _factors(module: Any, columns: Indices) -> Iterator[tuple[Any, Indices]]:
    """The kernels whose product is `module`. A ScaleKernel's own factor comes as a number."""
    if not has_index_kernel(module) or kind(module) in _INDEX_KERNELS:
        yield module, columns
    elif kind(module) == "gpytorch.ScaleKernel":
        yield module.outputscale.item(), columns
        yield from _factors(module.base_kernel, columns)
    elif kind(module) == "gpytorch.ProductKernel":
        for part in module.kernels:
            yield from _factors(part, kernels.active_columns(part, columns))
    elif kind(module) == "gpytorch.MultitaskKernel":
        # Like a ScaleKernel, it leaves its child's active_dims unused.
        yield module.task_covar_module, columns[:0]
        yield from _factors(module.data_covar_module, columns)
    else:
        raise UnsupportedModelError(
            f"Tasks that are correlated through the kernel {type(module).__name__} are not "
            "supported. Use one MultitaskKernel, or one IndexKernel times a kernel of the data."
        )


class TaskPrior(Prior):
    """Its inputs and columns are the model's own, without any that holds the task."""

    def __init__(self, gp: Any, used: list[Any], rows: Array, inputs: ColumnMap) -> None:
        self._gp, self._name, self._where = gp, type(gp).__name__, f"{type(gp).__name__}.forward()"
        self.inducing, self.mean = None, find_mean(gp)
        x, *index = gp.train_inputs
        if x.ndim > 2 or any(kernel.batch_shape for kernel in used):
            raise UnsupportedModelError(
                f"The {self._name} is a batch of multi-task models, such as fantasies or "
                "hyperparameter samples. Explain one model with one set of hyperparameters, such "
                "as a MultiTaskGP from fit_gpytorch_mll."
            )
        if inherits(gp, KRONECKER_GP):
            _require_all_columns(gp)
            _require_one_transform(gp)
        with running(f"The active_dims of the {self._name}'s kernels"):
            everything = np.arange(x.shape[-1])
            found = [f for k in used for f in _factors(k, kernels.active_columns(k, everything))]
        scales = [factor for factor, _ in found if isinstance(factor, float)]
        tasks = [pair for pair in found if isinstance(pair[0], IndexKernel)]
        data = [pair for pair in found if not isinstance(pair[0], (float, IndexKernel))]
        if len(tasks) != 1 or not data or (not index and len(tasks[0][1]) > 1):
            raise UnsupportedModelError(
                f"The {self._name}'s kernel must be one IndexKernel times a kernel of the data. "
                "Give the IndexKernel the task's column as its active_dims."
            )
        #: B, (T, T).
        self.covariance = np.prod(scales) * to_array(tasks[0][0]._eval_covar_matrix())
        #: The input that holds the task, in a list that is empty if none does.
        self.positions: list[int] = [] if index else tasks[0][1].tolist()
        #: Whether every row holds all the tasks.
        self.is_kronecker = not index and not self.positions
        self._task_columns = inputs.columns[self.positions].tolist()

        kept = np.delete(everything, self.positions)
        leaves = [leaf for pair in data for leaf in kernels.leaves(*pair)]
        if not all(np.isin(columns, kept).all() for _, columns in leaves):
            raise UnsupportedModelError(
                f"The {self._name}'s kernel of the data also reads the task's column. Leave that "
                "column out of the active_dims of each of its parts."
            )
        self._data = data
        #: Our position for each of the model's inputs.
        self._ours = np.searchsorted(kept, everything)
        self.category_inputs = self._ours[kernels.category_inputs(leaves)].tolist()
        #: The user's name for each task that is an output.
        self.labels = list(getattr(gp, "_output_tasks", range(len(self.covariance))))
        #: The training rows and their map, without the task.
        self.rows = np.delete(rows, self._task_columns, axis=-1)
        self.inputs = inputs.without(self.positions)
        self._values = [self._value_of(label) for label in self.labels]
        #: Each output's row of B.
        self._tasks = self._indices(torch.tensor(self._values, dtype=torch.float64))

    def with_task(self, x: Any, label: float) -> Any:
        """Rows (P, D) in the user's units, with the task's column put back."""
        return _inserted(x, self._task_columns, label)

    def posterior_of(self, copy: Any, x: Any, outcome: Outcome) -> Any:
        if inherits(copy, KRONECKER_GP):
            # Its posterior() keeps only variances, which assume that the tasks' noise is equal.
            exact = moments(copy(copy.transform_inputs(x)))[1] * outcome.scale[:, None, None] ** 2
            return _Prediction(copy.posterior(x).mean.mT, torch.from_numpy(exact))
        if self.is_kronecker:
            return copy(x)
        if inherits(copy, "botorch.Model"):
            each = [copy.posterior(self.with_task(x, t)).distribution for t in self.labels]
        else:
            each = [copy(*self._arguments(copy, x, task)) for task in self.labels]
        means, covariances = zip(*((own.mean, own.covariance_matrix) for own in each), strict=True)
        return _Prediction(torch.stack(means), torch.stack(covariances))

    def require_plain_forward(self, points: Array) -> None:
        x, gram = torch.from_numpy(points), np.ones(1)
        with running(self._where):
            for module, columns in self._data:
                own_x = x[:, self._ours[columns]]
                gram = gram * to_array(module.forward(own_x, own_x).to_dense())
            calls = [self._arguments(self._gp, x, value) for value in self._values]
            own = [moments(self._gp.forward(*c)) for c in calls[: 1 if self.is_kronecker else None]]
        means, covariances = (np.concatenate([found[i] for found in own]) for i in range(2))
        for task, mean, covariance in zip(self._tasks, means, covariances, strict=True):
            expected = self._mean(task, points.shape[1])(points), self.covariance[task, task] * gram
            # GPyTorch may multiply two kernels through their Cholesky factors, with jitter.
            self._require_same((mean, covariance), expected, 1e-5)

    def condition(self, X: Array, indicators: Mapping[int, list[int]]) -> list[Component]:
        """Each output before the transforms. X holds the training inputs, then the indicators."""
        parts = (kernels.to_kernel(m, self._ours[c], 0, indicators) for m, c in self._data)
        basis, B = KernelBasis(reduce(operator.mul, parts), X), self.covariance
        means = np.column_stack([self._mean(task, X.shape[1])(X) for task in range(len(B))])
        solve = self._kronecker if self.is_kronecker else self._indexed
        components = []
        for task, (weights, factor, noise) in zip(self._tasks, solve(basis, means), strict=True):
            scale, mean = float(np.sqrt(B[task, task])), self._mean(task, X.shape[1])
            slope = None if mean.slope is None else mean.slope / scale
            component = Component(basis, weights, factor, has_prior=True, scale=scale)
            components.append(
                dataclasses.replace(
                    component,
                    mean=LinearMean(mean.intercept / scale, slope),
                    observation=Observation(Noise.of(noise / scale**2) if noise.size else None),
                )
            )
        return components

    def _indexed(self, basis: KernelBasis, means: Array) -> Iterator[Conditioned]:
        """With LLᵀ = K ∘ B[tₙ, tₘ] + noise, a task sees row n through B[t, tₙ]/√B[t, t]."""
        gp, B = self._gp, self.covariance
        x, *index = gp.train_inputs
        tasks = self._indices((index[0] if index else x[:, self.positions]).ravel())
        noise = likelihood_noise(gp, has_tasks=False).ravel()
        L, noise = cholesky_with_noise(basis, noise, B[np.ix_(tasks, tasks)])
        residual = to_array(gp.train_targets) - means[np.arange(len(tasks)), tasks]
        alpha, whole = cho_solve((L, True), residual), Factor.of_exact_gp(L)
        for task in self._tasks:
            share = B[task, tasks] / np.sqrt(B[task, task])
            factor = dataclasses.replace(whole, matrix=whole.matrix * share)
            yield alpha * share, factor, noise[tasks == task]

    def _kronecker(self, basis: KernelBasis, means: Array) -> Iterator[Conditioned]:
        """K = Q diag(λ) Qᵀ, and V makes both B and the noise S diagonal, as d and s. Then

        (K ⊗ B + I ⊗ S)⁻¹ = (Q ⊗ V) diag(1/(λₙ dⱼ + sⱼ)) (Q ⊗ V)ᵀ,

        and a task sees column j of V through cⱼ = (BV)[t, j]/√B[t, t]. So R has only N rows.
        """
        B, likelihood = self.covariance, self._gp.likelihood
        if kind(likelihood) != "gpytorch.MultitaskGaussianLikelihood":
            raise UnsupportedModelError(
                f"The {self._name} has a MultitaskKernel with a {type(likelihood).__name__}. Use "
                "GPyTorch's own MultitaskGaussianLikelihood."
            )
        one_row = torch.Size([1, len(B)])
        S = to_array(
            likelihood._shaped_noise_covar(one_row, likelihood.has_global_noise).to_dense()
        )
        # Either matrix alone may be singular.
        V, (values, Q) = eigh(B, B + S)[1], eigh(basis(basis.centres))
        d, s = (np.maximum(np.einsum("tj,tu,uj->j", V, M, V), 0) for M in (B, S))
        precision = 1 / (np.outer(np.maximum(values, 0), d) + s)
        solved = Q @ (precision * (Q.T @ (to_array(self._gp.train_targets) - means) @ V))
        for task in self._tasks:
            c = B[task] @ V / np.sqrt(B[task, task])
            R = np.sqrt(precision @ c**2)[:, None] * Q.T
            yield solved @ c, Factor(R, np.full(len(R), -1.0)), S[task, [task]]

    def _mean(self, task: int, n_inputs: int) -> LinearMean:
        module = self.mean
        if kind(module) == "gpytorch.MultitaskMean":
            module = module.base_means[task]
        kernels.require_known_mean(module)
        if self.positions and len(getattr(module, "weights", ())) == len(self._ours):
            # A mean of all the inputs reads the task's index as a number.
            mean = kernels.to_mean(module, 0, n_inputs + 1)
            assert mean.slope is not None
            intercept = mean.intercept + task * mean.slope[self.positions[0]]
            return LinearMean(intercept, np.delete(mean.slope, self.positions))
        return kernels.to_mean(module, 0, n_inputs)

    def _value_of(self, label: float) -> float:
        """What the input transforms make of a task's label."""
        if not (self.positions and inherits(self._gp, "botorch.Model")):
            return label
        row = self.with_task(torch.from_numpy(self.rows[0, :1]), label)
        return self._gp.transform_inputs(row)[0, self.positions[0]].item()

    def _indices(self, values: Any) -> Indices:
        """Rows of B. Like the libraries, this truncates."""
        with running(f"Reading the {self._name}'s tasks"):
            mapped = getattr(self._gp, "_map_tasks", torch.clone)(values.long())
            return np.arange(len(self.covariance))[mapped.long().numpy()]

    def _arguments(self, gp: Any, x: Any, value: float) -> tuple[Any, ...]:
        """What `forward()` takes for one task."""
        index = (torch.full((len(x), 1), value, dtype=i.dtype) for i in gp.train_inputs[1:])
        return _inserted(x, self.positions, value), *index


def _inserted(x: Any, positions: list[int], value: float) -> Any:
    for j in positions:
        x = torch.cat([x[:, :j], torch.full_like(x[:, :1], value), x[:, j:]], dim=1)
    return x
