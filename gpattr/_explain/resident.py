"""A call whose points or results stay on the GPU."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpattr._backends.cuda.backend import CudaBackend
from gpattr._backends.cuda.device import is_on_a_gpu
from gpattr._backends.cuda.rows import DeviceMatrix
from gpattr._explain.buffers import result_arrays
from gpattr._explain.request import DWARFING, Request, typical_size
from gpattr._inputs.baselines import OwnBaselines
from gpattr._posterior import LinearMean, mixture_moments
from gpattr._support.progress import Progress
from gpattr._support.types import Array


def run_anywhere(request: Request, out: Any, progress: bool | None) -> tuple[Any, Array]:
    """`Request.run`, for points and an `out` that may each be on the host or on the GPU."""
    backend, stand_ins = request.backend, {}

    def checkable(array: Any) -> Any:
        """An array on the host with the same shape and type, and no memory."""
        if not is_on_a_gpu(array):
            return array
        if not isinstance(backend, CudaBackend):
            raise ValueError('out is on a GPU. Make the explainer with device="cuda".')
        matrix = backend.adopt(array, "out")
        stand_in = as_strided(np.empty(1, matrix.dtype), matrix.shape, [0] * matrix.ndim)
        stand_ins[id(stand_in)] = matrix
        return stand_in

    if isinstance(out, Mapping):
        given: Any = {name: checkable(array) for name, array in out.items()}
    else:
        given = list(map(checkable, out)) if isinstance(out, (tuple, list)) else checkable(out)
    if not stand_ins and request.table.remote is None:
        return request.run(out, progress)
    assert isinstance(backend, CudaBackend)
    P, axis = len(request.table), request.posterior.output_shape
    shape = P, request.rule.n_columns, *axis
    checked = result_arrays(given, shape, request.uncertainty, request.tables, True)
    arrays = {name: stand_ins.get(id(array), array) for name, array in checked.items()}
    _require_separate(
        backend, {f"out's {n}": a for n, a in arrays.items()} | {"X": request.table.remote}
    )
    for table in request.tables:
        table.keep()
    with Progress(progress, P) as bar:
        tiles, values = request.sizes(request.uncertainty)
        for rows in backend.batches(P, tiles, values // 8):
            if not _filled_on_the_gpu(request, backend, arrays, rows):
                _fill_through_the_host(request, backend, arrays, rows)
            bar.advance(rows.stop - rows.start)
    base_value = arrays.pop("base_value", np.broadcast_to(request.base_value, (P, *axis)))
    return _CopiedOnUse(arrays), np.asarray(base_value)


def _require_separate(backend: CudaBackend, arrays: dict[str, Any]) -> None:
    xp = backend.device.xp
    held = [
        (name, found.array) for name, found in arrays.items() if isinstance(found, DeviceMatrix)
    ]
    with backend.device.stream():
        for (name, first), (other_name, second) in combinations(held, 2):
            # The exact test lists every address, so the bounds go first.
            if xp.may_share_memory(first, second) and xp.shares_memory(first, second):
                raise ValueError(f"{name} and {other_name} overlap. Give separate arrays.")


def _filled_on_the_gpu(
    request: Request, backend: CudaBackend, arrays: dict[str, Any], rows: slice
) -> bool:
    """False if the host must do it. That is also what names a row at fault, or corrects its sum."""
    posterior, rule, uncertainty = request.posterior, request.rule, request.uncertainty
    if isinstance(request.baseline, OwnBaselines) or not all(
        backend.serves(rule, part) and isinstance(part.mean, LinearMean)
        for part in posterior.components
    ):
        return False
    device, remote = backend.device, request.table.remote
    models = {part: backend.model(rule, part, uncertainty) for part in posterior.components}
    is_encoded = isinstance(remote, DeviceMatrix) and posterior.encoding.is_plain
    batch = request.batch(slice(0, 0) if is_encoded else rows)
    with device.stream(), np.errstate(over="ignore", invalid="ignore"):
        xp, (points, baselines, shares) = device.xp, backend.upload(batch)
        if isinstance(remote, DeviceMatrix) and is_encoded:
            points = remote.array[rows].astype(np.float64, copy=False)
        for position, output in enumerate(posterior.outputs):
            each = (models[part] for part in output.components)
            parts = (model.moments(points, baselines, shares, uncertainty, R) for model, R in each)
            moments, base = (
                mixture_moments(output.shares, parts),
                float(request.base_value[position]),
            )
            found = {"mean": moments.mean, "prediction": base + moments.mean.sum(axis=1)}
            largest = xp.abs(moments.mean).max(axis=1)
            size = xp.maximum(xp.abs(found["prediction"]), typical_size(output))
            is_sound = xp.isfinite(found["prediction"]).all() & (largest <= DWARFING * size).all()
            if moments.spread is not None:
                is_sound &= xp.isfinite(moments.spread).all()
                found |= {"variance": moments.variances, uncertainty: moments.spread}
            if not is_sound:
                return False
            place = (rows, ..., position) if posterior.multi_output else (rows,)
            for name, array in arrays.items():
                if isinstance(array, DeviceMatrix):
                    array.array[place] = found.get(name, base)
                else:
                    array[place] = device.download(found[name]) if name in found else base
    return True


def _fill_through_the_host(
    request: Request, backend: CudaBackend, arrays: dict[str, Any], rows: slice
) -> None:
    remote = {name: array for name, array in arrays.items() if isinstance(array, DeviceMatrix)}
    parts = {
        name: np.empty((rows.stop - rows.start, *array.shape[1:]))
        if name in remote
        else array[rows]
        for name, array in arrays.items()
    }
    request.fill(parts, rows)
    with backend.device.stream():
        for name, matrix in remote.items():
            matrix.array[rows] = backend.device.upload(parts[name])


class _CopiedOnUse(Mapping[str, Array]):
    """A result's arrays. One that is on the GPU comes to the host when it is first read."""

    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> Array:
        if isinstance(self._arrays[name], DeviceMatrix):
            self._arrays[name] = np.asarray(self._arrays[name])
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
