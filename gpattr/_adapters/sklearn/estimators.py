"""The final estimators, as components on their own inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM

from gpattr._adapters.libraries import is_before
from gpattr._adapters.sklearn import kernels
from gpattr._adapters.sklearn.link import read_link
from gpattr._adapters.sklearn.parts import (
    WEIGHTS,
    dense,
    require_fitted,
    sklearn_class,
    unsupported,
)
from gpattr._adapters.sklearn.subclasses import require_parents_predictions
from gpattr._adapters.sklearn.tracing import AffineForm
from gpattr._posterior import (
    Component,
    Factor,
    KernelBasis,
    LinearBasis,
    LinearMean,
    Mixture,
    Noise,
    Posterior,
)
from gpattr._posterior.background import TRAINING_TABLE
from gpattr._posterior.observation import IDENTITY, MARGIN
from gpattr._support.memory import require_memory
from gpattr._support.types import Array


class OwnPrediction(NamedTuple):
    """What an estimator itself says about q rows, without observation noise."""

    mean: Array  # (q, outputs)
    #: (q, q, outputs), or (q, outputs) if it gives variances only, or None.
    covariance: Array | None = None
    #: The observation noise that was subtracted, whose rounding error is left behind.
    noise: float = 0.0


@dataclass(frozen=True)
class Estimator:
    """A final estimator as gpattr rebuilds it, and the way to it from the user's columns."""

    outputs: list[Mixture]
    #: Runs the user's estimator on its own inputs.
    predict: Callable[[Any], OwnPrediction]
    #: The mean of its training inputs, if it keeps that.
    input_mean: Array | None = None
    #: The method of the whole model that returns the function explained, if one does.
    method: str | None = "predict"
    #: The class or target of each output, if it names them.
    names: tuple[str, ...] = ()
    #: What its centres stand for; or, for one of gpattr's models, that model, which knows its rows.
    rows: str | Posterior = TRAINING_TABLE
    #: Whether results have an axis for outputs even if there is only one.
    keeps_output_axis: bool = False
    #: Its inputs, and the user's own transformers that compute them.
    inputs: list[AffineForm] = field(default_factory=list)
    steps: tuple[Any, ...] = ()

    @property
    def first(self) -> Component:
        """Its components all have the same inputs and link, so this one stands for them."""
        return self.outputs[0].components[0]

    @property
    def n_constant_inputs(self) -> int:
        """The basis of a feature map may read further inputs that are always 1."""
        return self.first.basis.n_inputs - len(self.inputs)

    def with_each(self, change: Callable[[Component], Component]) -> "Estimator":
        outputs = [replace(m, components=tuple(map(change, m.components))) for m in self.outputs]
        return replace(self, outputs=outputs)

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X


def read(estimator: Any) -> Estimator:
    reader = _READERS.get(sklearn_class(estimator))
    if sklearn_class(estimator) is OneVsOneClassifier:
        remedy = "Use OneVsRestClassifier, or SVC(decision_function_shape='ovo')."
        raise unsupported(estimator, "its decision_function counts votes, which jump", remedy)
    if reader is None:
        raise unsupported(
            estimator,
            "it is not among the kernel models and Bayesian linear models that gpattr can read",
            f"Fit one of gpattr's, or scikit-learn's {', '.join(k.__name__ for k in _READERS)}.",
        )
    rebuilt = reader(estimator)
    if sklearn_class(estimator) in WEIGHTS:
        require_parents_predictions(estimator, rebuilt.first.basis)
    return rebuilt


def _by_output(values: Any, n_axes: int = 1) -> Array:
    """`values` with a last axis for outputs, which scikit-learn drops when there is one."""
    return np.reshape(values, (*np.shape(values)[:n_axes], -1))


