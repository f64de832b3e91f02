"""A private copy of a model, and the settings under which it is evaluated.

Predicting changes a model: it switches modes, fills caches and rewrites `train_inputs`. The
usual way to empty the caches, `train()`, deletes a fully Bayesian fit. So only a copy is run.
"""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from gpytorch import settings
from gpytorch.variational import UnwhitenedVariationalStrategy, VariationalStrategy

#: These go stale when a hyperparameter is set in eval mode, and may come from iterative solves.
_CACHES = ("_memoize_cache", "_cached_kernel_mat", "_cached_kernel_inv_root")

#: GPyTorch's settings are process-wide: two threads would restore each other's values.
_SETTINGS_LOCK = threading.RLock()


@contextmanager
def exact_settings() -> Iterator[None]:
    """Cholesky solves and full covariances, whatever the caller has set."""
    with (
        _SETTINGS_LOCK,
        torch.no_grad(),
        settings.fast_computations(False, False, False),
        settings.fast_pred_var(False),
        settings.skip_posterior_variances(False),
        settings.prior_mode(False),
        settings.lazily_evaluate_kernels(True),
        settings.linalg_dtypes(torch.float64),
        settings.debug(False),
        warnings.catch_warnings(),
    ):
        # Advice about jitter or modes would be about the copy, which the user never sees.
        warnings.simplefilter("ignore")
        yield


def float64_copy(model: Any) -> Any:
    """A copy in float64, on the CPU, without caches.

    `deepcopy` will not do: it fails on tensors that are part of a graph, and its copy of an
    InducingPointKernel shares the original's likelihood.
    """
    return _copy(model, {})


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, torch.nn.Module):
        return _copy_module(value, copies)
    if isinstance(value, torch.Tensor):
        dtype = torch.float64 if value.is_floating_point() else value.dtype
        tensor = value.detach().to("cpu", dtype, copy=True)
        if isinstance(value, torch.nn.Parameter):
            tensor = torch.nn.Parameter(tensor, requires_grad=False)
        return copies.setdefault(id(value), tensor)
    if isinstance(value, MethodType):
        return MethodType(value.__func__, _copy(value.__self__, copies))
    if type(value) in (dict, OrderedDict):
        return type(value)((key, _copy(item, copies)) for key, item in value.items())
    if type(value) in (list, tuple, set):
        return type(value)(_copy(item, copies) for item in value)
    return value


def _copy_module(module: Any, copies: dict[int, Any]) -> Any:
    copy = copies[id(module)] = object.__new__(type(module))
    for name, value in vars(module).items():
        if name not in _CACHES:
            vars(copy)[name] = None if name == "prediction_strategy" else _copy(value, copies)
    if isinstance(module, (VariationalStrategy, UnwhitenedVariationalStrategy)):
        # The default jitter follows the dtype, and it is part of the fitted model.
        copy.jitter_val = module.jitter_val
    return copy
