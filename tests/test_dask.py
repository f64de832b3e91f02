import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gpattr
from gpattr._cli import main
from gpattr._cli.cluster import explain_dataset
from gpattr._support.atomic import replacing
from tests.formats.models import MODELS, training_table

#: A point's answer depends on its batch only through rounding.
assert_close = partial(assert_allclose, rtol=1e-9, atol=1e-12, equal_nan=False, strict=True)
N_PARTS = 8


@pytest.fixture(scope="module")
def model():
    options = {"noise_variance": 0.05, "optimize": False}
    return gpattr.GaussianProcess(**options).fit(*training_table(40))


@pytest.fixture(scope="module")
def numeric_model():
    X = np.random.default_rng(0).normal(size=(30, 3))
    return gpattr.GaussianProcess(noise_variance=0.05, optimize=False).fit(X, np.sin(X.sum(1)))


@pytest.fixture
def X():
    return np.random.default_rng(1).normal(size=(50, 3))


@pytest.fixture
def table():
    return training_table(10 * N_PARTS)[0]


def assert_frame_holds(frame, result):
    assert_close(frame["prediction"].to_numpy(), result.prediction)
    for statistic in ("mean", "std"):
        columns = [f"{name}_{statistic}" for name in result.feature_names]
        assert_close(frame[columns].to_numpy(), getattr(result, statistic))


# Arrays and data frames


@pytest.mark.parametrize("chunks", [(50, 3), (7, 2), ((20, 0, 1, 29), 1)])
def test_an_array_gives_the_local_answers_however_it_is_cut(numeric_model, X, chunks):
    explainer = gpattr.Explainer(numeric_model, uncertainty="covariance", groups={"g": [0, 2]})
    lazy, local = gpattr.dask.explain(explainer, da.from_array(X, chunks)), explainer(X)
    gathered = lazy.compute()
    assert lazy.feature_names == gathered.feature_names == ["g", "x1"]
    for name in ("mean", "variance", "std", "covariance", "prediction", "base_value"):
        assert getattr(lazy, name).shape == getattr(local, name).shape
        assert_close(getattr(lazy, name).compute(), getattr(local, name))
        assert_close(getattr(gathered, name), getattr(local, name))
    assert_close(lazy.mean[25:30, 1].compute(), local.mean[25:30, 1])
    assert_close(gathered.regroup({}).std, local.regroup({}).std)


def test_an_array_of_unknown_length_works(numeric_model, X):
    explainer, points = gpattr.Explainer(numeric_model), da.from_array(X, (9, 3))
    lazy = gpattr.dask.explain(explainer, points[points[:, 0] > 0])
    assert_close(lazy.std.compute(), explainer(X[X[:, 0] > 0]).std)
    assert len(lazy.compute()) == np.sum(X[:, 0] > 0)


def test_means_only_says_why_there_is_no_std(numeric_model, X, model, table):
    lazy = gpattr.dask.explain(gpattr.Explainer(numeric_model, uncertainty="none"), da.asarray(X))
    with pytest.raises(gpattr.UncertaintyUnavailableError, match="not computed"):
        _ = lazy.std
    frame = gpattr.dask.explain(gpattr.Explainer(model, uncertainty="none"), dd.from_pandas(table))
    assert list(frame.columns) == ["age_mean", "höhe_mean", "kind_mean", "prediction"]


def test_a_frame_is_matched_by_name_and_keeps_its_index_and_partitions(model, table):
    table = table.set_axis(pd.date_range("2020", periods=len(table), name="day"))
    frame = dd.from_pandas(table[["kind", "höhe", "age"]].assign(note="text"), npartitions=5)
    lazy = gpattr.dask.explain(gpattr.Explainer(model), frame)
    found = lazy.compute()
    assert lazy.divisions == frame.divisions
    assert found.index.equals(table.index)
    assert lazy.dtypes.equals(found.dtypes)
    assert_frame_holds(found, gpattr.explain(model, table))
    assert_frame_holds(lazy.head(3), gpattr.explain(model, table[:3]))
    assert_frame_holds(lazy.tail(3), gpattr.explain(model, table[-3:]))


def test_empty_partitions_and_a_model_without_names_work(numeric_model, X):
    frame = dd.from_pandas(pd.DataFrame(X, columns=["c", "a", "b"]).sort_values("a"), 5, sort=False)
    frame = frame[frame["a"] > 0]
    found = gpattr.dask.explain(gpattr.Explainer(numeric_model), frame).compute()
    assert_frame_holds(found, gpattr.explain(numeric_model, frame.compute()))


