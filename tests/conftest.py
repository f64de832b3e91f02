import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    # Collection imports torch and more. Their objects live to the end, so searching them for
    # garbage, now or later, only costs time.
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("cuda"):
            item.fixturenames.insert(0, "cupy")


@pytest.fixture
def cupy(monkeypatch):
    """CuPy itself on a machine with a GPU, and otherwise its stand-in."""
    from tests.support.host_cupy import real_or_stand_in

    return real_or_stand_in(monkeypatch)


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("GPATTR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("Set GPATTR_DATA to a folder of UCI data sets; docs/paper.md lists the files.")
    return Path(folder)


@pytest.fixture(scope="module")
def cluster():
    from tests.support.cluster import local_cluster

    with local_cluster(processes=True, n_workers=2, threads_per_worker=1) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.fixture
def one_worker_dies(client, tmp_path):
    from tests.support.cluster import KillOnce

    client.register_plugin(KillOnce(tmp_path / "killed"))
    yield
    client.wait_for_workers(2, timeout=120)
    client.unregister_worker_plugin(KillOnce.name)
    assert (tmp_path / "killed").exists()


@pytest.fixture
def dataset(table, tmp_path):
    folder = tmp_path / "points"
    folder.mkdir()
    for part in range(len(table) // 10):
        table[10 * part : 10 * part + 10].to_parquet(folder / f"part.{part}.parquet", index=False)
    return folder
