"""The user's points or results, where they lie on the GPU."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from gpattr._backends.cuda.device import Device, DeviceArray
from gpattr._inputs.remote import RemoteMatrix


class DeviceMatrix(RemoteMatrix):
    def __init__(self, device: Device, array: DeviceArray) -> None:
        super().__init__(array.shape, array.dtype)
        self.device, self.array = device, array

    def __getitem__(self, index: Any) -> np.ndarray:
        with self.device.stream(follows_users=True):
            if isinstance(index, np.ndarray):
                index = self.device.upload(index, np.int64)
            # A copy frees the pinned memory, which is scarce.
            return self.device.download(self.array[index]).copy()

    def __setitem__(self, index: Any, values: Any) -> None:
        with self.device.stream(follows_users=True):
            self.array[index] = self.device.upload(values) if np.ndim(values) else float(values)

    def overlaps(self, other: "DeviceMatrix") -> bool:
        # CuPy's own test misses views that came through DLPack, since each has its own base.
        if not (self.size and other.size):
            return False
        return np.shares_memory(_addresses(self.array), _addresses(other.array))

    def reshape(self, *shape: int) -> "DeviceMatrix":
        with self.device.stream(follows_users=True):
            return DeviceMatrix(self.device, self.array.reshape(*shape))

    def copy(self) -> "DeviceMatrix":
        with self.device.stream(follows_users=True):
            return DeviceMatrix(self.device, self.array.copy())

    def digest(self, rows: slice, reach: np.ndarray | None) -> np.ndarray | None:
        xp = self.device.xp
        with self.device.stream(follows_users=True):
            values = xp.ascontiguousarray(self.array[rows], dtype=np.float64)
            if reach is not None:
                low, high = map(self.device.upload, reach)
                if (values < low).any() or (values > high).any():
                    return None
            bits = values.ravel().view(np.uint64)
            # Odd multipliers lose no bit, and make the sum depend on the order.
            odd = xp.arange(1, 2 * len(bits), 2, dtype=np.uint64)
            total = ((bits ^ (bits >> np.uint64(32))) * odd).sum(keepdims=True)
            return self.device.download(total).copy() if xp.isfinite(values).all() else None


def _addresses(array: DeviceArray) -> np.ndarray:
    """A NumPy array at the same addresses. It must never be read."""
    layout = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str}
    interface = layout | {"data": (array.data.ptr, True), "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))