def test_several_outputs_work(table):
    explainer = gpattr.Explainer(MODELS["sparse"]())
    local = explainer(table)
    found = gpattr.dask.explain(explainer, dd.from_pandas(table, 3)).compute()
    assert_close(found["age_std_1"].to_numpy(), local.std[:, 0, 1])
    assert_close(found["prediction_0"].to_numpy(), local.prediction[:, 0])
    points = da.from_array(table.assign(id=0).to_numpy(), (30, 4))
    assert_close(gpattr.dask.explain(explainer, points).std.compute(), local.std)


def test_nothing_runs_until_asked_and_a_bad_value_is_located(numeric_model, X, model, table):
    X[23, 1] = table.loc[23, "age"] = np.nan
    array = gpattr.dask.explain(gpattr.Explainer(numeric_model), da.from_array(X, (10, 3)))
    frame = gpattr.dask.explain(gpattr.Explainer(model), dd.from_pandas(table, chunksize=10))
    with pytest.raises(ValueError, match=r"block 2.*column 1 \(row 3"):
        array.mean.compute()
    with pytest.raises(ValueError, match=r"partition 2.*'age' \(row 3"):
        frame.compute()


def test_mistakes_are_refused_before_any_work(numeric_model, X, model, table):
    explainer = gpattr.Explainer(numeric_model)
    for arguments, words in [
        ((numeric_model, da.asarray(X)), r"gpattr\.Explainer"),
        ((explainer, X), "not a Dask array"),
        ((explainer, da.asarray(X[:, 0])), "two axes"),
        ((explainer, da.asarray(X[:, :2])), "2 columns"),
        ((gpattr.Explainer(model), dd.from_pandas(table.drop(columns="age"))), "'age'"),
    ]:
        with pytest.raises(ValueError, match=words):
            gpattr.dask.explain(*arguments)
    with pytest.raises(gpattr.TooLargeError, match="to_zarr"):
        gpattr.dask.explain(explainer, da.zeros((10**12, 3), chunks=(10**11, 3))).compute()


@pytest.mark.parametrize("options", [{}, {"tol": 1e-3}, {"groups": {"both": ["age", "kind"]}}])
def test_an_explainer_pickles(model, table, options):
    explainer = gpattr.Explainer(model, background=table[:3], **options)
    copy = pickle.loads(pickle.dumps(explainer))
    assert np.array_equal(copy(table).std, explainer(table).std)


def test_joblib_processes_give_the_local_answers(model, table):
    explainer = gpattr.Explainer(model, {"age": 1.0})
    # max_nbytes=0 hands every array over as a read-only memory map, as for a large model.
    halves = joblib.Parallel(n_jobs=2, max_nbytes=0)(
        joblib.delayed(explainer)(half) for half in (table[:40], table[40:])
    )
    assert_close(np.vstack([half.std for half in halves]), explainer(table).std)


