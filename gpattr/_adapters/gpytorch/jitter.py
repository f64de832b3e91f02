"""Cholesky factors, with the jitter that GPyTorch adds if it must."""

import numpy as np
import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from linear_operator.utils.errors import NotPSDError
from scipy.linalg import LinAlgError

from gpattr._posterior import Basis
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.linalg import cholesky
from gpattr._support.types import Array


def jittered_cholesky(K: Array) -> Array:
    try:
        return np.ascontiguousarray(psd_safe_cholesky(torch.from_numpy(K)).numpy())
    except NotPSDError as error:
        raise UnsupportedModelError(
            "The model's Gram matrix is so ill-conditioned that it cannot be factorised, even "
            "with jitter. Standardise the inputs, or fit it with more noise."
        ) from error


def cholesky_with_noise(
    basis: Basis, noise: Array, between_tasks: Array | None = None
) -> tuple[Array, Array]:
    """The factor of K ∘ between_tasks + diag(noise), and the noise with any jitter."""

    def gram() -> Array:
        G = basis(basis.centres)
        if between_tasks is not None:
            G *= between_tasks
        G[np.diag_indices_from(G)] += noise
        return G

    try:
        return cholesky(gram()), noise
    except LinAlgError:
        L = jittered_cholesky(G := gram())
        return L, noise + np.mean((L**2).sum(axis=1) - G.diagonal())
