"""The part of CuPy that gpattr uses, on NumPy, with the kernels compiled as loops for the host.

Like the real one, it refuses to mix its arrays with the host's, and to convert them silently. It
lacks `may_share_memory` and `Device`, because the real ones do not do what gpattr would need.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
import threading
import weakref
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gpattr._backends.cuda import device
from gpattr._support.errors import DeviceError

_OPERATORS = "add sub mul truediv matmul and xor rshift lt le gt neg iadd imul iand radd rmul rsub"
_METHODS = "reshape transpose copy astype ravel view sum max all any"
_FUNCTIONS = "abs arange ascontiguousarray isfinite maximum where zeros"


class Memory:
    """What the pool holds. Tests may lower `total`, and read `peak`."""

    total, used, peak = 2**33, 0, 0


class Card:
    """The GPUs that have a context, and work that the user's own stream has yet to do."""

    contexts, queued = set(), []


class _Current(threading.local):
    #: A context is its GPU's number plus one, and a new thread has none.
    stream, context = None, 0


_current, _lock = _Current(), threading.RLock()


def _count(size):
    with _lock:
        Memory.used += size
        Memory.peak = max(Memory.peak, Memory.used)


def _on_host(value):
    if isinstance(value, tuple):
        return tuple(map(_on_host, value))
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("A host array was mixed with a device array.")
    return value.values if isinstance(value, DeviceArray) else value


def _lifted(function):
    def call(*arguments, **options):
        with np.errstate(all="ignore"):
            found = function(*_on_host(arguments), **options)
        return found if found is None else DeviceArray(np.asarray(found))

    return call


class DeviceArray:
    __array_ufunc__ = None
    shape, dtype, size, ndim, strides = (
        property(lambda self, name=name: getattr(self.values, name))
        for name in ("shape", "dtype", "size", "ndim", "strides")
    )
    T = property(lambda self: self.transpose())
    __getitem__, __setitem__ = _lifted(np.ndarray.__getitem__), _lifted(np.ndarray.__setitem__)
    data = property(lambda self: SimpleNamespace(ptr=self.values.ctypes.data))
    __cuda_array_interface__ = None

    def __init__(self, values):
        self.values = values
        if values.base is None and id(values) not in _counted:
            _counted[id(values)] = values
            _count(values.nbytes)
            weakref.finalize(values, _count, -values.nbytes)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_function__(self, function, types, arguments, options):
        return _lifted(function)(*arguments, **options)

    def __dlpack_device__(self):
        return 2, 0

    def get(self):
        return self.values.copy()


_counted = weakref.WeakValueDictionary()
for _name in [f"__{word}__" for word in _OPERATORS.split()] + _METHODS.split():
    setattr(DeviceArray, _name, _lifted(getattr(np.ndarray, _name)))


class _Stream:
    def __init__(self, non_blocking):
        pass

    def __enter__(self):
        assert _current.stream is None, "Streams are few, so nesting them could wait for ever."
        _current.stream = self

    def __exit__(self, *failure):
        _current.stream = None

    def synchronize(self):
        pass


def _set_device(index):
    """As in CUDA 12, this makes a context."""
    Card.contexts.add(index)
    _current.context = index + 1


def _synchronize_device():
    while Card.queued:
        Card.queued.pop(0)()


@cache
def _compiled(code):
    with tempfile.TemporaryDirectory() as folder:
        # A GPU fuses multiplications and additions wherever it can.
        command = ["g++", "-O1", "-fexpensive-optimizations", "-march=native", "-ffp-contract=fast"]
        # Later standards make math.h take longer to read than the kernels take to compile.
        command += ["-std=c++11", "-shared", "-fPIC"]
        library = Path(folder, "kernels.so")
        command += ["-Wall", "-Werror", "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=code, text=True, check=True)
        return ctypes.CDLL(str(library))


def _parameters(code, name):
    """Each is "double *", "count *", "count" or "double"."""
    listed = re.search(rf"KERNEL {name}\((.*?)\)", code, re.DOTALL)[1]
    for macro, text in re.findall(r"#define (GAME|ARGUMENTS)((?:.*\\\n)*.*)", code):
        listed = listed.replace(macro, text)
    return [re.search(r"(double|count)( \*)?", part)[0] for part in listed.split(",")]


def _raw_module(code, options):
    def get_function(name):
        function, parameters = getattr(_compiled(code), name), _parameters(code, name)

        def launch(grid, block, arguments):
            assert _current.stream is not None and min(grid) > 0 and grid[1] < 2**16
            function(*(_argument(*pair) for pair in zip(parameters, arguments, strict=True)))

        return launch

    return SimpleNamespace(get_function=get_function)


def _argument(parameter, value):
    """A GPU would take the wrong type, or a strided view, without a word."""
    assert value.dtype == (np.float64 if "double" in parameter else np.int64)
    if "*" in parameter:
        assert value.values.flags.c_contiguous
        return ctypes.c_void_p(value.values.ctypes.data)
    return np.ctypeslib.as_ctypes_type(value.dtype)(value.item())


def _empty(shape, dtype=float):
    return np.full(shape, np.nan if dtype is float else -1).astype(dtype)


def _asnumpy(array, out=None):
    out = np.empty(array.shape, array.dtype) if out is None else out
    out[...] = array.values
    return out


_POOL = SimpleNamespace(
    free_bytes=lambda: 0, get_limit=lambda: 0, used_bytes=lambda: Memory.used, malloc=object()
)
_DRIVER = SimpleNamespace(
    ctxGetCurrent=lambda: _current.context,
    ctxSetCurrent=lambda context: setattr(_current, "context", context),
)
_RUNTIME = SimpleNamespace(
    getDeviceCount=lambda: 1,
    getDevice=lambda: max(_current.context - 1, 0),
    setDevice=_set_device,
    deviceSynchronize=_synchronize_device,
    memGetInfo=lambda: (Memory.total - Memory.used, Memory.total),
    CUDARuntimeError=type("CUDARuntimeError", (RuntimeError,), {}),
)
STAND_IN = SimpleNamespace(
    **{name: _lifted(getattr(np, name)) for name in _FUNCTIONS.split()},
    empty=_lifted(_empty),
    asarray=lambda values: DeviceArray(np.array(values)),
    asnumpy=_asnumpy,
    from_dlpack=lambda array: DeviceArray(array.values),
    RawModule=_raw_module,
    get_default_memory_pool=lambda: _POOL,
    cuda=SimpleNamespace(
        runtime=_RUNTIME,
        driver=_DRIVER,
        Stream=_Stream,
        get_current_stream=lambda: _current.stream,
        get_allocator=lambda: _POOL.malloc,
    ),
)


@cache
def has_a_gpu():
    try:
        device.open_device("cuda")
    except DeviceError:
        return False
    return True


def use_stand_in(monkeypatch):
    """For gpattr alone, since other libraries look for CuPy too."""
    modules = {"cupy": STAND_IN, "cupyx": SimpleNamespace(empty_pinned=np.empty)}
    monkeypatch.setattr(device, "import_module", modules.get)
    return STAND_IN


def remove_cupy(monkeypatch):
    monkeypatch.setattr(device, "import_module", import_module)
    monkeypatch.setitem(sys.modules, "cupy", None)


def real_or_stand_in(monkeypatch):
    return import_module("cupy") if has_a_gpu() else use_stand_in(monkeypatch)
