"""A linear model after RBFSampler or Nystroem, as weights on sinusoids or kernel functions."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.kernel_approximation import RBFSampler

from gpattr._adapters.sklearn import kernels
from gpattr._adapters.sklearn.parts import dense, require_fitted, sklearn_class, unsupported
from gpattr._posterior import (
    AffineMap,
    Basis,
    Component,
    Factor,
    FourierBasis,
    KernelBasis,
    LinearMean,
)
from gpattr._support.types import Array
from gpattr.kernels import Kernel, Linear
from gpattr.kernels._protocol import Leaf


class FeatureMap(NamedTuple):
    """A step whose output is T φ(x). Any inputs that the basis has beyond x's are 1."""

    basis: Basis
    T: Any
    #: Weights for which one·φ(x) = 1. They carry the constant that centres the features.
    one: Array


def read_feature_map(step: Any) -> FeatureMap:
    require_fitted(step)
    return _sinusoids(step) if sklearn_class(step) is RBFSampler else _kernel_functions(step)


def _sinusoids(step: Any) -> FeatureMap:
    # cos(θ + β) = -sin β sin θ + cos β cos θ. A last, zero frequency gives cos θ = 1.
    frequencies = np.pad(dense(step.random_weights_.T), [(0, 1), (0, 0)])
    phases = dense(step.random_offset_)
    shape = len(phases), len(frequencies)
    waves = -np.sin(phases), np.cos(phases)
    halves = sparse.hstack([sparse.diags_array(wave, shape=shape) for wave in waves], format="csr")
    basis = FourierBasis(frequencies, np.zeros(step.n_features_in_))
    one = np.append(np.zeros(basis.size - 1), 1.0)
    return FeatureMap(basis, np.sqrt(2 / len(phases)) * halves, one)


def _kernel_functions(step: Any) -> FeatureMap:
    width = step.n_features_in_
    given = {name: getattr(step, name) for name in ("gamma", "degree", "coef0")}
    settings = (step.kernel_params or {}) | {k: v for k, v in given.items() if v is not None}

    def on_real_inputs(leaf: Kernel) -> Kernel:
        return replace(leaf, features=range(width)) if isinstance(leaf, Leaf) else leaf

    # With a linear kernel on an extra input that is always 1, a copy of the first centre that
    # has 1 there gives that centre's function plus 1.
    kernel = kernels.from_metric(step, step.kernel, settings, width)._map(on_real_inputs)
    centres = np.pad(dense(step.components_), [(0, 0), (0, 1)])
    centres = np.vstack([centres, np.append(centres[0, :-1], 1.0)])
    one = np.r_[-1.0, np.zeros(len(centres) - 2), 1.0]
    basis = KernelBasis(kernel + Linear(features=[width]), centres)
    return FeatureMap(basis, np.pad(dense(step.normalization_), [(0, 0), (0, 1)]), one)


def on_features(
    step: Any, features: FeatureMap, between: AffineMap | None, linear: Component
) -> Component:
    """`linear`, whose inputs are `between(T φ(x))`, as a component on φ."""
    if not linear.basis.is_linear:
        why = "the estimator after it is not linear"
        raise unsupported(step, why, "Follow it with BayesianRidge or ARDRegression.")
    basis, T, one = features
    # The linear model's basis is then (T φ + level, 1).
    level = -linear.basis.origin
    if between is not None:
        T, level = between.matrix @ T, level + between(np.zeros(T.shape[0]))
    level = np.append(level, 1.0)
    factor = linear.factor
    if factor is not None:
        R = factor.matrix
        factor = Factor(R[:, :-1] @ T + np.outer(R @ level, one), factor.signs)
    mean = LinearMean(float(linear.weights @ level))
    return replace(linear, basis=basis, weights=linear.weights[:-1] @ T, mean=mean, factor=factor)
