import pytest

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.command import FEATURES, houses


@pytest.fixture
def table():
    return houses()


@pytest.fixture
def fitted(table):
    kernel = SquaredExponential([900, 80, 2], variance=4e4)
    model = gpattr.GaussianProcess(kernel, noise_variance=400, optimize=False)
    return model.fit(table[FEATURES], table["price"])


@pytest.fixture
def model(fitted, tmp_path):
    gpattr.save(fitted, tmp_path / "model.gpattr")
    return tmp_path / "model.gpattr"


@pytest.fixture
def csv(table, tmp_path):
    table.to_csv(tmp_path / "houses.csv", index=False)
    return tmp_path / "houses.csv"
