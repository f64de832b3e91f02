"""BayBE's `Campaign`, or its surrogate."""

import copy
from functools import partial
from typing import Any

import pandas as pd
from baybe import Campaign
from baybe.exceptions import IncompatibilityError
from baybe.parameters import NumericalDiscreteParameter, TaskParameter
from baybe.surrogates import CompositeSurrogate, GaussianProcessSurrogate
from baybe.surrogates.base import Surrogate

from gpattr._adapters import gpytorch
from gpattr._adapters.runs.randomness import seeded
from gpattr._adapters.runs.run import Parameter, Run, no_gaussian_process, refusal, still_random
from gpattr._support.errors import NotFittedError


def read(given: Any) -> Run:
    if not isinstance(given, (Campaign, Surrogate, CompositeSurrogate)):
        raise refusal(given, "of BayBE's objects, gpattr reads a Campaign or its surrogate.")
    run = copy.deepcopy(given)
    surrogate = _surrogate_of(run) if isinstance(run, Campaign) else run
    # A surrogate gives no public way to its search space or its measurements.
    names = getattr(surrogate, "_modeled_quantity_names", ())
    members = [surrogate[name] for name in names or ()] or [surrogate]
    if names is None or members[0]._searchspace is None:
        raise NotFittedError("The surrogate is not fitted. Pass campaign.get_surrogate().")
    for member in members:
        if not isinstance(member, GaussianProcessSurrogate):
            raise no_gaussian_process(given, member)
    space, trials = members[0]._searchspace, members[0]._measurements
    for member in members[1:]:
        trials = trials.combine_first(member._measurements)
    for task in (p for p in space.parameters if isinstance(p, TaskParameter)):
        raise refusal(given, f"its TaskParameter {task.name!r} shares data between tasks.")

    def predict(table: pd.DataFrame) -> pd.DataFrame:
        return surrogate.posterior_stats(table, stats=["mean"])

    def feasible(count: int) -> pd.DataFrame:
        with seeded():
            points = space.continuous.sample_uniform(count)
        if space.discrete.parameters:
            listed = space.discrete.exp_rep.sample(count, replace=True, random_state=0)
            points = points.join(listed.reset_index(drop=True))
        return points

    metrics = [name.removesuffix("_mean") for name in predict(trials[:1])]
    # A list of candidates need not hold every combination, even without constraints.
    sizes = pd.Series([len(p.values) for p in space.discrete.parameters], dtype=float)
    is_whole = not space.constraints and len(space.discrete.exp_rep) >= sizes.prod() * len(
        sizes[:1]
    )
    return Run(
        "the model of a BayBE campaign",
        list(map(_parameter, space.parameters)),
        metrics,
        trials.reindex(columns=[*space.parameter_names, *metrics]),
        space.transform,
        partial(gpytorch.convert, surrogate.to_botorch()),
        predict,
        feasible=None if is_whole else feasible,
    )


def _surrogate_of(campaign: Any) -> Any:
    remedy = "Add measurements until its recommender is a Bayesian one."
    if campaign.measurements.empty:
        raise still_random(campaign, remedy)
    try:
        with seeded():
            return campaign.get_surrogate()
    except IncompatibilityError as error:
        raise still_random(campaign, f"{remedy} BayBE says: {error}") from error


def _parameter(parameter: Any) -> Parameter:
    if parameter.is_continuous:
        return Parameter(parameter.name, parameter.bounds.to_tuple())
    is_category = not isinstance(parameter, NumericalDiscreteParameter)
    return Parameter(parameter.name, None, tuple(parameter.values), is_category)
