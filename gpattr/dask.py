"""Lazy attributions of Dask arrays and data frames."""

import math
import sys
import uuid
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gpattr._adapters import to_posterior
from gpattr._explain.explainer import Explainer, assemble
from gpattr._results.attributions import Attributions
from gpattr._results.result import outside_line, with_method
from gpattr._results.wide import WideColumns
from gpattr._support.checks import checked_flag, positive_int
from gpattr._support.errors import ExtrapolationWarning, import_extra
from gpattr._support.memory import require_memory
from gpattr._support.types import Array, Uncertainty

__all__ = ["LazyAttributions", "explain"]


def explain(
    explainer: Explainer, collection: Any, *, n_threads: int = 1, mark_outside: bool = False
) -> Any:
    """Map an explainer over the rows of a Dask collection. Nothing is computed yet.

    Parameters
    ----------
    explainer : Explainer
        It enters the graph once, so each worker of a cluster receives it once.
    collection : (P, D) Dask array or Dask DataFrame
        The points. A DataFrame's columns match the model's features by name.
    n_threads : int
        Threads for each task. Dask already runs a task on each of a worker's threads, so raise
        this only for workers that have fewer threads than cores.
    mark_outside : bool
        Give a DataFrame a last column, ``is_outside``, which is 1 for a row that lies far outside
        the model's training rows. Such rows give a warning in any case.

    Returns
    -------
    Dask DataFrame or LazyAttributions
        For a DataFrame, one with the same index and partitions, and the columns ``NAME_mean``,
        ``NAME_std`` and ``prediction``. For an array, `LazyAttributions`.
    """
    dask = import_extra("dask", "dask")
    if not isinstance(explainer, Explainer):
        raise ValueError(
            f"explainer is a {type(explainer).__name__}. Pass gpattr.Explainer(model)."
        )
    n_threads = positive_int(n_threads, "n_threads")
    if not dask.is_dask_collection(collection) or not hasattr(collection, "_meta"):
        raise ValueError(
            f"collection is a {type(collection).__name__}, not a Dask array or DataFrame. "
            "For data in memory, call explainer(X)."
        )
    if collection.ndim != 2:
        raise ValueError(
            "collection must have two axes: a row for each point and a column for each feature. "
            f"It has {collection.ndim}."
        )
    # A name of our own spares Dask from hashing the whole model.
    model = dask.delayed(explainer, name=f"gpattr-explainer-{uuid.uuid4().hex}", traverse=False)
    if hasattr(collection, "columns"):
        columns = WideColumns(outside=checked_flag(mark_outside, "mark_outside"))
        return _explain_frame(explainer, model, collection, n_threads, columns)
    return LazyAttributions(explainer, model, collection, n_threads)


