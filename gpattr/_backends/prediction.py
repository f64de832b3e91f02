"""Predicting a table of any size on the native backend."""

from weakref import WeakKeyDictionary

import numpy as np

from gpattr._backends.native.backend import NativeBackend
from gpattr._inputs.table import Table
from gpattr._posterior import Posterior, mixture_moments
from gpattr._rules import Batch, Value
from gpattr._support.memory import BLOCK_VALUES, blocks
from gpattr._support.types import Array, Uncertainty
from gpattr._support.workers import Workers

#: Values of basis functions in a batch: about 5 ms of work for means.
_BATCH_VALUES = 2**22
#: What is prepared stays out of the model, which may be pickled for another machine.
_backends: WeakKeyDictionary[Posterior, tuple[NativeBackend, Value]] = WeakKeyDictionary()


def predict(posterior: Posterior, table: Table, mean_out: Array, std_out: Array | None) -> None:
    """Both arrays are (P, outputs).

    Only Python's threads run, so that it is as safe before and after a fork as NumPy is.
    """
    if posterior not in _backends:
        _backends[posterior] = NativeBackend(), Value(posterior.encoding)
    (backend, rule), components = _backends[posterior], posterior.components
    alone = backend.with_threads(1)
    uncertainty: Uncertainty = "none" if std_out is None else "variance"

    def fill(rows: slice) -> None:
        points = table.encode(rows)
        batch = Batch(points, points[None, :1])
        for position, output in enumerate(posterior.outputs):
            each = (alone.moments(rule, part, batch, uncertainty) for part in output.components)
            moments = mixture_moments(output.shares, each)
            mean_out[rows, position] = moments.mean[:, 0]
            if std_out is not None:
                std_out[rows, position] = np.sqrt(moments.variances[:, 0])

    work = max(c.basis.size for c in components) * (1 if std_out is None else 16) + 1
    size = min(
        max(64, _BATCH_VALUES // work), BLOCK_VALUES // 2 // max(map(rule.width, components))
    )
    with Workers(backend.n_workers(rule, components) if len(table) > size else 1) as workers:
        workers.run(fill, blocks(len(table), 1, size))
