"""Tiny runs of each optimiser, with the library's own public predictions."""

import logging
import warnings
from collections.abc import Callable
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SOLVENTS = ["water", "ether", "toluene"]


class Case(NamedTuple):
    run: Any
    #: The library's means at the rows of a table, (P, metrics).
    predict: Callable
    parameters: list
    metrics: list


@contextmanager
def hushed():
    """The libraries warn of their own deprecations, and log each trial."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def gain(row):
    bonus = {"water": 0, "ether": 4, "toluene": -3}[row["solvent"]]
    return 70 - 2 * (np.log10(row["rate"]) + 2) ** 2 + row["steps"] / 4 + bonus


def measured(count=16):
    rng = np.random.default_rng(0)
    columns = {"rate": 10 ** rng.uniform(-4, -1, count), "steps": rng.integers(1, 41, count)}
    table = pd.DataFrame(columns | {"solvent": np.resize(SOLVENTS, count)})
    cost = table["steps"] + 90 * table["rate"] + rng.normal(0, 0.3, count)
    return table.assign(gain=table.apply(gain, axis=1), cost=cost)


def ax_client(n_trials=11, constraints=(), more=(), **options):
    from ax.api.client import Client
    from ax.api.configs import ChoiceParameterConfig as Choice
    from ax.api.configs import RangeParameterConfig as Range

    client = Client(random_seed=0)
    parameters = [
        Range("rate", (1e-4, 1e-1), "float", scaling="log"),
        Range("steps", (1, 40), "int"),
        Choice("solvent", SOLVENTS, "str", is_ordered=False),
        Choice("batch", [8, 16, 64, 128], "int", is_ordered=True),
        Choice("vessel", ["glass"], "str"),
        *more,
    ]
    client.configure_experiment(parameters, **options)
    client.configure_optimization("gain", constraints)
    client.configure_generation_strategy(initialization_budget=10, initialization_random_seed=0)
    for _ in range(n_trials):
        ((trial, row),) = client.get_next_trials(1).items()
        metrics = {"gain": gain(row), "cost": row["steps"] + np.log2(row["batch"])}
        client.complete_trial(trial, metrics if constraints else {"gain": metrics["gain"]})
    return client


def of_ax(constraints=()):
    client, metrics = ax_client(constraints=constraints), ["cost", "gain"][not constraints :]

    def predict(table):
        found = client.predict(table.to_dict("records"))
        return np.array([[own[name][0] for name in metrics] for own in found])

    return Case(client, predict, ["rate", "steps", "solvent", "batch", "vessel"], metrics)


def baybe_campaign(metrics=("gain",), solvent=None, table=None, constraints=None, **options):
    from baybe import Campaign, parameters
    from baybe.objectives import ParetoObjective
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    space = [
        parameters.NumericalContinuousParameter("rate", (1e-4, 1e-1)),
        parameters.NumericalDiscreteParameter("steps", tuple(range(1, 41))),
        solvent or parameters.CategoricalParameter("solvent", SOLVENTS),
    ]
    targets = [NumericalTarget(name, minimize=name == "cost") for name in metrics]
    objective = ParetoObjective(targets) if targets[1:] else targets[0].to_objective()
    campaign = Campaign(SearchSpace.from_product(space, constraints), objective, **options)
    if len(table := measured() if table is None else table):
        campaign.add_measurements(table)
    return campaign


def of_baybe(metrics=("gain",), is_described=False, as_surrogate=False):
    from baybe.parameters import CustomDiscreteParameter

    traits = pd.DataFrame({"polarity": [1, 0.1, 0.2], "boils": [100, 35, 111.0]}, SOLVENTS)
    solvent = (
        CustomDiscreteParameter("solvent", traits, decorrelate=False) if is_described else None
    )
    campaign = baybe_campaign(metrics, solvent)
    return Case(
        campaign.get_surrogate() if as_surrogate else campaign,
        lambda table: campaign.posterior_stats(table, ["mean"]).to_numpy(),
        [parameter.name for parameter in campaign.parameters],
        list(metrics),
    )


def bofire_domain(metrics=("gain",), constraints=(), solvents=SOLVENTS):
    from bofire.data_models.domain.api import Domain
    from bofire.data_models.features import api as features

    inputs = [
        features.ContinuousInput(key="rate", bounds=(1e-4, 1e-1)),
        features.ContinuousInput(key="steps", bounds=(1, 40)),
        features.CategoricalInput(key="solvent", categories=solvents),
    ]
    outputs = [features.ContinuousOutput(key=name) for name in metrics]
    return Domain.from_lists(inputs, outputs, list(constraints))


def of_bofire(run, inputs, metrics):
    def predict(table):
        return run.predict(table)[[f"{name}_pred" for name in metrics]].to_numpy()

    return Case(run, predict, inputs.get_keys(), list(metrics))


def of_bofire_surrogate(kind="SingleTaskGPSurrogate", **options):
    from bofire.data_models.surrogates import api as specifications
    from bofire.surrogates.api import map as built

    domain = bofire_domain()
    make = getattr(specifications, kind)
    surrogate = built(make(inputs=domain.inputs, outputs=domain.outputs, **options))
    surrogate.fit(measured())
    return of_bofire(surrogate, domain.inputs, ["gain"])


def of_bofire_strategy(metrics=("cost", "gain"), **options):
    from bofire.data_models.strategies.api import MoboStrategy, SoboStrategy
    from bofire.strategies.api import map as built

    domain = bofire_domain(metrics, **options)
    strategy = built((MoboStrategy if metrics[1:] else SoboStrategy)(domain=domain, seed=0))
    strategy.tell(measured())
    return of_bofire(strategy, domain.inputs, metrics)


def of_bayes_opt(is_mixed=True):
    from bayes_opt import BayesianOptimization

    bounds = {"rate": (1e-4, 1e-1), "steps": (1, 40, int), "solvent": tuple(SOLVENTS)}
    bounds = bounds if is_mixed else {"rate": (1e-4, 1e-1), "steps": (1, 40)}
    optimizer = BayesianOptimization(None, bounds, random_state=0, verbose=0)
    for row in measured().to_dict("records"):
        optimizer.register({name: row[name] for name in bounds}, row["gain"])

    def predict(table):
        # This is `predict` as users call it, which fits again, but from the same random state.
        state = optimizer._random_state.get_state()
        found = optimizer.predict(table.to_dict("records"))
        optimizer._random_state.set_state(state)
        return found[:, None]

    return Case(optimizer, predict, list(bounds), ["target"])


def optuna_study(n_trials=40, is_conditional=False, **options):
    import optuna

    def objective(trial):
        row = {
            "rate": trial.suggest_float("rate", 1e-4, 1e-1, log=True),
            "steps": trial.suggest_int("steps", 1, 40),
            "solvent": trial.suggest_categorical("solvent", SOLVENTS),
        }
        trial.suggest_categorical("seal", [None, True, "wax"])
        trial.suggest_float("fixed", 2, 2)
        if is_conditional and row["solvent"] == "water":
            trial.suggest_float("ph", 1, 14)
        if trial.number == 3:
            raise optuna.TrialPruned
        return (gain(row), row["steps"]) if options else gain(row)

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=0), **(options or {"direction": "maximize"})
    )
    study.optimize(objective, n_trials)
    return study


CASES = {
    "ax": of_ax,
    "ax with a constrained metric": lambda: of_ax(["cost <= 20"]),
    "baybe": of_baybe,
    "baybe with descriptors and two targets": lambda: of_baybe(("gain", "cost"), is_described=True),
    "baybe's surrogate": lambda: of_baybe(as_surrogate=True),
    "bofire's surrogate": of_bofire_surrogate,
    "bofire's surrogate of a logarithm": lambda: of_bofire_surrogate(output_scaler="LOG"),
    "bofire's strategy, with a level not yet tried": lambda: of_bofire_strategy(
        solvents=[*SOLVENTS, "hexane"]
    ),
    "bayes_opt": of_bayes_opt,
}


@cache
def case(name):
    with hushed():
        return CASES[name]()
