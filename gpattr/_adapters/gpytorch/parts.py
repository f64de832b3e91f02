"""Taking one model apart: its GP, transforms, prior and rows."""

from typing import Any

import numpy as np
import torch
from gpytorch.likelihoods import _GaussianLikelihoodBase
from gpytorch.models import ApproximateGP, ExactGP

from gpattr._adapters.gpytorch import rounding, transforms
from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.gpytorch.prior import Prior
from gpattr._adapters.gpytorch.tasks import has_index_kernel, task_prior
from gpattr._adapters.gpytorch.tensors import to_array
from gpattr._adapters.gpytorch.variational_rows import raw_rows
from gpattr._adapters.libraries import class_name, class_names
from gpattr._adapters.probing import running
from gpattr._posterior.observation import IDENTITY, LATENT_FUNCTION, Link, Logarithm, Sigmoid
from gpattr._support.errors import NotFittedError, UnsupportedModelError
from gpattr._support.types import Array

WHITENED = "gpytorch.VariationalStrategy"
_UNWHITENED = "gpytorch.UnwhitenedVariationalStrategy"
_INDEPENDENT = (
    "gpytorch.IndependentMultitaskVariationalStrategy",
    "gpytorch.MultitaskVariationalStrategy",
)


class ModelParts:
    """The parts of a float64 copy of a model, without its caches."""

    def __init__(self, original: Any) -> None:
        #: The user's own object, which may be copied but never run.
        self.original = original
        model = copy_model(original, torch.float64)
        self.model = model
        self.name = type(model).__name__
        self.is_botorch = "botorch.Model" in class_names(model)
        self.gp = gp_of(model)
        #: The variational strategy, or None for an exact or SGPR model.
        self.strategy = _strategy(self.gp)
        self._require_fitted()

        steps = transforms.input_steps(
            getattr(model, "input_transform", None) if self.is_botorch else None
        )
        with running(f"{self.name}.eval()"):
            model.eval()
        #: Training rows in the user's units, or else the inducing points: (M or 1, N, D).
        self.rows, self.inputs = self._rows_and_map(steps)
        rounding.require_same_rounding(original, self.rows[0], self.inputs, self._dtype)
        self._keep_outlier_noise()

        #: The prior if it correlates tasks, which are then the outputs and not a column of `rows`.
        self.tasks = None if self.strategy else task_prior(self.gp, self.rows, self.inputs)
        task_rows = None
        if self.tasks:
            self.rows, self.inputs = self.tasks.rows, self.tasks.inputs
            blank = torch.full((1, self.rows.shape[-1]), torch.nan, dtype=torch.float64)
            task_rows = torch.cat([self.tasks.with_task(blank, t) for t in self.tasks.labels])
        self.outcome = transforms.take_outcome(model if self.is_botorch else None, task_rows)
        self.prior = self.tasks or Prior(self.gp, self.inputs(self.rows[:, :8])[0])
        self.category_columns = self.inputs.columns[self.prior.category_inputs].tolist()
        if self.category_columns and self.is_sparse:
            raise UnsupportedModelError(
                "A CategoricalKernel is supported in exact GPs only, because inducing points "
                "need not lie on its levels. One-hot encode the categories before fitting."
            )

    @property
    def keeps_training_rows(self) -> bool:
        return getattr(self.gp, "train_inputs", None) is not None

    @property
    def is_sparse(self) -> bool:
        return self.strategy is not None or self.prior.inducing is not None

    @property
    def _dtype(self) -> Any:
        """That of the rows which the user's model takes."""
        gp = gp_of(self.original)
        return (gp.train_inputs[0] if self.keeps_training_rows else next(gp.parameters())).dtype

    @property
    def link(self) -> Link:
        likelihood = getattr(self.model, "likelihood", None)
        if class_name(likelihood) == "gpytorch.BernoulliLikelihood":
            return Sigmoid()
        is_classifier = class_name(likelihood) == "gpytorch.DirichletClassificationLikelihood"
        if is_classifier or not isinstance(likelihood, _GaussianLikelihoodBase):
            return LATENT_FUNCTION
        return Logarithm(predicts_mean=True) if self.outcome.is_log else IDENTITY

    def posterior_of(self, copy: Any, x: Any) -> Any:
        """The distribution of the noise-free function, from any copy of the model in eval mode."""
        if self.tasks:
            return self.tasks.posterior_of(copy, x, self.outcome)
        if self.is_botorch:
            return copy.posterior(x).distribution
        if self.strategy is None and self.prior.shared_batch is not None:
            # With one kernel for a batch, GPyTorch needs the points once for each member.
            batch = torch.broadcast_shapes(self.prior.shared_batch, copy.train_targets.shape[:-1])
            x = x.expand(*batch, *x.shape)
        return copy(x)

    def require_one_batch_axis(self, shape: tuple[int, ...]) -> None:
        if sum(length > 1 for length in shape) > 1:
            raise UnsupportedModelError(
                f"The {self.name} is a batch of models of shape {tuple(shape)}. Only one axis, of "
                "outputs or of hyperparameter samples, is supported. Explain one model at a time."
            )

    def _require_fitted(self) -> None:
        gp = self.gp
        if self.strategy is not None:
            if not self.strategy.variational_params_initialized:
                raise NotFittedError(f"The {self.name} has not been trained. Train it first.")
        elif gp.likelihood is None:
            raise NotFittedError(
                f"The {self.name} has no hyperparameter samples. Fit it with "
                "fit_fully_bayesian_model_nuts, and do not call train() afterwards."
            )
        elif gp.train_inputs is None or gp.train_targets is None or not gp.train_targets.numel():
            raise NotFittedError(f"The {self.name} has no training data. Call set_train_data.")
        elif len(gp.train_inputs) > 1 and not _takes_task_second(gp):
            raise UnsupportedModelError(
                f"{self.name}.forward() takes {len(gp.train_inputs)} tensors. Join them into one, "
                "and choose each kernel's columns with active_dims. Only the task of an "
                "IndexKernel may come apart, as in forward(x, task)."
            )
        else:
            self._require_finite(gp.train_targets, "train_targets")
        for name, values in self.model.named_parameters():
            if values.isnan().any():
                raise UnsupportedModelError(f"The {self.name}'s {name} is NaN. Fit it again.")

    def _require_finite(self, tensor: Any, name: str) -> None:
        if not tensor.isfinite().all():
            raise UnsupportedModelError(
                f"The {self.name}'s {name} hold NaN or infinity. Drop those rows."
            )

    def _rows_and_map(self, steps: list[Any]) -> tuple[Array, transforms.ColumnMap]:
        kept = self.keeps_training_rows
        tensor = self.gp.train_inputs[0] if kept else self.strategy.inducing_points
        self.require_one_batch_axis(tensor.shape[:-2])
        self._require_finite(tensor, "train_inputs")
        inputs = _stacked(tensor)
        if not steps:
            return inputs, transforms.column_map([], inputs.shape[-1])

        # The raw copy is stale after set_train_data in eval mode, and is not raw at all
        # under transform_on_train=False. The tolerance allows for a float32 transform.
        original = self.model._original_train_inputs
        if original is not None and original.shape[-2] == inputs.shape[1]:
            rows = _stacked(original)
            to_inputs = rounding.map_in_dtype(steps, rows.shape[-1], self._dtype)
            # If the model was in train mode, the copy's eval() has rounded the rows in float64.
            maps = to_inputs, transforms.column_map(steps, rows.shape[-1])
            if any(_are_close(mapping(rows), inputs) for mapping in maps):
                rounding.keep_rounding(self.model, to_inputs)
                # Transform the rows again in float64, so that either mode gives the same bits.
                self.gp.set_train_data(self.model.transform_inputs(original), strict=False)
                return rows, to_inputs
        for step in (s for s in steps if hasattr(s, "feature_indices") or hasattr(s, "encoders")):
            raise UnsupportedModelError(
                f"{type(step).__name__} needs the untransformed training rows, which this "
                f"{self.name} does not keep. Select or encode the columns before fitting."
            )
        to_inputs = rounding.map_in_dtype(steps, inputs.shape[-1], self._dtype)
        rounding.keep_rounding(self.model, to_inputs)
        if kept and self.strategy is not None:
            rows = raw_rows(self.gp, steps, to_inputs, inputs)
        else:
            rows = to_inputs.inverse(inputs)
        if not np.isfinite(rows).all():
            raise UnsupportedModelError(
                f"The {self.name} keeps inputs that its input transform cannot have produced. "
                "Transform the data before fitting, and explain the transformed columns."
            )
        return rows, to_inputs

    def _keep_outlier_noise(self) -> None:
        """BoTorch adds this noise only to inputs with the very bits that it was fitted on.

        Ours were transformed in float64, so ask whether the original's inputs pass that test.
        """
        noise: Any = getattr(getattr(self.gp, "likelihood", None), "noise_covar", None)
        if (
            "botorch.SparseOutlierNoise" in class_names(noise)
            and noise._cached_train_inputs is not None
        ):
            gp = gp_of(copy_model(self.original).eval())
            if torch.equal(gp.train_inputs[0], gp.likelihood.noise_covar._cached_train_inputs):
                noise._cached_train_inputs = self.gp.train_inputs[0]


