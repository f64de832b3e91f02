"""The noise that a model's likelihood adds."""

import dataclasses
from typing import Any

import numpy as np
import torch
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator.operators import DiagLinearOperator

from gpattr._adapters.gpytorch.jitter import cholesky_with_noise
from gpattr._adapters.gpytorch.tensors import member_array, to_array
from gpattr._adapters.libraries import class_name
from gpattr._adapters.probing import running
from gpattr._posterior import Component, Factor
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array


def likelihood_noise(gp: Any, has_tasks: bool) -> Array:
    """What the likelihood adds to the diagonal. The model must have predicted."""
    if has_tasks and getattr(gp.likelihood, "rank", None):
        raise UnsupportedModelError(
            f"The {type(gp.likelihood).__name__} of rank {gp.likelihood.rank} correlates the "
            "noise of outputs that are otherwise independent. Use rank=0, or a MultitaskKernel."
        )
    zero = torch.zeros_like(gp.train_targets, dtype=torch.float64)

    def plus_noise(variance: Any) -> Any:
        if has_tasks:
            prior = MultitaskMultivariateNormal(zero, DiagLinearOperator(variance.flatten(-2)))
        else:
            prior = MultivariateNormal(torch.zeros_like(variance), DiagLinearOperator(variance))
        noisy = gp.likelihood(prior, list(gp.train_inputs))
        total = noisy.lazy_covariance_matrix.diagonal(dim1=-2, dim2=-1)
        return total.unflatten(-1, zero.shape[-2:]) if has_tasks else total

    with running(f"The likelihood {type(gp.likelihood).__name__}"):
        # BoTorch's outlier noise is a multiple of the prior variance.
        variance = zero + gp.prediction_strategy.train_prior_dist.variance
        noise, total = to_array(plus_noise(zero)), to_array(plus_noise(variance))
    noise = _noise_in(noise, to_array(variance), total, zero.dtype)
    return np.swapaxes(noise, -1, -2) if has_tasks else noise


def variational_noise(likelihood: Any) -> Array | None:
    """Each output's variance, or None unless the likelihood adds independent Gaussian noise."""
    if class_name(likelihood) == "gpytorch.GaussianLikelihood":
        return to_array(likelihood.noise).ravel()
    if class_name(likelihood) != "gpytorch.MultitaskGaussianLikelihood" or likelihood.rank:
        return None
    shared = to_array(likelihood.noise) if likelihood.has_global_noise else 0
    return np.ravel(shared + (to_array(likelihood.task_noises) if likelihood.has_task_noise else 0))


def with_noise_of_root(component: Component, root: Any, member: int) -> Component:
    """The same mean, with the covariance for which root rootᵀ = K + diag(noise).

    Noise that is given with new observations, to a likelihood that learns its own, is kept only
    in this cached root. GPyTorch then uses it for the covariance and ignores it for the mean.
    """
    basis, given = component.basis, component.observation.row_noise
    assert basis.kernel is not None and given is not None
    if root.shape[-2:] != (basis.size, basis.size):
        return component  # A Lanczos root has lost part of the diagonal.
    total = (member_array(root, member, 2) ** 2).sum(axis=1)
    variance = basis.kernel._diagonal(basis.centres)
    noise = _noise_in(given, variance, total, root.dtype)
    if np.array_equal(noise, given):
        return component
    L, noise = cholesky_with_noise(basis, noise)
    return dataclasses.replace(component.observed(row_noise=noise), factor=Factor.of_exact_gp(L))


def _noise_in(expected: Array, variance: Array, total: Array, dtype: Any) -> Array:
    """total - variance. The subtraction loses digits, so keep `expected` wherever that agrees."""
    agrees = np.isclose(variance + expected, total, rtol=100 * torch.finfo(dtype).eps, atol=0)
    return np.where(agrees, expected, np.maximum(total - variance, 0))
