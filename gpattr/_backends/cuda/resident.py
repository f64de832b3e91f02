"""A batch whose points or results stay on the GPU."""

from itertools import starmap
from typing import Any

import numpy as np

from gpattr._backends.cuda.device import Device, DeviceArray
from gpattr._backends.cuda.model import DeviceFactor, DeviceModel
from gpattr._backends.cuda.rows import DeviceMatrix
from gpattr._backends.executor import Executor
from gpattr._backends.row_sums import MOST_CANCELLATION, typical_size
from gpattr._posterior import Component, Moments, mixture_moments
from gpattr._rules import Batch


def upload(device: Device, batch: Batch) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    return device.upload(batch.points), device.upload(batch.baselines), device.upload(batch.shares)


def fill_on_the_gpu(
    executor: Executor,
    device: Device,
    models: dict[Component, tuple[DeviceModel, DeviceFactor | None]],
    arrays: dict[str, Any],
    rows: slice,
) -> bool:
    """False if a row overflows or cancels. The host then names that row, or corrects its sum."""
    remote, outputs = executor.table.remote, executor.posterior.outputs
    is_encoded = isinstance(remote, DeviceMatrix) and executor.table.encoding.is_plain
    batch = executor.batch(slice(0, 0) if is_encoded else rows)
    with device.stream(), np.errstate(over="ignore", invalid="ignore"):
        points, baselines, shares = upload(device, batch)
        if isinstance(remote, DeviceMatrix) and is_encoded:
            points = remote.array[rows].astype(np.float64, copy=False)

        def moments_of(component: Component) -> Moments:
            model, factor = models[component]
            return model.moments(points, baselines, shares, executor.uncertainty, factor)

        for output, moments in enumerate(starmap(mixture_moments, executor.by_output(moments_of))):
            base_value = float(executor.base_value[output])
            prediction = base_value + moments.mean.sum(axis=1)
            if not _is_sound(device.xp, moments, prediction, typical_size(outputs[output])):
                return False
            answers = executor.named(moments, prediction, base_value + device.xp.zeros(len(points)))
            place = executor.place(rows, output)
            for name, array in arrays.items():
                if isinstance(array, DeviceMatrix):
                    array.array[place] = answers[name]
                else:
                    array[place] = device.download(answers[name])
    return True


def _is_sound(xp: Any, moments: Moments, prediction: DeviceArray, typical: float) -> bool:
    limit = MOST_CANCELLATION * xp.maximum(xp.abs(prediction), typical)
    is_sound = xp.isfinite(prediction).all() & (xp.abs(moments.mean).max(axis=1) <= limit).all()
    if moments.spread is not None:
        is_sound &= xp.isfinite(moments.spread).all()
    return bool(is_sound)
