"""BoFire's strategies and surrogates."""

import copy
from functools import partial
from typing import Any

import pandas as pd
from bofire.data_models.features.api import CategoricalInput, ContinuousInput, TaskInput
from bofire.data_models.strategies.api import RandomStrategy
from bofire.strategies.api import map as strategy_from

from gpattr._adapters import gpytorch
from gpattr._adapters.gpytorch.copying import copy_model
from gpattr._adapters.libraries import class_names
from gpattr._adapters.runs.randomness import seeded
from gpattr._adapters.runs.run import (
    Parameter,
    Run,
    conditional,
    no_gaussian_process,
    refusal,
    still_random,
)
from gpattr._support.errors import NotFittedError


def read(given: Any) -> Run:
    is_strategy = "bofire.Strategy" in class_names(given)
    if not (is_strategy or "bofire.Surrogate" in class_names(given)):
        raise refusal(given, "gpattr reads what bofire.strategies or bofire.surrogates.map gives.")
    if is_strategy and not getattr(given, "is_fitted", False):
        raise still_random(
            given, "Tell a predictive strategy, such as SoboStrategy, enough trials."
        )
    if not given.is_fitted:
        raise NotFittedError(f"The {type(given).__name__} is not fitted. Call fit first.")
    if is_strategy and getattr(given, "surrogates", None) is None:
        raise no_gaussian_process(given, getattr(given, "model", given))
    for member in given.surrogates.surrogates if is_strategy else [given]:
        if "gpytorch.GP" not in class_names(member.model):
            raise no_gaussian_process(given, member)
    # Predicting fills the model's caches, so the copy gets a model of its own.
    run, domain = copy.copy(given), given.domain if is_strategy else given
    run.model = copy_model(given.model)
    for feature in domain.inputs.get():
        if isinstance(feature, TaskInput):
            raise refusal(given, f"its TaskInput {feature.key!r} shares data between tasks.")
        if getattr(feature, "conditions", None):
            raise conditional(given, feature.key)

    def predict(table: pd.DataFrame) -> pd.DataFrame:
        return run.predict(table)[[f"{name}_pred" for name in metrics]]

    def feasible(count: int) -> pd.DataFrame:
        with seeded():
            return strategy_from(RandomStrategy(domain=domain, seed=0)).ask(count)

    metrics, specs = domain.outputs.get_keys(), run.input_preprocessing_specs
    if is_strategy:
        trials = domain.outputs.preprocess_experiments_any_valid_output(run.experiments)
    else:
        trials = _trials_of(run)
    return Run(
        f"the model of a BoFire {type(given).__name__}",
        list(map(_parameter, domain.inputs.get())),
        metrics,
        trials,
        lambda table: domain.inputs.transform(table, specs),
        partial(gpytorch.convert, given.model),
        predict,
        counts_noise=True,
        feasible=feasible if is_strategy and len(domain.constraints) else None,
    )


def _trials_of(surrogate: Any) -> pd.DataFrame:
    """A surrogate keeps them only in its model, as that was given them."""
    model, inputs = copy_model(surrogate.model).train(), surrogate.inputs
    rows, y = model.train_inputs[0], model.train_targets.reshape(-1, 1)
    if hasattr(model, "outcome_transform"):
        y = model.outcome_transform.untransform(y)[0]
    table = pd.DataFrame(rows.reshape(-1, len(y), rows.shape[-1])[0], columns=inputs.get_keys())
    for feature in inputs.get(CategoricalInput):
        table[feature.key] = [feature.categories[round(code)] for code in table[feature.key]]
    return table.assign(**{surrogate.outputs.get_keys()[0]: y[:, 0].numpy()})


def _parameter(feature: Any) -> Parameter:
    if isinstance(feature, ContinuousInput):
        low, high = feature.bounds
        return Parameter(feature.key, (low, high), step=feature.stepsize or 0.0)
    is_category = isinstance(feature, CategoricalInput)
    return Parameter(
        feature.key, None, tuple(feature.categories if is_category else feature.values), is_category
    )
