"""`bayes_opt.BayesianOptimization`."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from bayes_opt import BayesianOptimization
from bayes_opt.parameter import CategoricalParameter, FloatParameter, IntParameter

from gpattr._adapters import sklearn
from gpattr._adapters.runs.run import Parameter, Run, refusal, still_random
from gpattr._adapters.sklearn.kernels import unwrapped
from gpattr._support.types import Array


def read(optimizer: Any) -> Run:
    if not isinstance(optimizer, BayesianOptimization):
        raise refusal(optimizer, "of bayes_opt's objects, gpattr reads a BayesianOptimization.")
    space, run = optimizer.space, copy.copy(optimizer)
    if len(space) < 2:
        raise still_random(optimizer, "Register more points first.")
    # Its GP has no public name. Like `predict`, this fits it to every point, but it fits a copy.
    gp = run._gp = copy.copy(optimizer._gp)
    if not np.array_equal(getattr(gp, "X_train_", None), space.params):  # type: ignore[arg-type]
        gp.random_state = copy.deepcopy(gp.random_state)
        gp.fit(space.params, space.target)
    plain = copy.copy(gp)
    plain.kernel = plain.kernel_ = unwrapped(gp.kernel_)
    is_wrapped = plain.kernel_ is not gp.kernel_

    def inputs(rows: Array) -> Array:
        return space.kernel_transform(rows) if is_wrapped else rows

    def columns(table: pd.DataFrame) -> Array:
        return inputs(np.array([space.params_to_array(row) for row in table.to_dict("records")]))

    plain.X_train_ = inputs(gp.X_train_)
    trials = pd.DataFrame([trial["params"] for trial in optimizer.res]).rename_axis("trial")
    name = "target" if "target" not in space.keys else "the target"
    return Run(
        "the model of a BayesianOptimization",
        [_parameter(optimizer, own, is_wrapped) for own in space.params_config.values()],
        [name],
        trials.assign(**{name: space.target}),
        columns,
        lambda _: sklearn.convert(plain),
        lambda table: run.predict(table.to_dict("records"), fit_gp=False)[:, None],
    )


def _parameter(optimizer: Any, parameter: Any, is_wrapped: bool) -> Parameter:
    if type(parameter) is CategoricalParameter:
        return Parameter(parameter.name, None, tuple(parameter.categories), is_category=True)
    if type(parameter) not in (FloatParameter, IntParameter):
        raise refusal(
            optimizer, f"its parameter {parameter.name!r} is a {type(parameter).__name__}."
        )
    low, high = map(float, parameter.bounds)
    found = Parameter(parameter.name, (low, high))
    return (
        replace(found, step=1, is_rounded=is_wrapped) if type(parameter) is IntParameter else found
    )