def _exact_gp(gp: Any, row_scales: Array | None = None) -> Component:
    """A component without weights, for the covariance k - |L⁻¹ diag(row_scales) k|²."""
    n = len(gp.L_)
    require_memory(3 * n * n, f"A Gaussian process on {n:,} rows", "Fit it on fewer rows.")
    kernel = kernels.from_object(gp.kernel_, np.shape(gp.X_train_)[-1])
    basis = KernelBasis(kernel, dense(gp.X_train_))
    if not kernels.is_covariance(kernel, basis.centres):
        why = f"the kernel {gp.kernel_} is not positive definite on these inputs"
        return Component(basis, np.zeros(n), why_no_factor=why)
    factor = Factor.of_exact_gp(dense(gp.L_))
    if row_scales is not None:
        factor.matrix[...] *= row_scales
    nugget = _nugget(gp.kernel_, basis.centres[:: n // 32 + 1])
    return Component(basis, np.zeros(n), factor, has_prior=True).observed(nugget=nugget)


def _nugget(kernel: Any, Z: Array) -> float | None:
    """What WhiteKernel adds to the estimator's own variance, or None if that varies by row."""
    white, rounding = _white_noise(kernel, Z), 4e-15 * np.abs(kernel.diag(Z)).max()
    if np.ptp(white) > 1e-6 * white.max() + rounding:
        return None
    return float(np.median(white)) if white.max() > rounding else 0.0


def _white_noise(kernel: Any, Z: Any) -> Array:
    """What WhiteKernel adds to each row's variance."""
    Z = dense(Z)
    return kernel.diag(Z) - np.diag(kernel(Z, Z))


def _regressor(gp: Any) -> Estimator:
    # Unfitted, it predicts zeros without complaint.
    require_fitted(gp, "X_train_")
    base, weights = _exact_gp(gp), _by_output(gp.alpha_)
    kernel, centres = base.basis.kernel, base.basis.centres
    assert kernel is not None
    prior = kernel._diagonal(centres)
    fitted = np.einsum("ij,ij->i", gp.L_, gp.L_)
    noise = np.maximum(gp.kernel_.diag(centres) - prior, 0) + np.ravel(gp.alpha)
    # scikit-optimize zeroes the WhiteKernel after fitting, which leaves it only in the factor.
    is_kept = fitted <= (prior + noise) * (1 + 1e3 * np.finfo(fitted.dtype).eps)
    noise = np.where(is_kept, noise, fitted - prior)
    base = base.observed(noise=Noise.of(noise))
    if base.factor is not None and np.all(noise > 0):
        base = base.observed(row_noise=noise)
    scales, shifts = (
        np.broadcast_to(dense(values), weights.shape[1])
        for values in (gp._y_train_std, gp._y_train_mean)
    )

    def predict(Z: Any) -> OwnPrediction:
        mean, covariance = GaussianProcessRegressor.predict(gp, Z, return_cov=True)
        noise = np.diag(_white_noise(gp.kernel_, Z))[..., None] * scales**2
        return OwnPrediction(_by_output(mean), _by_output(covariance, 2) - noise, noise.max())

    outputs = [
        Mixture.of(replace(base, weights=dense(column), scale=float(scale), shift=float(shift)))
        for column, scale, shift in zip(weights.T, scales, shifts, strict=True)
    ]
    return Estimator(outputs, predict, centres.mean(axis=0))


def _classifier(gp: Any) -> Estimator:
    require_fitted(gp, "base_estimator_")
    several = gp.n_classes_ > 2
    if several and gp.multi_class != "one_vs_rest":
        why = "one_vs_one has a latent function for each pair of classes"
        raise unsupported(gp, why, "Refit with multi_class='one_vs_rest'.")
    binaries = gp.base_estimator_.estimators_ if several else [gp.base_estimator_]
    components = [
        replace(_exact_gp(binary, binary.W_sr_), weights=dense(binary.y_train_ - binary.pi_))
        for binary in binaries
    ]

    def predict(Z: Any) -> OwnPrediction:
        Z = dense(Z)
        mean, variance = np.stack([b.latent_mean_and_variance(Z) for b in binaries], axis=-1)
        noise = np.stack([_white_noise(binary.kernel_, Z) for binary in binaries], axis=-1)
        return OwnPrediction(mean, variance - noise, noise.max())

    rows = dense(binaries[0].X_train_)
    link = read_link(gp, binaries, rows[:: len(rows) // 8 + 1])
    outputs = [Mixture.of(component.observed(link=link)) for component in components]
    return Estimator(outputs, predict, rows.mean(axis=0), method=None, names=_classes(gp))


def _classes(classifier: Any) -> tuple[str, ...]:
    """The class of each output. With two classes, the one output is positive for the second."""
    classes = tuple(map(str, classifier.classes_))
    return classes[1:] if len(classes) == 2 else classes


def _bayesian_linear(model: Any) -> Estimator:
    require_fitted(model, "sigma_")
    coef, origin = dense(model.coef_), dense(model.X_offset_)
    # ARDRegression's sigma_ covers only the features that it has not pruned.
    kept = np.broadcast_to(model.lambda_ < getattr(model, "threshold_lambda", np.inf), len(coef))
    # Correlations first: inputs in very different units would lose the small variances.
    sigma = dense(model.sigma_)
    spread = np.sqrt(np.diag(sigma))
    eigenvalues, vectors = np.linalg.eigh(sigma / np.outer(spread, spread))
    R = np.zeros((max(len(sigma), 1), len(coef) + 1))
    R[: len(sigma), np.flatnonzero(kept)] = (vectors * np.sqrt(eigenvalues.clip(0))).T * spread
    weights = np.append(coef, model.intercept_ + origin @ coef)
    noise = 1 / model.alpha_

    def predict(Z: Any) -> OwnPrediction:
        parent: Any = sklearn_class(model)
        # Older releases measure the std from 0, though `sigma_` is that of centred inputs.
        rows = dense(Z) - origin if is_before(sklearn, 1, 9) else Z
        variance = parent.predict(model, rows, return_std=True)[1] ** 2 - noise
        return OwnPrediction(_by_output(model.predict(Z)), _by_output(variance), noise)

    component = Component(LinearBasis(origin), weights, Factor(R, np.ones(len(R))))
    output = Mixture.of(component.observed(noise=Noise.of(noise)))
    return Estimator([output], predict, origin if model.fit_intercept else None)


def _means_only(
    model: Any, gamma: Any, centres: Array, weights: Array, intercept: float
) -> Component:
    settings = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    n_inputs = centres.shape[1]
    kernel = kernels.from_metric(model, model.kernel, settings, n_inputs)
    why = (
        f"{type(model).__name__} has no posterior, so its attributions have means only. "
        "For error bars, fit a Gaussian process"
    )
    if model.kernel == "linear" or not len(centres):
        slope = weights @ centres
        basis = LinearBasis(np.zeros(n_inputs))
        return Component(basis, np.append(slope, intercept), why_no_factor=why)
    mean = LinearMean(intercept)
    return Component(KernelBasis(kernel, centres), weights, mean=mean, why_no_factor=why)


def _kernel_ridge(model: Any) -> Estimator:
    require_fitted(model, "dual_coef_")
    centres = dense(model.X_fit_)
    outputs = [
        Mixture.of(_means_only(model, model.gamma, centres, dense(weights), 0.0))
        for weights in _by_output(model.dual_coef_).T
    ]
    return Estimator(
        outputs, lambda Z: OwnPrediction(_by_output(model.predict(Z))), centres.mean(axis=0)
    )


def _support_vectors(model: Any) -> Estimator:
    require_fitted(model, "dual_coef_")
    centres, coefficients = dense(model.support_vectors_), dense(model.dual_coef_)
    names = _classes(model) if hasattr(model, "classes_") else ()
    margins = [(centres, coefficients[0])]
    if len(coefficients) > 1:
        names, margins = _pairs_of_classes(model, centres, coefficients)
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    link = IDENTITY if method == "predict" else MARGIN
    outputs = [
        Mixture.of(_means_only(model, model._gamma, *margin, float(intercept)).observed(link=link))
        for margin, intercept in zip(margins, model.intercept_, strict=True)
    ]

    def predict(Z: Any) -> OwnPrediction:
        return OwnPrediction(_by_output(getattr(model, method)(Z)))

    # Support vectors are the rows that are hardest to fit, so theirs is not the training mean.
    return Estimator(outputs, predict, None, method, names, rows="support vectors")


def _pairs_of_classes(
    model: Any, centres: Array, coefficients: Array
) -> tuple[tuple[str, ...], list[tuple[Array, Array]]]:
    """The name of each pair's margin, and its centres and weights. It is positive for the first."""
    classes = model.classes_
    if model.decision_function_shape != "ovo":
        raise unsupported(
            model,
            f"with {len(classes)} classes its decision_function counts votes, which jump",
            "Set decision_function_shape='ovo' for a margin between each pair of classes, which "
            "needs no refit. Or fit it in a OneVsRestClassifier for one margin for each class.",
        )
    owners = np.repeat(np.arange(len(classes)), model.n_support_)
    pairs, margins = list(combinations(range(len(classes)), 2)), []
    for i, j in pairs:
        used = (owners == i) | (owners == j)
        weights = np.where(owners == i, coefficients[j - 1], coefficients[i])
        margins.append((centres[used], weights[used]))
    return tuple(f"{classes[i]} vs {classes[j]}" for i, j in pairs), margins


_READERS: dict[type, Callable[[Any], Estimator]] = {
    GaussianProcessRegressor: _regressor,
    GaussianProcessClassifier: _classifier,
    BayesianRidge: _bayesian_linear,
    ARDRegression: _bayesian_linear,
    KernelRidge: _kernel_ridge,
    SVR: _support_vectors,
    NuSVR: _support_vectors,
    SVC: _support_vectors,
    NuSVC: _support_vectors,
    OneClassSVM: _support_vectors,
}