# A cluster of worker processes


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    workers = {"n_workers": 2, "threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(processes=True, **loopback, **workers) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


class Watched(gpattr.Explainer):
    """Notes which processes receive it, and how many threads each call may use."""

    def note(self, event):
        with open(self.log, "a") as log:
            print(os.getpid(), event, file=log)

    def __setstate__(self, state):
        vars(self).update(state)
        self.note("received")

    def __call__(self, X, **options):
        self.note(f"threads={options.get('n_threads')}")
        return super().__call__(X, **options)


@pytest.mark.parametrize("kind", ["array", "frame", "files"])
def test_each_worker_receives_the_model_once_and_runs_one_thread_a_task(
    kind, client, model, table, dataset, tmp_path
):
    explainer = Watched(model, n_threads=4)
    explainer.log = tmp_path / "log"
    local = gpattr.explain(model, table)
    if kind == "array":
        lazy = gpattr.dask.explain(explainer, da.from_array(table.to_numpy(), (10, 3)))
        assert_close(dask.compute(lazy.mean, lazy.std), (local.mean, local.std))
    elif kind == "frame":
        lazy = gpattr.dask.explain(explainer, dd.read_parquet(dataset))
        assert_frame_holds(lazy.compute(), local)
    else:
        run(client, dataset, explainer)
    events = [line.split() for line in explainer.log.read_text().splitlines()]
    workers = {str(pid) for pid in client.run(os.getpid).values()}
    received = [pid for pid, event in events if pid in workers and event == "received"]
    assert 1 <= len(received) == len(set(received))
    calls = [event for pid, event in events if pid in workers and event != "received"]
    assert calls == ["threads=1"] * N_PARTS


class KillOnce(distributed.WorkerPlugin):
    """Kills the first worker that begins its fourth task, which is midway through any run here."""

    name = "kill-once"

    def __init__(self, marker):
        self.marker, self.begun = marker, 0

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.begun == 4:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def one_worker_dies(client, tmp_path):
    client.register_plugin(KillOnce(tmp_path / "killed"))
    yield
    client.wait_for_workers(2, timeout=120)
    client.unregister_worker_plugin(KillOnce.name)
    assert (tmp_path / "killed").exists()


def test_a_lazy_frame_outlives_a_worker(one_worker_dies, model, table, dataset):
    found = gpattr.dask.explain(gpattr.Explainer(model), dd.read_parquet(dataset)).compute()
    assert_frame_holds(found, gpattr.explain(model, table))


# Partitioned data sets


@pytest.fixture
def dataset(table, tmp_path):
    folder = tmp_path / "points"
    folder.mkdir()
    for part in range(N_PARTS):
        table[10 * part : 10 * part + 10].to_parquet(folder / f"part.{part}.parquet", index=False)
    return folder


def explain_file(explainer, source, target, n_threads):
    result = explainer(pd.read_parquet(source), n_threads=n_threads)
    with replacing(target) as temporary:
        pd.DataFrame({"prediction": result.prediction}).to_parquet(temporary)
    return source.name


def run(client, dataset, explainer, output=None, explain_file=explain_file, **options):
    """The names of the partitions that were written."""
    parts, output = sorted(dataset.rglob("*.parquet")), output or dataset.with_name("out")
    address, fingerprint = client.scheduler.address, {"model": "abc", **options}
    return explain_dataset(address, explainer, parts, output, explain_file, fingerprint, False)


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_does_only_what_is_missing_damaged_or_changed(client, dataset, model, table):
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    assert len(run(client, dataset, explainer)) == N_PARTS
    assert run(client, dataset, explainer) == []
    (out / "part.1.parquet").unlink()
    (out / "part.2.parquet").write_bytes(b"PAR1")
    (out / ".part.3.parquet.0123.partial").write_bytes(b"PAR1")
    table[:5].to_parquet(dataset / "part.4.parquet", index=False)
    table[:5].to_parquet(dataset / "part.9.parquet", index=False)
    assert run(client, dataset, explainer) == [f"part.{part}.parquet" for part in (1, 2, 4, 9)]
    assert (out / "_SUCCESS").exists() and not list(out.glob(".*"))
    expected = model.predict(pd.read_parquet(dataset))
    for read in (pd.read_parquet, pl.read_parquet, lambda path: dd.read_parquet(path).compute()):
        assert_close(read(out)["prediction"].to_numpy(), expected)


def test_a_bad_row_keeps_the_other_partitions_and_the_earlier_output(client, dataset, model, table):
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    run(client, dataset, explainer)
    earlier = (out / "part.0.parquet").read_bytes()
    table[:10].assign(age=np.nan).to_parquet(dataset / "part.0.parquet")
    (out / "part.7.parquet").unlink()
    with pytest.raises(ValueError, match=r"(?s)part\.0\.parquet: .*'age'.*1 of 2 partitions"):
        run(client, dataset, explainer)
    assert not (out / "_SUCCESS").exists()
    assert (out / "part.0.parquet").read_bytes() == earlier
    table[:10].to_parquet(dataset / "part.0.parquet")
    assert run(client, dataset, explainer) == ["part.0.parquet"]


def test_other_options_are_refused_once_there_are_results(client, dataset, model, numeric_model):
    with pytest.raises(ValueError, match="8 of 8 partitions failed"):
        run(client, dataset, gpattr.Explainer(numeric_model), model="wrong")
    explainer, out = gpattr.Explainer(model), dataset.with_name("out")
    run(client, dataset, explainer, groups={"a": [0], "b": [1]})
    before = state(out)
    for options, words in [
        ({"model": "other", "groups": {"a": [0], "b": [1]}}, "model"),
        ({"groups": {"b": [1], "a": [0]}}, "groups"),
        ({}, "groups"),
    ]:
        with pytest.raises(ValueError, match=rf"changed: {words}\)"):
            run(client, dataset, explainer, **options)
    assert state(out) == before


def test_the_output_of_a_removed_input_is_neither_kept_in_silence_nor_deleted(
    client, dataset, model
):
    run(client, dataset, gpattr.Explainer(model))
    (dataset / "part.3.parquet").unlink()
    with pytest.raises(ValueError, match=r"no input.*part\.3\.parquet"):
        run(client, dataset, gpattr.Explainer(model))
    assert (dataset.with_name("out") / "part.3.parquet").exists()


def test_an_output_never_overwrites_an_input_or_other_files(client, dataset, model, tmp_path):
    (tmp_path / "link").symlink_to(dataset)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/part.0.parquet").write_text("mine")
    before = state(tmp_path)
    for output, words in [
        (dataset, "overwrites an input"),
        (tmp_path, "overwrites an input"),
        (tmp_path / "link", "overwrites an input"),
        (dataset / "part.0.parquet", "is a file"),
        (tmp_path / "notes", "not from a gpattr run"),
    ]:
        with pytest.raises(ValueError, match=words):
            run(client, dataset, gpattr.Explainer(model), output)
    assert state(tmp_path) == before


def test_folders_of_a_data_set_are_mirrored_and_paths_may_be_relative(
    client, model, table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    dataset = type(tmp_path)("years")
    for year in (2023, 2024):
        (dataset / f"year={year}").mkdir(parents=True)
        table.to_parquet(dataset / f"year={year}/0.parquet")
        assert len(run(client, dataset, gpattr.Explainer(model))) == 1
    assert list(pd.read_parquet("out")["year"]) == [2023] * len(table) + [2024] * len(table)


def explain_and_edit(explainer, source, target, n_threads):
    explain_file(explainer, source, target, n_threads)
    pd.read_parquet(source)[:3].to_parquet(source)


def test_an_input_edited_during_the_run_is_not_marked_finished(client, dataset, model):
    with pytest.raises(ValueError, match="changed during the run"):
        run(client, dataset, gpattr.Explainer(model), explain_file=explain_and_edit)
    assert not (dataset.with_name("out") / "_SUCCESS").exists()


@pytest.mark.parametrize("form", ["tcp://{}:{}", "http://{}:{}", "{}", "{}:port", "{}:99999"])
def test_a_wrong_address_is_named(form, dataset, model):
    parts, out = sorted(dataset.iterdir()), dataset.with_name("out")
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        ours.bind(("127.0.0.1", 0))
        address = form.format(*ours.getsockname())
        with pytest.raises(ValueError, match=f"No Dask scheduler answers at {address}"):
            explain_dataset(address, gpattr.Explainer(model), parts, out, explain_file, {})
    assert not out.exists()


# gpattr explain --scheduler


@pytest.fixture
def command(cluster, model, dataset, tmp_path):
    gpattr.save(model, tmp_path / "model.gpattr")
    arguments = ["explain", tmp_path / "model.gpattr", dataset, "-o", tmp_path / "out"]
    return [*map(str, arguments), "--scheduler", cluster.scheduler_address]


def test_the_command_equals_a_local_run_though_a_worker_is_killed(
    one_worker_dies, command, model, table, tmp_path
):
    options = ["--keep", "kind", "--baseline", "age=1", "--uncertainty", "covariance"]
    assert main([*command, *options]) == 0
    assert main([*command[:3], "-o", str(tmp_path / "local.parquet"), *options]) == 0
    found = pd.read_parquet(tmp_path / "out")
    pd.testing.assert_frame_equal(found, pd.read_parquet(tmp_path / "local.parquet"), rtol=1e-9)
    assert_frame_holds(found, gpattr.explain(model, table, {"age": 1}))
    assert (tmp_path / "out/_SUCCESS").exists()


class Gate(distributed.WorkerPlugin):
    """Once two partitions are written, holds up each worker until it is opened."""

    name = "gate"

    def __init__(self, out, opened):
        self.out, self.opened = out, opened

    def transition(self, key, start, finish, **_):
        if finish == "memory" and len(list(self.out.glob("*.parquet"))) >= 2:
            wait_until(self.opened.exists)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_killed_command_continues_with_the_unfinished_partitions(
    client, command, model, table, tmp_path, capsys
):
    out, opened = tmp_path / "out", tmp_path / "opened"
    client.register_plugin(Gate(out, opened))
    script = "import sys; from gpattr._cli import main; main(sys.argv[1:])"
    process = subprocess.Popen([sys.executable, "-c", script, *command])
    try:
        wait_until(lambda: process.poll() is not None or len(list(out.glob("*/receipts/*"))) >= 2)
    finally:
        process.kill()
        process.wait()
        wait_until(lambda: not client.cluster.scheduler.tasks)
        opened.touch()
        client.unregister_worker_plugin(Gate.name)
    wait_until(
        lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
    )
    before = {path: stamp for path, stamp in state(out).items() if path.suffix == ".parquet"}
    assert 2 <= len(before) < N_PARTS and not (out / "_SUCCESS").exists()
    assert main(command) == 0
    assert f"{len(before)} were done before" in capsys.readouterr().err
    assert before.items() < state(out).items()
    assert_frame_holds(pd.read_parquet(out), gpattr.explain(model, table))


def test_the_command_refuses_to_continue_with_another_model_or_option(command, tmp_path, capsys):
    assert main(command) == 0
    before = state(tmp_path / "out")
    for option in (["--baseline", "age=1"], ["--uncertainty", "none"], ["--keep", "age"]):
        assert main([*command, *option]) == 1
        assert f"changed: {option[0][2:]})" in capsys.readouterr().err
    assert main([*command, "--threads", "2"]) == 0
    gpattr.save(MODELS["linear"](), tmp_path / "model.gpattr")
    assert main(command) == 1
    assert "changed: model)" in capsys.readouterr().err
    assert state(tmp_path / "out") == before
