"""Predicting a table of any size on the native backend."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpattr._backends.executor import Executor, no_baseline
from gpattr._backends.fillings import Filled
from gpattr._backends.native.backend import NativeBackend
from gpattr._inputs.baselines import Baseline
from gpattr._inputs.table import Table
from gpattr._posterior import Mixture, Moments, Posterior, Sigmoid
from gpattr._posterior.dual import Dual
from gpattr._posterior.quantities import Marginals, OwnPrediction, Probability, Quantity
from gpattr._rules import Batch, Value
from gpattr._support.cache import Cache
from gpattr._support.errors import UnsupportedModelError
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.types import Array, Uncertainty
from gpattr._support.workers import Workers

#: Values of basis functions in a batch: about 5 ms of work for means.
_BATCH_VALUES = 2**22
#: What is prepared stays out of the model, which may be pickled for another machine.
_prepared = Cache()


def predictor(posterior: Posterior, table: Table, uncertainty: Uncertainty) -> Executor:
    """An executor whose rule is the model's own value."""

    def prepare() -> tuple[Value, NativeBackend, tuple[Baseline, Array]]:
        return Value(posterior.encoding), NativeBackend(), no_baseline(posterior)

    rule, backend, baseline = _prepared.get(posterior, None, prepare)
    return Executor(posterior, rule, backend, table, *baseline, uncertainty)


def predict(posterior: Posterior, table: Table, mean_out: Array, std_out: Array | None) -> None:
    """Both arrays are (P, outputs)."""
    uncertainty: Uncertainty = "none" if std_out is None else "variance"

    def fill(executor: Executor, rows: slice) -> None:
        for output, moments in enumerate(executor.mixed(executor.batch(rows), uncertainty)):
            mean_out[rows, output] = moments.mean[:, 0]
            if std_out is not None:
                std_out[rows, output] = np.sqrt(moments.variances[:, 0])

    _in_batches(predictor(posterior, table, uncertainty), fill)


def predict_quantity(
    posterior: Posterior, table: Table, quantity: Quantity, std_out: Array | None = None
) -> Array:
    """(P, outputs). Only an `OwnPrediction` has a std."""
    values = np.empty((len(table), len(posterior.outputs)))

    def fill(executor: Executor, rows: slice) -> None:
        filled = Filled.of(posterior, batch := executor.batch(rows))
        found = executor.unmixed(filled.batch if filled else batch, "variance")
        marginals = dict(enumerate(map(marginals_of, posterior.outputs, found)))
        for output in marginals:
            own = Moments(quantity.of(marginals, output).value[:, None], None)
            if isinstance(quantity, OwnPrediction) and std_out is not None:
                own = Moments(own.mean, quantity.variance(marginals, output)[:, None])
            own = filled.moments(own) if filled else own
            values[rows, output] = np.clip(own.mean[:, 0], *quantity.limits(output))
            if std_out is not None:
                std_out[rows, output] = np.sqrt(own.variances[:, 0])

    _in_batches(predictor(posterior, table, "variance"), fill)
    return values


def predict_classes(posterior: Posterior, table: Table) -> Array:
    """Each class's probability, (P, classes)."""
    if not isinstance(link := posterior.link, Sigmoid):
        raise UnsupportedModelError(f"This model has no probabilities: {link.why_no_probability}")
    if posterior.multi_output and not link.is_normalised:
        raise UnsupportedModelError("The model has several yes/no outputs. Check each on its own.")
    found = predict_quantity(posterior, table, Probability(link))
    return found if posterior.multi_output else np.hstack([1 - found, found])


def marginals_of(mixture: Mixture, moments: Moments) -> Marginals:
    """From the rule `Value`'s answers under each component."""
    no_slopes = np.empty((*moments.mean.shape[:2], 0))
    nuggets = [[part.scale**2 * (part.observation.nugget or 0)] for part in mixture.components]
    mean, variance = moments.mean[..., 0], moments.variances[..., 0] + nuggets
    return Marginals(mixture.shares, Dual(mean, no_slopes), Dual(variance, no_slopes))


def covariance(posterior: Posterior, table: Table) -> Array:
    """(P, P, outputs), in NumPy."""
    points = table.encode()
    if not (filled := Filled.of(posterior, Batch(points, points[None, :1]))):
        return np.stack([output.covariance(points) for output in posterior.outputs], -1)
    points = filled.batch.points
    each = ((own.predict(points), own.covariance(points)) for own in posterior.outputs)
    found = [filled.covariance(mean[:, None], joint[:, None, :, None]) for mean, joint in each]
    return np.stack(found, -1)[:, 0, :, 0]


def _in_batches(executor: Executor, fill: Callable[[Executor, slice], None]) -> None:
    """Only Python's threads run, so that it is as safe before and after a fork as NumPy is."""
    rule, backend, n_rows = executor.rule, executor.backend, len(executor.table)
    executor.backend, components = backend.with_threads(1), executor.posterior.components
    work = max(c.basis.size for c in components) * (1 if executor.uncertainty == "none" else 16) + 1
    fitting_in_memory = BLOCK_VALUES // 2 // max(map(rule.width, components))
    size = min(max(64, _BATCH_VALUES // work), fitting_in_memory)
    with Workers(backend.n_workers(rule, components) if n_rows > size else 1) as workers:
        workers.run(partial(fill, executor), blocks(n_rows, 1, size))
