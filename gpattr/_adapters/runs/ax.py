"""Ax's `Client`."""

import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from ax.core.observation import ObservationFeatures
from ax.core.parameter import ChoiceParameter, ParameterType, RangeParameter

from gpattr._adapters import gpytorch
from gpattr._adapters.libraries import class_names
from gpattr._adapters.runs.randomness import seeded
from gpattr._adapters.runs.run import (
    Parameter,
    Run,
    conditional,
    no_gaussian_process,
    refusal,
    spread_over,
    still_random,
)
from gpattr._posterior import Transformed

#: The points that are tried for each that must obey the constraints.
_TRIES = 8


def read(client: Any) -> Run:
    if "ax.Client" not in class_names(client):
        raise refusal(client, "of Ax's objects, gpattr reads the Client of ax.api. Pass that.")
    remedy = "Complete more trials, and then call get_next_trials once more."
    if client._maybe_experiment is None or client._maybe_generation_strategy is None:
        raise still_random(client, remedy)
    # A client gives no public way to its search space or its model.
    experiment, strategy = copy.deepcopy((client._experiment, client._generation_strategy))
    space = experiment.search_space
    for parameter in space.parameters.values():
        if parameter.is_hierarchical:
            raise conditional(client, next(n for own in parameter.dependents.values() for n in own))
    trials = _completed(experiment)
    if (adapter := strategy.adapter) is None and len(trials):  # As after loading a saved client.
        with seeded():
            adapter = strategy.fit(experiment)
    if adapter is None or "ax.RandomAdapter" in class_names(adapter):
        raise still_random(client, remedy)
    if "ax.BoTorchGenerator" not in class_names(adapter.generator):
        raise no_gaussian_process(client, adapter.generator)

    def features(table: pd.DataFrame) -> list[Any]:
        return [ObservationFeatures(parameters=row) for row in table.to_dict("records")]

    def predict(table: pd.DataFrame) -> Any:
        with seeded():  # It draws numbers to decode a choice.
            means = adapter.predict(features(table))[0]
        return np.column_stack([means[name] for name in metrics])

    def feasible(count: int) -> pd.DataFrame:
        points = spread_over(parameters, _TRIES * count)
        rows = points.to_dict("records")
        return points[[all(c.check(row) for c in space.parameter_constraints) for row in rows]]

    parameters = list(map(_parameter, space.parameters.values()))
    metrics = [experiment.signature_to_metric[outcome].name for outcome in adapter.outcomes]

    def by_metric(transform: str, attribute: str) -> dict[str, float]:
        step = adapter.transforms.get(transform)
        values = {} if step is None else getattr(step, attribute)
        pairs = zip(metrics, adapter.outcomes, strict=True)
        return {name: float(values[outcome]) for name, outcome in pairs if outcome in values}

    bounds = by_metric("BilogY", "metric_to_bound")
    return Run(
        "the model of an Ax Client",
        parameters,
        metrics,
        trials.reindex(columns=[*space.parameters, *metrics]),
        lambda table: adapter.transform_observation_features(features(table)).cpu(),
        partial(gpytorch.convert, adapter.botorch_model),
        predict,
        shifts=by_metric("StandardizeY", "Ymean"),
        scales=by_metric("StandardizeY", "Ystd"),
        links={name: Transformed("bilog", bound) for name, bound in bounds.items()},
        feasible=feasible if space.parameter_constraints else None,
    )


def _completed(experiment: Any) -> pd.DataFrame:
    if not len(table := experiment.to_df()):
        return table
    table = table[table["trial_status"] == "COMPLETED"]
    return table.set_index("trial_index").rename_axis("trial")


def _parameter(parameter: Any) -> Parameter:
    is_log = bool(getattr(parameter, "log_scale", False))
    if isinstance(parameter, RangeParameter):
        step = 0.0 if parameter.digits is None else 10.0**-parameter.digits
        step = 1.0 if parameter.parameter_type is ParameterType.INT else step
        return Parameter(
            parameter.name, (parameter.lower, parameter.upper), is_log=is_log, step=step
        )
    if isinstance(parameter, ChoiceParameter):
        is_category = not (parameter.is_ordered and parameter.is_numeric)
        return Parameter(parameter.name, None, tuple(parameter.values), is_category, is_log)
    # A derived parameter has no value of its own, and the model does not read it.
    return Parameter(
        parameter.name, values=(parameter.value,) if hasattr(parameter, "value") else ()
    )
