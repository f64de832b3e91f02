import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest

import gpattr
from tests.formats.models import MODELS, training_table
from tests.support.cluster import N_PARTS, Watched, assert_close, assert_frame_holds, run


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
    explainer = gpattr.Explainer(MODELS["sparse"](), "mean")
    table = table[table["kind"] != "b"]  # This model does not know that level.
    local = explainer(table)
    found = gpattr.dask.explain(explainer, dd.from_pandas(table, 3)).compute()
    assert_close(found["age_std_1"].to_numpy(), local.std[:, 0, 1])
    assert_close(found["prediction_0"].to_numpy(), local.prediction[:, 0])
    points = da.from_array(table.assign(id=0).to_numpy(), (30, 4))
    assert_close(gpattr.dask.explain(explainer, points).std.compute(), local.std)


def test_nothing_runs_until_asked_and_a_bad_value_is_located(numeric_model, X, model, table):
    X[23, 1] = table.loc[23, "age"] = np.inf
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


def test_a_lazy_frame_outlives_a_worker(one_worker_dies, model, table, dataset):
    found = gpattr.dask.explain(gpattr.Explainer(model), dd.read_parquet(dataset)).compute()
    assert_frame_holds(found, gpattr.explain(model, table))
