"""Correlated outputs, whose prior covariance is B[s, t] · k(x, x') for the tasks s and t.

Either each row holds one task, which an index names, or every row holds them all. Each task
becomes one output, √B[t, t] times a GP with the kernel k, on the same centres.
"""

import dataclasses
import operator
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from gpytorch.kernels import IndexKernel, Kernel
from scipy.linalg import cho_solve, eigh

from gpattr._adapters.gpytorch import kernels
from gpattr._adapters.gpytorch.jitter import cholesky_with_noise
from gpattr._adapters.gpytorch.noise import likelihood_noise
from gpattr._adapters.gpytorch.prior import Prior, find_kernel, find_mean, moments
from gpattr._adapters.gpytorch.tensors import to_array
from gpattr._adapters.gpytorch.transforms import ColumnMap, Outcome
from gpattr._adapters.libraries import class_name, class_names
from gpattr._adapters.probing import running
from gpattr._posterior import Component, Factor, KernelBasis, LinearMean, Noise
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


def _factors(module: Any, columns: Indices) -> Iterator[tuple[Any, Indices]]:
    """The kernels whose product is `module`. A ScaleKernel's own factor comes as a number."""
    if not has_index_kernel(module) or class_name(module) in _INDEX_KERNELS:
        yield module, columns
    elif class_name(module) == "gpytorch.ScaleKernel":
        yield module.outputscale.item(), columns
        yield from _factors(module.base_kernel, columns)
    elif class_name(module) == "gpytorch.ProductKernel":
        for part in module.kernels:
            yield from _factors(part, kernels.active_columns(part, columns))
    elif class_name(module) == "gpytorch.MultitaskKernel":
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
        self._gp, self._name = gp, type(gp).__name__
        self._where = f"{self._name}.forward()"
        self.inducing = None
        self.mean = find_mean(gp)
        x, *index = gp.train_inputs
        if x.ndim > 2 or any(kernel.batch_shape for kernel in used):
            raise UnsupportedModelError(
                f"The {self._name} is a batch of multi-task models, such as fantasies or "
                "hyperparameter samples. Explain one model with one set of hyperparameters, such "
                "as a MultiTaskGP from fit_gpytorch_mll."
            )
        if KRONECKER_GP in class_names(gp):
            _require_all_columns(gp)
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
        #: The covariance between the T tasks, (T, T).
        self._B = np.prod(scales) * to_array(tasks[0][0]._eval_covar_matrix())
        #: The input that holds the task, in a list that is empty if none does.
        self.task_inputs: list[int] = [] if index else tasks[0][1].tolist()
        #: Whether every row holds all the tasks.
        self.is_kronecker = not index and not self.task_inputs
        self._task_columns = inputs.columns[self.task_inputs].tolist()

        kept = np.delete(everything, self.task_inputs)
        leaves = [leaf for pair in data for leaf in kernels.elementary_kernels(*pair)]
        if not all(np.isin(columns, kept).all() for _, columns in leaves):
            raise UnsupportedModelError(
                f"The {self._name}'s kernel of the data also reads the task's column. Leave that "
                "column out of the active_dims of each of its parts."
            )
        self._data_kernels = data
        #: Where each of the model's inputs lies once the task is left out.
        self._our_positions = np.searchsorted(kept, everything)
        self.category_inputs = self._our_positions[kernels.category_inputs(leaves)].tolist()
        #: The user's name for each task that is an output.
        self.labels = list(getattr(gp, "_output_tasks", range(len(self._B))))
        #: The training rows and their map, without the task.
        self.rows = np.delete(rows, self._task_columns, axis=-1)
        self.inputs = inputs.without(self.task_inputs)
        self._task_values = [self._value_of(label) for label in self.labels]
        #: Each output's row of B.
        self._tasks = self._indices(torch.tensor(self._task_values, dtype=torch.float64))

    def with_task(self, x: Any, label: float) -> Any:
        """Rows (P, D) in the user's units, with the task's column put back."""
        return _inserted(x, self._task_columns, label)

    def posterior_of(self, copy: Any, x: Any, outcome: Outcome) -> Any:
        if KRONECKER_GP in class_names(copy):
            # Its posterior() keeps only variances, which assume that the tasks' noise is equal.
            exact = moments(copy(copy.transform_inputs(x)))[1] * outcome.scale[:, None, None] ** 2
            return _Prediction(copy.posterior(x).mean.mT, torch.from_numpy(exact))
        if self.is_kronecker:
            return copy(x)
        if "botorch.Model" in class_names(copy):
            each = [copy.posterior(self.with_task(x, t)).distribution for t in self.labels]
        else:
            each = [copy(*self._arguments(copy, x, task)) for task in self.labels]
        means, covariances = zip(*((own.mean, own.covariance_matrix) for own in each), strict=True)
        return _Prediction(torch.stack(means), torch.stack(covariances))

    def require_plain_forward(self, points: Array) -> None:
        x, gram = torch.from_numpy(points), np.ones(1)
        with running(self._where):
            for module, columns in self._data_kernels:
                own_x = x[:, self._our_positions[columns]]
                gram = gram * to_array(module.forward(own_x, own_x).to_dense())
            # Where every row holds all the tasks, one call gives them all.
            values = self._task_values[:1] if self.is_kronecker else self._task_values
            own = [moments(self._gp.forward(*self._arguments(self._gp, x, v))) for v in values]
        means, covariances = map(np.concatenate, zip(*own, strict=True))
        for task, mean, covariance in zip(self._tasks, means, covariances, strict=True):
            expected = self._mean(task, points.shape[1])(points), self._B[task, task] * gram
            # GPyTorch may multiply two kernels through their Cholesky factors, with jitter.
            self._require_same((mean, covariance), expected, 1e-5)

    def condition(self, X: Array, indicators: Mapping[int, list[int]]) -> list[Component]:
        """Each output before the transforms. X holds the training inputs, then the indicators."""
        parts = (
            kernels.to_kernel(m, self._our_positions[c], 0, indicators)
            for m, c in self._data_kernels
        )
        basis, B = KernelBasis(reduce(operator.mul, parts), X), self._B
        means = np.column_stack([self._mean(task, X.shape[1])(X) for task in range(len(B))])
        solve = self._kronecker if self.is_kronecker else self._indexed
        components = []
        for task, (weights, factor, noise) in zip(self._tasks, solve(basis, means), strict=True):
            scale, mean = float(np.sqrt(B[task, task])), self._mean(task, X.shape[1])
            slope = None if mean.slope is None else mean.slope / scale
            mean = LinearMean(mean.intercept / scale, slope)
            component = Component(basis, weights, factor, has_prior=True, mean=mean, scale=scale)
            # A task without rows has no noise to tell.
            components.append(
                component.observed(noise=Noise.of(noise / scale**2) if noise.size else None)
            )
        return components

    def _indexed(self, basis: KernelBasis, means: Array) -> Iterator[Conditioned]:
        """LLᵀ = K ∘ B[tₙ, tₘ] + noise, and task t scales row n's kernel by B[t, tₙ]/√B[t, t]."""
        gp, B = self._gp, self._B
        x, *index = gp.train_inputs
        tasks = self._indices((index[0] if index else x[:, self.task_inputs]).ravel())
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

        and task t weights column j of V by cⱼ = (BV)[t, j]/√B[t, t]. So R has only N rows.
        """
        B, likelihood = self._B, self._gp.likelihood
        if class_name(likelihood) != "gpytorch.MultitaskGaussianLikelihood":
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
        if class_name(module) == "gpytorch.MultitaskMean":
            module = module.base_means[task]
        kernels.require_known_mean(module)
        if self.task_inputs and len(getattr(module, "weights", ())) == len(self._our_positions):
            # A mean of all the inputs reads the task's index as a number.
            mean = kernels.to_mean(module, 0, n_inputs + 1)
            assert mean.slope is not None
            intercept = mean.intercept + task * mean.slope[self.task_inputs[0]]
            return LinearMean(intercept, np.delete(mean.slope, self.task_inputs))
        return kernels.to_mean(module, 0, n_inputs)

    def _value_of(self, label: float) -> float:
        """What the input transforms make of a task's label."""
        if not (self.task_inputs and "botorch.Model" in class_names(self._gp)):
            return label
        row = self.with_task(torch.from_numpy(self.rows[0, :1]), label)
        return self._gp.transform_inputs(row)[0, self.task_inputs[0]].item()

    def _indices(self, values: Any) -> Indices:
        """The rows of B for these tasks. Like the libraries, this truncates a fraction."""
        with running(f"Reading the {self._name}'s tasks"):
            mapped = getattr(self._gp, "_map_tasks", torch.clone)(values.long())
            return np.arange(len(self._B))[mapped.long().numpy()]

    def _arguments(self, gp: Any, x: Any, value: float) -> tuple[Any, ...]:
        """What `forward()` takes for one task."""
        index = (torch.full((len(x), 1), value, dtype=i.dtype) for i in gp.train_inputs[1:])
        return _inserted(x, self.task_inputs, value), *index


def _inserted(x: Any, positions: list[int], value: float) -> Any:
    for j in positions:
        x = torch.cat([x[:, :j], torch.full_like(x[:, :1], value), x[:, j:]], dim=1)
    return x