class LazyAttributions:
    """Attributions as Dask arrays, in the shapes of `Attributions` and the input's blocks of rows.

    The arrays share their work if they are computed or stored in one call, such as
    ``dask.compute(result.mean, result.std)``. `explain` makes these.

    Attributes
    ----------
    mean : Dask array
        The attributions, with a row for each point and a column for each feature or group.
    prediction : Dask array
        The model's prediction at each point.
    base_value : Dask array
        The prediction at the baseline, or its average over the background.
    is_outside : Dask array
        True for each row that lies far outside the model's training rows.
    feature_names : list of str
        The names of the columns of `mean`.
    method : str
        "integrated_gradients" or "shapley".
    measured_from : str
        The baseline or the background, in words.
    """

    def __init__(self, explainer: Explainer, model: Any, points: Any, n_threads: int) -> None:
        if math.isnan(points.shape[1]):
            raise ValueError("collection's width is unknown. Call its compute_chunk_sizes() first.")
        self._explainer = explainer
        self._points = points if points.numblocks[1] == 1 else points.rechunk({1: -1})
        # Explaining no rows gives the names and shapes, and raises errors in the setup at once.
        self._empty = explainer(np.empty((0, points.shape[1])))
        self._blocks = import_extra("dask.array", "dask").map_blocks(
            partial(_explain_block, n_threads=n_threads),
            self._points,
            model,
            meta=np.empty((0, 0), dtype=object),
            name=f"gpattr-explain-{uuid.uuid4().hex}",
        )
        self.feature_names = self._empty.feature_names
        self.method = self._empty.method
        self.measured_from = self._empty.measured_from
        self.mean = self._array("mean")
        self.prediction = self._array("prediction")
        self.base_value = self._array("base_value")
        self.is_outside = self._array("is_outside")

    @property
    def uncertainty(self) -> Uncertainty:
        """What is computed beside the means: "none", "variance" or "covariance"."""
        return self._empty.uncertainty

    @property
    def variance(self) -> Any:
        """The attributions' posterior variances, in the shape of `mean`."""
        return self._array("variance")

    @property
    def std(self) -> Any:
        """The attributions' posterior standard deviations, in the shape of `mean`."""
        return np.sqrt(self.variance)

    @property
    def covariance(self) -> Any:
        """Each row's covariances between features. It needs ``uncertainty="covariance"``."""
        return self._array("covariance")

    def compute(self, **options: Any) -> Attributions:
        """Bring the points and their attributions into memory. `options` go to `dask.compute`."""
        lazy = {name: self._array(name) for name in _array_names(self.uncertainty)}
        size = self._points.size + sum(array.size for array in lazy.values())
        if not math.isnan(size):
            remedy = "Store or reduce its arrays instead, such as with result.mean.to_zarr."
            require_memory(2 * size, f"The result for {len(self._points):,} points", remedy)
        points, arrays = import_extra("dask", "dask").compute(self._points, lazy, **options)
        return assemble(self._explainer, points, arrays)

    def __repr__(self) -> str:
        options = f"uncertainty={self.uncertainty!r}, method={self.method!r}"
        return f"LazyAttributions(shape={self.mean.shape}, {options})"

    def _array(self, name: str) -> Any:
        empty = getattr(self._empty, name)
        return self._blocks.map_blocks(
            _pick,
            name,
            chunks=(self._points.chunks[0], *((length,) for length in empty.shape[1:])),
            drop_axis=1,
            new_axis=list(range(1, empty.ndim)),
            meta=np.empty((0,) * empty.ndim, empty.dtype),
        )


def _array_names(uncertainty: Uncertainty) -> list[str]:
    spreads = {"none": [], "variance": ["variance"], "covariance": ["variance", "covariance"]}
    return ["mean", "prediction", "base_value", *spreads[uncertainty]]


def _explain_block(
    points: Any, explainer: Explainer, n_threads: int, block_id: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """A 1 × 1 block that holds a dict of arrays. A whole result would carry the model with it."""
    result = _explain_piece(explainer, points, n_threads, f"block {block_id[0]}")
    names = [*_array_names(result.uncertainty), "is_outside"]
    return np.array([[{name: getattr(result, name) for name in names}]])


def _pick(cell: np.ndarray, name: str) -> Array:
    return cell.item()[name]


def _explain_frame(
    explainer: Explainer, model: Any, frame: Any, n_threads: int, columns: WideColumns
) -> Any:
    empty = explainer(frame._meta)
    has_names = all(isinstance(name, str) for name in frame.columns)
    if has_names and to_posterior(explainer.model).encoding.named:
        # Dask then reads only these columns from a file.
        frame = frame[[name for name in frame.columns if name in empty.input_names]]
    explain_one = partial(_explain_partition, columns)
    return frame.map_partitions(explain_one, model, n_threads, meta=_as_frame(empty, columns))


def _explain_partition(
    columns: WideColumns,
    points: Any,
    explainer: Explainer,
    n_threads: int,
    partition_info: Any = None,
) -> Any:
    place = f"partition {partition_info['number']}"
    return _as_frame(_explain_piece(explainer, points, n_threads, place), columns)


def _as_frame(result: Attributions, columns: WideColumns) -> Any:
    names, values = zip(*columns.of(result), strict=True)
    pandas = import_extra("pandas", "dask")
    frame = pandas.DataFrame(np.stack(values).T, index=result.index, columns=names, copy=False)
    return with_method(frame, result)


def _explain_piece(explainer: Explainer, points: Any, n_threads: int, place: str) -> Attributions:
    try:
        result = explainer(points, progress=False, n_threads=n_threads)
    except ValueError as error:
        raise type(error)(f"In {place}, counting rows from its start: {error}") from error
    if result.n_outside and (distributed := sys.modules.get("distributed")):
        # A worker's own warning stays in its log. This one reaches the client.
        with suppress(ValueError):  # Not on a worker.
            distributed.get_worker()
            distributed.warn(f"In {place}. {outside_line(result)}.", ExtrapolationWarning)
    return result
