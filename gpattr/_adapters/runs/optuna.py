"""Optuna's `Study`. It has no public model, so gpattr fits its default to the completed trials."""

from typing import Any

import numpy as np
import pandas as pd
from optuna import Study
from optuna.distributions import CategoricalDistribution
from optuna.trial import TrialState

from gpattr._adapters import to_posterior
from gpattr._adapters.runs.run import Parameter, Run, conditional, refusal
from gpattr._models import GaussianProcess, SparseGP
from gpattr._posterior import Posterior
from gpattr._support.types import Array

#: Fewer trials than this say next to nothing. More than the second take the sparse model.
_FEWEST_TRIALS, _MOST_FOR_EXACT = 5, 2000


def read(study: Any) -> Run:
    if not isinstance(study, Study):
        raise refusal(study, "of Optuna's objects, gpattr reads a Study.")
    done = [
        t for t in study.get_trials(states=[TrialState.COMPLETE]) if np.isfinite(t.values).all()
    ]
    if len(done) < _FEWEST_TRIALS:
        why = f"it has {len(done)} completed trials, and a fit needs {_FEWEST_TRIALS}. Run more."
        raise refusal(study, why)
    names = list(dict.fromkeys(name for trial in done for name in trial.params))
    for name in (name for name in names if any(name not in trial.params for trial in done)):
        raise conditional(study, name)
    parameters = [_parameter(name, done) for name in names]
    varying = [parameter for parameter in parameters if not parameter.is_fixed]
    # These are the names in `trials_dataframe`.
    unnamed = [f"values_{k}" for k in range(len(study.directions))]
    metrics = study.metric_names or (unnamed if unnamed[1:] else ["value"])
    index = pd.Index([trial.number for trial in done], name="trial")
    X = pd.DataFrame([trial.params for trial in done], index, dtype=object)
    X = X.astype({parameter.name: float for parameter in parameters if parameter.bounds})
    y = pd.DataFrame([trial.values for trial in done], index, metrics)

    def columns(table: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({own.name: _column(own, table[own.name]) for own in varying})

    def surrogate(_: Array) -> Posterior:
        model = GaussianProcess() if len(done) <= _MOST_FOR_EXACT else SparseGP()
        levels = {parameter.name: "category" for parameter in varying if parameter.is_category}
        return to_posterior(model.fit(columns(X).astype(levels), y))

    origin = f"gpattr's default fit to the {len(done):,} completed trials of an Optuna study"
    return Run(origin, parameters, metrics, X.join(y), columns, surrogate, None)


def _column(parameter: Parameter, cells: Any) -> Any:
    if parameter.is_category:
        return [parameter.values.index(None if pd.isna(cell) else cell) for cell in cells]
    return np.log(cells.to_numpy(float)) if parameter.is_log else cells.to_numpy(float)


def _parameter(name: str, trials: list[Any]) -> Parameter:
    """A range may change between trials, and then spans them all."""
    first, *_ = each = [trial.distributions[name] for trial in trials]
    if isinstance(first, CategoricalDistribution):
        # The fit knows nothing of a choice that was never tried.
        tried = {trial.params[name] for trial in trials}
        return Parameter(name, None, tuple(c for c in first.choices if c in tried), True)
    bounds = min(own.low for own in each), max(own.high for own in each)
    return Parameter(name, bounds, is_log=first.log, step=first.step or 0.0)
