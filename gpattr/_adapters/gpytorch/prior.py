"""Finding the mean and the kernel that a model's `forward()` uses."""

from typing import Any

import numpy as np
import torch
from gpytorch.distributions import MultitaskMultivariateNormal
from gpytorch.kernels import AdditiveKernel, Kernel
from gpytorch.lazy import LazyEvaluatedKernelTensor
from gpytorch.means import Mean, ZeroMean
from gpytorch.models import ExactGP
from linear_operator import LinearOperator

from gpattr._adapters.gpytorch import kernels
from gpattr._adapters.gpytorch.tensors import of_member, to_array
from gpattr._adapters.libraries import class_name
from gpattr._adapters.probing import running
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.types import Array

#: The means (M, P) and the covariances (M, P, P) of M batch members or tasks at P points.
Prediction = tuple[Array, Array]


class Prior:
    """The modules of a GP prior, with any InducingPointKernel taken off the outside."""

    def __init__(self, gp: Any, inputs: Array) -> None:
        self._gp = gp
        self._where = f"{type(gp).__name__}.forward()"
        with running(self._where):
            output = gp.forward(torch.from_numpy(inputs))
            self._whole_kernel = find_kernel(gp, output)
        #: The batch axes of the mean, if one kernel serves the whole batch. Otherwise None.
        self.shared_batch = None
        if not (self._whole_kernel.batch_shape or isinstance(output, MultitaskMultivariateNormal)):
            self.shared_batch = output.loc.shape[:-1]
        self.mean = find_mean(gp)

        #: The InducingPointKernel of an SGPR model, or None.
        self.inducing: Any = None
        self.kernel = self._whole_kernel
        with running(f"The active_dims of {type(self.kernel).__name__}"):
            self.columns = kernels.active_columns(self.kernel, np.arange(inputs.shape[1]))
            self.inducing_columns = self.columns
            if class_name(self.kernel) == kernels.INDUCING and isinstance(gp, ExactGP):
                self.inducing, self.kernel = self.kernel, self.kernel.base_kernel
                self.columns = kernels.active_columns(self.kernel, self.columns)
            leaves = list(kernels.elementary_kernels(self.kernel, self.columns))
        kernels.require_known_mean(self.mean)
        self.category_inputs = kernels.category_inputs(leaves)

    def require_plain_forward(self, points: Array) -> None:
        """Refuse a `forward()` that does more than call the mean and the kernel on x."""
        x = torch.from_numpy(points)
        with running(self._where):
            own = moments(self._gp.forward(x))
        try:
            mean, covariance = to_array(self.mean(x)), to_array(self._whole_kernel(x).to_dense())
        except (RuntimeError, IndexError) as error:
            raise self._refusal() from error
        for member, found in enumerate(zip(*own, strict=True)):
            expected = of_member(mean, member, 1), of_member(covariance, member, 2)
            self._require_same(found, expected)

    def _require_same(
        self, own: tuple[Array, Array], expected: tuple[Array, Array], tolerance: float = 1e-7
    ) -> None:
        """Each is a mean and a covariance."""
        std = np.sqrt(np.abs(expected[1].diagonal()))
        if not (
            np.allclose(own[0], expected[0], rtol=1e-7, atol=1e-7 * std.min())
            and np.allclose(own[1], expected[1], rtol=0, atol=tolerance * np.outer(std, std))
        ):
            raise self._refusal()

    def _refusal(self) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"{self._where} does more than pass x to its mean and its kernel: it may scale, warp "
            "or select from x, or change their results. Transform the data before fitting, or "
            "use active_dims or a BoTorch input transform."
        )


def moments(distribution: Any) -> Prediction:
    mean, covariance = to_array(distribution.mean), to_array(distribution.covariance_matrix)
    if isinstance(distribution, MultitaskMultivariateNormal):
        n, tasks = mean.shape[-2:]
        mean = np.swapaxes(mean, -1, -2)
        if distribution._interleaved:
            covariance = np.einsum("bitjt->btij", covariance.reshape(-1, n, tasks, n, tasks))
        else:
            covariance = np.einsum("btitj->btij", covariance.reshape(-1, tasks, n, tasks, n))
    n = mean.shape[-1]
    # A batch may share its mean, or its kernel.
    batch = np.broadcast_shapes(mean.shape[:-1], covariance.shape[:-2])
    mean = np.broadcast_to(mean, (*batch, n))
    covariance = np.broadcast_to(covariance, (*batch, n, n))
    return mean.reshape(-1, n), covariance.reshape(-1, n, n)


def find_kernel(gp: Any, output: Any) -> Any:
    """Read from forward()'s `output`, since the attribute may have any name, and may be several."""
    found = _kernels_in(output.lazy_covariance_matrix)
    if found:
        return found[0] if len(found) == 1 else AdditiveKernel(*found)
    return _child(gp, "covar_module", Kernel)


def _kernels_in(operator: Any) -> list[Any]:
    if isinstance(operator, LazyEvaluatedKernelTensor):
        return [operator.kernel]
    parts = operator._args if isinstance(operator, LinearOperator) else ()
    return [kernel for part in parts for kernel in _kernels_in(part)]


def find_mean(gp: Any) -> Any:
    has_mean = hasattr(gp, "mean_module") or any(isinstance(m, Mean) for m in gp.children())
    return _child(gp, "mean_module", Mean) if has_mean else ZeroMean()


def _child(gp: Any, usual_name: str, base: type) -> Any:
    """The attribute of the usual name, or else the only child of this type."""
    if hasattr(gp, usual_name):
        return getattr(gp, usual_name)
    children = [child for child in gp.children() if isinstance(child, base)]
    if len(children) != 1:
        raise UnsupportedModelError(
            f"{type(gp).__name__}.forward() does not use one {base.__name__.lower()} module "
            f"as it is. Keep the whole {base.__name__.lower()} in self.{usual_name}."
        )
    return children[0]
