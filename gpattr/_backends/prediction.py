"""Predicting a table of any size on the native backend."""

import numpy as np

from gpattr._backends.executor import Executor, no_baseline
from gpattr._backends.native.backend import NativeBackend
from gpattr._inputs.baselines import Baseline
from gpattr._inputs.table import Table
from gpattr._posterior import Posterior
from gpattr._rules import Value
from gpattr._support.cache import Cache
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
    """Both arrays are (P, outputs).

    Only Python's threads run, so that it is as safe before and after a fork as NumPy is.
    """
    uncertainty: Uncertainty = "none" if std_out is None else "variance"
    executor = predictor(posterior, table, uncertainty)
    rule, backend = executor.rule, executor.backend
    executor.backend = backend.with_threads(1)

    def fill(rows: slice) -> None:
        for output, moments in enumerate(executor.mixed(executor.batch(rows), uncertainty)):
            mean_out[rows, output] = moments.mean[:, 0]
            if std_out is not None:
                std_out[rows, output] = np.sqrt(moments.variances[:, 0])

    components = posterior.components
    work = max(c.basis.size for c in components) * (1 if std_out is None else 16) + 1
    fitting_in_memory = BLOCK_VALUES // 2 // max(map(rule.width, components))
    size = min(max(64, _BATCH_VALUES // work), fitting_in_memory)
    with Workers(backend.n_workers(rule, components) if len(table) > size else 1) as workers:
        workers.run(fill, blocks(len(table), 1, size))
