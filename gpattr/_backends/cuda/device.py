"""A GPU. This is the only file that calls CuPy for anything that NumPy lacks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpattr._backends.cuda.source import module_source
from gpattr._support.errors import DeviceError

#: An array in the GPU's memory.
DeviceArray: TypeAlias = Any

#: Batches that may be on the GPU at once. While one computes, the others copy.
N_STREAMS = 4
_BLOCK = 128
#: Threads that fill any GPU. Past this many, each takes more of the work instead.
_MANY_THREADS = 2**19
_DLPACK_CUDA = 2
_INSTALL = "Install the CuPy that suits your driver: pip install cupy-cuda12x, or cupy-cuda13x."


class Module(NamedTuple):
    """A file of src_c/cuda/, with its KIND and WIDTH."""

    name: str
    kind: int = 0
    width: int = 0


def checked_device(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", name):
        raise ValueError(f'device must be "cpu", "cuda" or such as "cuda:1"; got {name!r}.')
    return name


def is_on_a_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == _DLPACK_CUDA


class Device:
    def __init__(self, index: int) -> None:
        self.index, self.xp = index, import_module("cupy")
        self._empty_pinned = import_module("cupyx").empty_pinned
        self._kernels: dict[tuple[Module, str], Any] = {}
        self._streams: SimpleQueue[Any] = SimpleQueue()
        with self.xp.cuda.Device(index):
            for _ in range(N_STREAMS):
                self._streams.put(self.xp.cuda.Stream(non_blocking=True))

    @contextmanager
    def stream(self) -> Iterator[None]:
        """All work on the GPU is done in this block, and is complete after it. It does not nest."""
        stream = self._streams.get()
        try:
            with self.xp.cuda.Device(self.index), stream:
                try:
                    yield
                finally:
                    self.wait()
        finally:
            self._streams.put(stream)

    def wait(self) -> None:
        """Ctrl-C is only seen between waits, so work must not queue up."""
        self.xp.cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        """With what CuPy's pool holds unused, and within any limit on that pool."""
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        return int(min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free)

    def upload(self, array: np.ndarray, dtype: type = np.float64) -> DeviceArray:
        """CuPy copies through a pinned buffer of its own, without waiting."""
        return self.xp.asarray(np.ascontiguousarray(array, dtype))

    def download(self, array: DeviceArray) -> np.ndarray:
        """Into pinned memory, which CuPy reuses once the result is freed."""
        if not array.size:
            return np.empty(array.shape, array.dtype)
        pinned = self._empty_pinned(array.shape, array.dtype)
        return self.xp.asnumpy(self.xp.ascontiguousarray(array), out=pinned)

    def adopt(self, array: Any, name: str) -> DeviceArray:
        """The user's array, without a copy, once the work that fills it is done."""
        if (index := array.__dlpack_device__()[1]) != self.index:
            raise ValueError(
                f"{name} is on cuda:{index}, but the explainer runs on cuda:{self.index}. Move it, "
                f'or pass device="cuda:{index}".'
            )
        with self.xp.cuda.Device(self.index) as device:
            adopted = self.xp.from_dlpack(array.detach() if hasattr(array, "detach") else array)
            device.synchronize()
        return adopted

    def launch(self, module: Module, name: str, x: int, y: int, *arguments: Any) -> None:
        """`x` and `y` are the lengths of the kernel's EACH_X and EACH_Y."""
        if not x or not y:
            return
        if (module, name) not in self._kernels:
            compiled = self.xp.RawModule(code=module_source(*module), options=("-std=c++17",))
            self._kernels[module, name] = compiled.get_function(name)
        grid = -(-x // _BLOCK), min(y, 2**16 - 1, max(8, _MANY_THREADS // x))
        typed = (np.int64(a) if isinstance(a, (int, np.integer)) else a for a in arguments)
        self._kernels[module, name](grid, (_BLOCK,), tuple(typed))


_device_at = cache(Device)


def open_device(name: str) -> Device:
    """Plain "cuda" is this process's current device, so each worker of a cluster has its own."""

    def refusal(why: str) -> DeviceError:
        return DeviceError(f"The device {name} cannot be used: {why}")

    try:
        runtime = import_module("cupy").cuda.runtime
    except ImportError as error:
        raise refusal(f"CuPy could not be imported ({error}). {_INSTALL}") from error
    try:
        count, current = runtime.getDeviceCount(), runtime.getDevice()
    except runtime.CUDARuntimeError as error:
        if "NoDevice" in str(error):
            raise refusal("the driver finds no GPU. Check CUDA_VISIBLE_DEVICES.") from error
        why = f"NVIDIA's driver is missing, or too old for this CuPy ({error}). {_INSTALL}"
        raise refusal(why) from error
    if (index := int(name.partition(":")[2] or current)) >= count:
        raise refusal(f"there is no such GPU. The last is cuda:{count - 1}.")
    return _device_at(index)
