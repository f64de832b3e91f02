"""A model as plain data, for `page/model.mjs` to run."""

import base64
from typing import Any

import numpy as np

from gpattr._explain.forecast import class_scores
from gpattr._posterior import (
    Bounds,
    Component,
    Feature,
    KernelBasis,
    LinearBasis,
    LinearMean,
    Logarithm,
    MixingMap,
    Posterior,
    Sigmoid,
    Transformed,
)
from gpattr._report.listing import Centres, distinct_bases
from gpattr._rules import Value
from gpattr._storage.kernels import write_kernel
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Combination, Leaf, Power

#: The leaves that `page/kernels.mjs` has.
_KERNELS = (
    *("squared_exponential", "matern", "rational_quadratic", "sine_of_distance"),
    *("linear", "polynomial", "sigmoid"),
)
#: The steps of a warp that `page/encoding.mjs` lacks.
_UNKNOWN_STEPS = ("quantile", "normal_quantile", "soft_round")
#: The page factors an exact GP itself. This many multiplications take it a few seconds.
_MOST_FACTORING = 3e9
#: Other models bring their factors, and this many numbers take 12 MB.
_MOST_NUMBERS = 1.1e6


class NotLive(Exception):
    """Its text follows "The page cannot run this model, because"."""


def export(posterior: Posterior) -> dict[str, Any]:
    has_variance = not Value(posterior.encoding).why_no_variance(*posterior.components)
    _require_runnable(posterior, has_variance)
    #: The draws of one fit share their centres, which are written once.
    arrays: dict[str, int] = {}

    def stored(values: Array) -> int:
        text = base64.b64encode(np.ascontiguousarray(values, "<f8").tobytes()).decode()
        return arrays.setdefault(text, len(arrays))

    def component_record(component: Component) -> dict[str, Any]:
        basis, mean, inputs = component.basis, component.mean, component.inputs
        assert isinstance(mean, LinearMean) and not isinstance(inputs, MixingMap)
        noise, K = component.observation.noise, basis.n_inputs
        record: dict[str, Any] = {
            "terms": [_kernel_record(term, K) for term in basis.terms],
            "centres": stored(basis.centres.T),
            "origin": basis.origin.tolist() if isinstance(basis, LinearBasis) else None,
            "weights": stored(component.weights),
            "intercept": float(mean(np.zeros((1, K)))[0]),
            "slope": mean.slope_at(np.zeros((1, K)))[0].tolist(),
            "inputs": inputs
            and {n: getattr(inputs, n).tolist() for n in ("matrix", "origin", "shift")},
            "scale": float(component.scale),
            "shift": float(component.shift),
            "nugget": component.observation.nugget or 0,
            "noise": noise and vars(noise),
            "hasPrior": component.has_prior,
            "isStationary": basis.kernel is not None and basis.kernel._stationary,
        }
        if has_variance and component.observation.row_noise is not None:
            record["rowNoise"] = stored(component.observation.row_noise)
        elif has_variance and (factor := component.factor):
            matrix = factor.matrix
            packed = matrix[np.tril_indices(len(matrix))] if factor.triangular else matrix
            record |= {"factor": stored(packed), "signs": stored(factor.signs)}
            record["isTriangular"] = factor.triangular
        return record

    outputs = [
        {
            "shares": mixture.shares.tolist(),
            "components": list(map(component_record, mixture.components)),
            "link": _link_record(posterior, k),
        }
        for k, mixture in enumerate(posterior.outputs)
    ]
    is_joint = isinstance(posterior.link, Sigmoid) and posterior.link.is_normalised
    return {
        "features": [_feature_record(f) for f in posterior.encoding.features if not f.ignored],
        "outputs": outputs,
        "hasVariance": has_variance,
        "classScores": class_scores(len(outputs)).tolist() if is_joint else None,
        "arrays": list(arrays),
    }


def _require_runnable(posterior: Posterior, has_variance: bool) -> None:
    components, factoring, n_numbers = posterior.components, 0.0, 0.0
    for component in components:
        if not isinstance(component.basis, (KernelBasis, LinearBasis)):
            raise NotLive("it is built on random features")
        if not isinstance(component.mean, LinearMean):
            raise NotLive("its trend is custom Python code")
        if isinstance(component.inputs, MixingMap):
            raise NotLive(f"{component.inputs.cause} mixes its inputs")
        n_numbers += component.basis.size * (2 + component.basis.n_inputs / len(components))
        if has_variance and component.observation.row_noise is not None:
            factoring += component.basis.size**3 / 3
        elif has_variance and (factor := component.factor):
            n_numbers += factor.matrix.size / (2 if factor.triangular else 1)
    if factoring > _MOST_FACTORING or n_numbers > _MOST_NUMBERS:
        raise NotLive("it is too large for a browser")
    if any(Centres.of(posterior, part) is None for part in distinct_bases(tuple(components))):
        raise NotLive("it would need rows that cannot be listed in the table's own units")


def _feature_record(feature: Feature) -> dict[str, Any]:
    warps = [] if feature.levels else [warp.steps for warp in feature.all_warps]
    if any(kind in _UNKNOWN_STEPS for steps in warps for kind, _ in steps):
        raise NotLive("it maps an input to its quantiles, or rounds it softly")
    return {"width": feature.width, "warps": warps}


def _kernel_record(kernel: Kernel, n_inputs: int) -> dict[str, Any]:
    try:
        record = write_kernel(kernel)
    except UnsupportedModelError:
        raise NotLive("its kernel is custom Python code") from None
    if isinstance(kernel, Combination):
        record["parts"] = [_kernel_record(part, n_inputs) for part in kernel.parts]
    elif isinstance(kernel, Power):
        record["base"] = _kernel_record(kernel.base, n_inputs)
    elif isinstance(kernel, Leaf):
        if record["kind"] not in _KERNELS:
            raise NotLive(f"it has no code for a {type(kernel).__name__} kernel")
        if record.get("nu", 0.5) not in (0.5, 1.5, 2.5):
            raise NotLive(f"its Matérn kernel has a smoothness of {record['nu']:g}")
        del record["lengthscale"], record["features"]
        record["columns"] = kernel._active_dims(n_inputs).tolist()
        record["precisions"] = (kernel._scale(n_inputs) ** 2).tolist()
    return record


def _link_record(posterior: Posterior, output: int) -> dict[str, Any]:
    link = posterior.link_of(output)
    if isinstance(link, Sigmoid):
        return {"kind": "sigmoid", "weights": link.weights, "rates": link.rates}
    if isinstance(link, Bounds):  # JSON has no infinity.
        return {"kind": "bounds", "low": max(link.low, -1e300), "high": min(link.high, 1e300)}
    if isinstance(link, Transformed):
        return {"kind": link.kind, "centre": link.centre, "base": np.e, "floor": 0, "isMean": True}
    if not isinstance(link, Logarithm):
        return {"kind": "identity"}
    member, *others = posterior.members_of(output)
    if others:
        raise NotLive("it averages several models of a logarithm")
    return {"kind": "log", "base": link.base, "floor": link.floor, "isMean": member.predicts_mean}
