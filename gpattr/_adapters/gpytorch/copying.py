"""Private copies of a model, and the settings under which they are evaluated.

Predicting changes a model: it switches modes, fills caches and rewrites `train_inputs`. The
usual way to empty the caches, `train()`, deletes a fully Bayesian fit. So only copies are run.
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import torch
from gpytorch import settings
from gpytorch.models.exact_prediction_strategies import DefaultPredictionStrategy
from gpytorch.variational import UnwhitenedVariationalStrategy, VariationalStrategy
from linear_operator import LinearOperator

from gpattr._adapters.probing import quietly

#: These go stale when a hyperparameter is set in eval mode, and may come from iterative solves.
_CACHES = ("prediction_strategy", "_memoize_cache", "_cached_kernel_mat", "_cached_kernel_inv_root")

#: What caches hold besides tensors. Each fills caches of its own when it is used.
_CACHED_TYPES = (DefaultPredictionStrategy, LinearOperator, torch.distributions.Distribution)


@contextmanager
def exact_settings() -> Iterator[None]:
    """Cholesky solves and full covariances, whatever the caller has set."""
    with (
        quietly(),
        torch.no_grad(),
        settings.fast_computations(False, False, False),
        settings.skip_posterior_variances(False),
        settings.prior_mode(False),
        settings.lazily_evaluate_kernels(True),
        settings.linalg_dtypes(torch.float64),
        settings.debug(False),
    ):
        yield


def copy_model(model: Any, dtype: Any = None, *, caches: bool = False) -> Any:
    """A copy on the CPU, in `dtype` or else in the model's own precision.

    `deepcopy` will not do: it fails on tensors that are part of a graph, it drops the prediction
    strategy, and its copy of an InducingPointKernel shares the original's likelihood.
    """
    copies: dict[int, Any] = {}

    def copy(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if isinstance(value, torch.nn.Module) or (caches and isinstance(value, _CACHED_TYPES)):
            return copy_object(value)
        if isinstance(value, torch.Tensor):
            wanted = dtype if dtype and value.is_floating_point() else value.dtype
            tensor = value.detach().to("cpu", wanted, copy=True)
            if isinstance(value, torch.nn.Parameter):
                tensor = torch.nn.Parameter(tensor, requires_grad=False)
            return copies.setdefault(id(value), tensor)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, copy(value.__self__))
        if type(value) in (dict, OrderedDict):
            return type(value)((key, copy(item)) for key, item in value.items())
        if type(value) in (list, tuple, set):
            return type(value)(copy(item) for item in value)
        return value

    def copy_object(original: Any) -> Any:
        new = copies[id(original)] = object.__new__(type(original))
        for name, value in vars(original).items():
            if caches or name not in _CACHES:
                vars(new)[name] = copy(value)
            elif name == "prediction_strategy":
                vars(new)[name] = None
        if isinstance(original, (VariationalStrategy, UnwhitenedVariationalStrategy)):
            # The default jitter follows the dtype, and it is part of the fitted model.
            new.jitter_val = original.jitter_val
        return new

    try:
        return copy(model)
    finally:
        # The two functions refer to each other, and that would keep every matrix alive.
        copies.clear()
