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


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("GPATTR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("Set GPATTR_DATA to a folder of UCI data sets; docs/data.md lists the files.")
    return Path(folder)
