"""A GPU. This is the only file that calls CuPy for anything that NumPy lacks."""

import os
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
#: DLPack's numbers for a GPU's own memory, and for managed memory.
_DLPACK_CUDA = 2, 13
_INSTALL = (
    'Install the CuPy that suits your driver, with its libraries: pip install "cupy-cuda12x[ctk]", '
    'or "cupy-cuda13x[ctk]".'
)
_FORKED = (
    "CUDA does not work in a process that was forked after its parent had used it. Start "
    'processes with "spawn", joblib or Dask.'
)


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
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA


class Device:
    def __init__(self, index: int) -> None:
        self.index, self.xp = index, import_module("cupy")
        self._empty_pinned = import_module("cupyx").empty_pinned
        self._kernels: dict[tuple[Module, str], Any] = {}
        self._streams: SimpleQueue[Any] = SimpleQueue()
        self._process = os.getpid()
        with self._current():
            for _ in range(N_STREAMS):
                self._streams.put(self.xp.cuda.Stream(non_blocking=True))
        # CuPy loads its compiler and cuBLAS only when it first needs them.
        with self.stream():
            square = self.upload(np.eye(2))
            self.download((square + square) @ square)

    @contextmanager
    def _current(self) -> Iterator[None]:
        """CuPy's own block ends by selecting GPU 0 in a new thread, which takes memory there."""
        cuda = self.xp.cuda
        context = cuda.driver.ctxGetCurrent()
        cuda.runtime.setDevice(self.index)
        try:
            yield
        finally:
            cuda.driver.ctxSetCurrent(context)

    @contextmanager
    def stream(self, follows_users: bool = False) -> Iterator[None]:
        """All work on the GPU is done in this block, and is complete after it. It does not nest.

        With `follows_users`, it starts once the work on every other stream is done.
        """
        if os.getpid() != self._process:
            raise DeviceError(f"The device cuda:{self.index} cannot be used: {_FORKED}")
        stream = self._streams.get()
        try:
            with self._current(), stream:
                if follows_users:
                    self.xp.cuda.runtime.deviceSynchronize()
                try:
                    yield
                finally:
                    self.wait()
        finally:
            self._streams.put(stream)

    def wait(self) -> None:
        """Ctrl-C is only seen between waits, so work must not queue up."""
        self.xp.cuda.get_current_stream().synchronize()

    def free_bytes(self, wanted: int) -> int:
        """With what the allocator holds unused. Above `wanted`, there may be more than it says."""
        pool, free = self.xp.get_default_memory_pool(), self.xp.cuda.runtime.memGetInfo()[0]
        if self.xp.cuda.get_allocator() == pool.malloc:
            free, limit = free + pool.free_bytes(), pool.get_limit()
            return int(min(free, limit - pool.used_bytes()) if limit else free)
        # Another library's pool, such as RMM's or PyTorch's, shows what it holds only by giving it.
        while wanted > free:
            try:
                self.xp.empty(wanted, np.uint8)
                return wanted
            except (MemoryError, RuntimeError):
                wanted //= 2
        return int(free)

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
        with self.stream(follows_users=True):
            adopted = self.xp.from_dlpack(array.detach() if hasattr(array, "detach") else array)
        if adopted.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers; got {adopted.dtype}.")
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
        if "InitializationError" in str(error):
            raise refusal(f"CUDA did not start ({error}). {_FORKED}") from error
        why = f"NVIDIA's driver is missing, or too old for this CuPy ({error}). {_INSTALL}"
        raise refusal(why) from error
    if (index := int(name.partition(":")[2] or current)) >= count:
        raise refusal(f"there is no such GPU. The last is cuda:{count - 1}.")
    try:
        return _device_at(index)
    except (ImportError, OSError, RuntimeError) as error:
        raise refusal(f"a first small calculation failed ({error}). {_INSTALL}") from error