def gp_of(model: Any) -> Any:
    """The GPyTorch model, which BoTorch wraps if it is variational."""
    return model.model if "botorch.ApproximateGPyTorchModel" in class_names(model) else model


def _takes_task_second(gp: Any) -> bool:
    _, task, *others = gp.train_inputs
    return has_index_kernel(gp) and not others and task.shape[-1] == 1 and not (task % 1).any()


def _are_close(mapped: Array, inputs: Array) -> bool:
    tolerance = 1e-6 * np.abs(inputs).max(axis=(0, 1))
    return mapped.shape[1:] == inputs.shape[1:] and np.allclose(mapped, inputs, 0, tolerance)


def _stacked(tensor: Any) -> Array:
    return to_array(tensor).reshape(-1, *tensor.shape[-2:])


def _strategy(gp: Any) -> Any:
    """Refuses any model that is neither exact nor plainly variational."""
    if class_name(gp) == "gpytorch._BaseExactGP":
        raise UnsupportedModelError(
            "A fantasy model of a variational GP keeps its posterior only in caches. "
            "Explain the variational model itself."
        )
    if isinstance(gp, ExactGP):
        return None
    if not isinstance(gp, ApproximateGP):
        raise UnsupportedModelError(
            f"{type(gp).__name__} is not supported. Pass an ExactGP or an ApproximateGP, a "
            "BoTorch model built on one, or a ModelListGP or IndependentModelList of them."
        )
    strategy = gp.variational_strategy
    if class_name(strategy) in _INDEPENDENT:
        strategy = strategy.base_variational_strategy
    if class_name(strategy) not in (WHITENED, _UNWHITENED):
        raise UnsupportedModelError(
            f"The variational strategy {type(strategy).__name__} is not supported. Use "
            "VariationalStrategy or UnwhitenedVariationalStrategy, alone or in an "
            "IndependentMultitaskVariationalStrategy."
        )
    return strategy
