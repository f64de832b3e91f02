"""Choosing a GPU, what stays on the CPU, memory, and arrays that stay on the GPU."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpattr
import gpattr.dask
from benchmarks import gpu
from gpattr._backends import sharing
from gpattr._backends.cuda import backend, device
from gpattr._backends.cuda.device import Device
from gpattr._cli import main
from gpattr._inputs import table
from gpattr.kernels import Linear, Matern, Periodic, SquaredExponential
from tests._backends.cuda.test_kernels import MODELS, POINTS, X, Y
from tests.support import host_cupy
from tests.support.numerics import assert_same_posterior, assert_within, fixed_gp, smooth_data
from tests.support.results import with_category

pytestmark = [pytest.mark.cuda, pytest.mark.filterwarnings("error::gpattr.SlowPathWarning")]

MODEL = fixed_gp(SquaredExponential(), X[:30], Y[:30])
needs_no_gpu = pytest.mark.skipif("host_cupy.has_a_gpu()", reason="it alters the stand-in")


def on_gpu(model=MODEL, **options):
    return gpattr.Explainer(model, device="cuda", **options)


@pytest.mark.parametrize("name", ["gpu", "CUDA", "cuda:", "cuda:-1", 0, None])
def test_a_name_that_is_no_device_is_refused(name):
    with pytest.raises(ValueError, match='device must be "cpu", "cuda"'):
        gpattr.Explainer(MODEL, device=name)


def test_the_reference_has_no_device():
    with pytest.raises(ValueError, match="device is for the native backend"):
        on_gpu(backend="reference")


def test_a_missing_device_or_cupy_is_named(monkeypatch):
    with pytest.raises(gpattr.DeviceError, match="cuda:99 cannot be used: there is no such GPU"):
        gpattr.Explainer(MODEL, device="cuda:99")
    host_cupy.remove_cupy(monkeypatch)
    with pytest.raises(gpattr.DeviceError, match=r"CuPy could not be .* pip install .cupy-cuda12x"):
        on_gpu()


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ("cudaErrorInsufficientDriver", "driver is missing"),
        ("cudaErrorNoDevice", "finds no GPU"),
        ("cudaErrorInitializationError", "was forked"),
    ],
)
def test_a_missing_driver_is_told_from_a_missing_gpu(status, words, monkeypatch):
    runtime = host_cupy.use_stand_in(monkeypatch).cuda.runtime

    def fail():
        raise runtime.CUDARuntimeError(status)

    monkeypatch.setattr(runtime, "getDeviceCount", fail)
    with pytest.raises(gpattr.DeviceError, match=words):
        on_gpu()


@needs_no_gpu
@pytest.mark.parametrize(("operation", "library"), [("add", "libnvrtc"), ("matmul", "libcublas")])
def test_a_missing_library_is_named_when_the_device_opens(operation, library, monkeypatch):
    def fail(*_):
        raise RuntimeError(f"{library}.so.12 was not found")

    monkeypatch.setattr(device, "_device_at", Device)
    monkeypatch.setattr(host_cupy.DeviceArray, f"__{operation}__", fail)
    with pytest.raises(gpattr.DeviceError, match=rf"{library}.*\[ctk\]"):
        on_gpu()


def test_an_explainer_that_reaches_a_forked_child_says_so(monkeypatch):
    explainer = on_gpu()
    monkeypatch.setattr(device.os, "getpid", lambda: -1)
    with pytest.raises(gpattr.DeviceError, match="was forked"):
        explainer(POINTS)


@needs_no_gpu
def test_a_second_gpu_leaves_the_first_alone(cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", lambda: 2)
    monkeypatch.setattr(host_cupy.Card, "contexts", set())
    gpattr.explain(MODEL, POINTS, device="cuda:1")
    assert host_cupy.Card.contexts == {1} and cupy.cuda.runtime.getDevice() == 0


@needs_no_gpu
def test_reads_wait_for_the_users_stream(cupy):
    points, out = cupy.empty(POINTS.shape), cupy.empty(POINTS.shape)
    host_cupy.Card.queued.append(lambda: np.copyto(points.values, POINTS))
    result = on_gpu()(points, out=out)
    host_cupy.Card.queued.append(lambda: np.negative(out.values, out=out.values))
    assert_within(result.mean, -gpattr.explain(MODEL, POINTS).mean, 1e-10)


@needs_no_gpu
def test_managed_memory_is_read_and_written_in_place(cupy, monkeypatch):
    monkeypatch.setattr(host_cupy.DeviceArray, "__dlpack_device__", lambda _: (13, 0))
    on_gpu()(cupy.asarray(POINTS), out=(out := cupy.empty(POINTS.shape)))
    assert_within(out.get(), gpattr.explain(MODEL, POINTS).mean, 1e-10)


@needs_no_gpu
def test_the_memory_that_another_allocator_holds_counts_as_free(cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (0, host_cupy.Memory.total))
    with pytest.raises(gpattr.TooLargeError):
        on_gpu()(POINTS)
    monkeypatch.setattr(cupy.cuda, "get_allocator", object)
    assert_same_posterior(on_gpu()(POINTS), gpattr.explain(MODEL, POINTS), 1e-10)


WAVE = (lambda x: np.sin(x).sum(axis=1), np.cos)


@pytest.mark.parametrize(
    ("model", "options", "ask"),
    [
        (fixed_gp(Periodic() + Linear(), X[:9], Y[:9]), {}, "__call__"),
        (fixed_gp(Matern(), X[:9], Y[:9]), {"method": "shapley"}, "__call__"),
        (fixed_gp(Matern(), X[:9], Y[:9], mean=WAVE), {}, "__call__"),
        (MODEL, {"quantity": "std"}, "__call__"),
        *((MODEL, {}, ask) for ask in ("gradient", "interactions", "average", "importance")),
    ],
)
def test_anything_else_says_that_it_runs_on_the_cpu(model, options, ask, cupy):
    with pytest.warns(gpattr.SlowPathWarning, match="has no GPU code, so it runs on the CPU"):
        found = getattr(on_gpu(model, **options), ask)(cupy.asarray(POINTS))
    assert_within(found.mean, getattr(gpattr.Explainer(model, **options), ask)(POINTS).mean, 1e-11)


@needs_no_gpu
@pytest.mark.parametrize("method", ["integrated_gradients", "shapley"])
@pytest.mark.parametrize("uncertainty", ["none", "covariance"])
def test_batches_follow_the_free_memory(uncertainty, method, monkeypatch):
    options = {"uncertainty": uncertainty, "background": X[:7], "method": method}
    explainer, points = on_gpu(n_threads=1, **options), smooth_data(1500, 3)[0]
    monkeypatch.setattr(host_cupy.Memory, "total", host_cupy.Memory.used + 10**6)
    monkeypatch.setattr(host_cupy.Memory, "peak", 0)
    assert_same_posterior(explainer(points), gpattr.explain(MODEL, points, **options), 1e-10)
    # The other three streams must find their shares too.
    assert host_cupy.Memory.total - host_cupy.Memory.peak > 0.65e6


def test_what_cannot_fit_is_refused_with_its_size(monkeypatch):
    large = fixed_gp(Matern(), *smooth_data(400, 3))
    monkeypatch.setattr(Device, "free_bytes", lambda *_: 5 * 10**5)
    with pytest.raises(gpattr.TooLargeError, match=r"400 basis functions needs 0\.000838 GB"):
        on_gpu(large)(POINTS)
    assert len(on_gpu(large, uncertainty="none")(POINTS)) == len(POINTS)
    monkeypatch.setattr(Device, "free_bytes", lambda *_: 10**5)
    with pytest.raises(gpattr.TooLargeError, match="One point needs"):
        on_gpu(background=np.tile(X, (7, 1)))(POINTS)


def test_workers_share_the_streams_and_ctrl_c_gives_them_back(monkeypatch, capsys):
    monkeypatch.setattr(backend, "_MANY_PATHS", 64)
    monkeypatch.setattr(sharing, "_LEAST_POINTS", 0)
    monkeypatch.setattr(sharing, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(sharing, "_MOST_SECONDS", 100)
    explainer, points, launch, count = (
        on_gpu(n_threads=8),
        smooth_data(3000, 3)[0],
        Device.launch,
        [],
    )

    def interrupted(*arguments):
        count.append(None)
        if len(count) > 20:
            raise KeyboardInterrupt
        launch(*arguments)

    for _ in range(5):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Device, "launch", interrupted)
            explainer(points)
    assert_same_posterior(explainer(points, progress=True), gpattr.explain(MODEL, points), 1e-10)
    assert "3.00k/3.00k" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["sum", "mixture", "scaled, two outputs"])
@pytest.mark.parametrize("baseline", [None, X[:9]], ids=["shared", "own"])
def test_points_and_results_may_stay_on_the_gpu(name, baseline, cupy):
    expected = gpattr.explain(MODELS[name], POINTS, baseline, uncertainty="covariance")
    names = "mean", "variance", "covariance", "prediction", "base_value"
    explainer = on_gpu(MODELS[name], uncertainty="covariance")
    for points in POINTS, cupy.asarray(POINTS):
        for on_device in names, names[:1], ():
            out = {part: cupy.empty(getattr(expected, part).shape) for part in on_device}
            result = explainer(points, baseline, out=out)
            for part in names:
                assert_within(getattr(result, part), getattr(expected, part), 1e-10)
            for part, array in out.items():
                assert_array_equal(array.get(), getattr(result, part))


def test_nothing_large_visits_the_host_until_the_result_is_read(cupy, monkeypatch):
    monkeypatch.setattr(table, "MOST_COPIED", 0)
    points, sizes, download = smooth_data(500, 3)[0].astype(np.float32), [], Device.download
    monkeypatch.setattr(Device, "download", lambda d, a: sizes.append(a.size) or download(d, a))
    given, out = cupy.asarray(points), (cupy.empty((500, 3)), cupy.empty((500, 3)))
    result = gpattr.explain(MODEL, given, out=out, device="cuda")
    assert len(result) == 500 and sum(sizes) < 510
    expected = gpattr.explain(MODEL, points)
    for found in result, pickle.loads(pickle.dumps(result)), result.regroup(None):
        assert_same_posterior(found, expected, 1e-10)
        assert_array_equal(found[[7, 3]].data, points[[7, 3]])
    assert str(result) == str(expected)
    given[...] = given[::-1].copy()
    with pytest.raises(ValueError, match="X has changed"):
        result.regroup(None)


def test_a_row_at_fault_on_the_gpu_is_named(cupy):
    points = POINTS.copy()
    points[4, 0] = 1e300
    with pytest.raises(ValueError, match="row 4 of X overflow"):
        on_gpu()(cupy.asarray(points))
    points[6, 1] = np.inf
    with pytest.raises(ValueError, match=r"infinite value in column 1 \(row 6\)"):
        on_gpu()(cupy.asarray(points))


def test_a_gap_on_the_gpu_gets_the_answer_that_it_gets_on_the_host(cupy):
    points = POINTS.copy()
    points[6, 1] = np.nan
    found = gpattr.explain(MODEL, cupy.asarray(points), device="cuda")
    assert_same_posterior(found, gpattr.explain(MODEL, points), 1e-10)
    assert np.argwhere(found.gaps).tolist() == [[6, 1]]


def test_a_wrong_array_on_the_gpu_is_refused(cupy):
    points, out, whole = cupy.asarray(POINTS), cupy.empty((9, 3)), cupy.empty((18, 3))
    on_gpu()(points, out=(whole[::2], whole[1::2]))
    assert_within(whole.get()[::2], gpattr.explain(MODEL, POINTS).mean, 1e-10)
    with pytest.raises(ValueError, match="X must hold real numbers; got complex128"):
        on_gpu()(cupy.asarray(POINTS + 1j))
    for wrong, words in (
        (points, "mean overlaps X"),
        ((out, out), "mean and variance overlap"),
        ((whole[:9], whole[4:13]), "mean and variance overlap"),
        ((whole[8:17][::-1], whole[:9]), "mean and variance overlap"),
        (out[:5], r"must have shape \(9, 3\)"),
        (out.astype(np.float32), "must be a float64 array"),
    ):
        with pytest.raises(ValueError, match=words):
            on_gpu()(points, out=wrong)
    with pytest.raises(ValueError, match="X has 2 columns"):
        on_gpu()(points[:, :2])
    with pytest.raises(ValueError, match="out is on a GPU"):
        gpattr.explain(MODEL, POINTS, out=out)

    class Elsewhere:
        def __dlpack_device__(self):
            return 2, 7

    with pytest.raises(ValueError, match="X is on cuda:7"):
        on_gpu()(Elsewhere())


def test_other_arguments_and_the_cpu_take_arrays_from_the_gpu(cupy):
    expected = gpattr.explain(MODEL, POINTS, background=X[:4])
    for name in "cpu", "cuda":
        found = gpattr.Explainer(MODEL, background=cupy.asarray(X[:4]), device=name)
        assert_same_posterior(found(cupy.asarray(POINTS)), expected, 1e-10)
        assert_within(found(cupy.asarray(POINTS[2])).mean, expected.mean[2:3], 1e-10)
        assert found(cupy.asarray(POINTS[:0])).mean.shape == (0, 3)


def test_a_cuda_tensor_is_read_and_written_in_place():
    torch = pytest.importorskip("torch")
    if not (host_cupy.has_a_gpu() and torch.cuda.is_available()):
        pytest.skip("torch has no GPU here")
    points = torch.tensor(POINTS, device="cuda", requires_grad=True)
    on_gpu()(points, out=(out := torch.empty_like(points)))
    assert_within(out.cpu().numpy(), gpattr.explain(MODEL, POINTS).mean, 1e-11)


def test_a_pickle_passes_through_a_machine_without_a_gpu_and_dask_runs_it(monkeypatch):
    stored = pickle.dumps(on_gpu())
    with monkeypatch.context() as patch:
        host_cupy.remove_cupy(patch)
        stored = pickle.dumps(pickle.loads(stored))
    explainer = pickle.loads(stored)
    assert "device='cuda'" in repr(explainer)
    lazy = gpattr.dask.explain(explainer, da.from_array(POINTS, chunks=(2, 3)))
    assert_within(lazy.std.compute(scheduler="threads"), gpattr.explain(MODEL, POINTS).std, 1e-10)


def test_the_command_line_takes_a_device(tmp_path, capsys):
    gpattr.save(MODEL, model := tmp_path / "model.gpattr")
    pd.DataFrame(POINTS, columns=list("abc")).to_csv(points := tmp_path / "in.csv", index=False)

    def explained(device):
        output = tmp_path / f"{device}.parquet"
        status = main(["explain", str(model), str(points), "--device", device, "-o", str(output)])
        return pd.read_parquet(output).to_numpy(float) if status == 0 else None

    assert_within(explained("cuda"), explained("cpu"), 1e-10)
    assert explained("cuda:99") is None and "no such GPU" in capsys.readouterr().err


def test_the_benchmark_compares_the_devices_and_needs_a_card(monkeypatch):
    line = gpu.compare("Small", MODEL, {}, smooth_data(64, 3)[0])
    assert float(line.rpartition(" ")[2].rstrip(".")) < 1e-10 and "times as fast" in line
    host_cupy.remove_cupy(monkeypatch)
    assert "cannot be used" in gpu.main()


def test_slopes_written_on_the_gpu_mark_a_category(cupy):
    result, rows = with_category()
    model, out = result._source.posterior, cupy.empty((len(rows), 2))
    with pytest.warns(gpattr.SlowPathWarning, match="has no GPU code"):
        on_gpu(model).gradient(rows, out=out)
    assert np.isnan(out.get()[:, 1]).all()
    assert_within(out.get()[:, 0], gpattr.Explainer(model).gradient(rows).mean[:, 0], 1e-11)
