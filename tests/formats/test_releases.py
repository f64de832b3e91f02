"""Programs, pickles and cluster runs from every release keep working."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpattr
from gpattr._cli import main
from tests.formats import cluster, interface
from tests.formats.models import answers, points, training_table
from tests.support.background import assert_stands_for
from tests.support.cluster import local_cluster

FOLDER = Path(__file__).parent
#: Each has an upgrade step in CHANGELOG.md.
CHANGED_DEFAULTS = {
    "gpattr.BayesianLinearRegression": {"prior_covariance": "None"},
    "gpattr.RandomFeatureGP": {"n_frequencies": "None", "n_draws": "None", "random_state": "0"},
}
every_release = pytest.mark.parametrize("release", [FOLDER / "release-0e2ddde"], ids=["0e2ddde"])
pytestmark = pytest.mark.filterwarnings("ignore::gpattr.SlowPathWarning")


def stored(*names):
    files = sorted(file for name in names for file in FOLDER.glob(f"*/{name}"))
    return pytest.mark.parametrize("file", files, ids=lambda p: f"{p.parent.name}-{p.name}")


def opened(file):
    return pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else gpattr.load(file)


@stored("*.pickle", "sparse_gp.gpattr", "classifier.gpattr", "kernel_ridge.gpattr")
def test_a_stored_model_still_gives_its_answers(file):
    model = opened(file)
    expected, found = json.loads(file.with_suffix(".json").read_text()), answers(model, points())
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        # Another processor rounds differently.
        assert_allclose(found[name], values, rtol=1e-8, atol=1e-11)
    assert_allclose(model.predict(points()), expected["prediction"], rtol=1e-8)


@stored("custom_kernel.pickle", "own_mean.pickle", "random_features.pickle", "linear.pickle")
def test_a_pickled_estimator_prints_and_fits_again(file):
    model = opened(file)
    assert repr(model).startswith(type(model).__name__)
    likelihood, (mean, std) = model.log_marginal_likelihood_, model.predict(points(), True)
    # The custom kernel's likelihood has a long ridge, which some processors climb further.
    assert model.fit(*training_table()).log_marginal_likelihood_ > likelihood - 1e-3
    assert np.all(np.abs(model.predict(points()) - mean) < 0.05 * std)


@stored(
    "exact.[gp]*", "own_mean.pickle", "draws.pickle", "classifier.gpattr", "kernel_ridge.gpattr"
)
def test_a_model_stored_without_a_background_takes_one_from_its_training_rows(file):
    model, X = opened(file), training_table()[0]
    result = assert_stands_for(model, X, model.predict(X))
    assert result.measured_from.endswith("stand for the training table")
    for age, height, kind in result.baseline:
        assert (
            np.isclose(X["age"], age) & np.isclose(X["höhe"], height) & (X["kind"] == kind)
        ).any()


@stored("sparse_gp.[gp]*", "random_features.[gp]*")
def test_one_that_lacks_its_training_rows_takes_the_mean_and_says_so(file):
    with pytest.warns(gpattr.BaselineWarning, match="against the training mean"):
        result = gpattr.explain(opened(file), points())
    assert_allclose(result.mean, json.loads(file.with_suffix(".json").read_text())["mean"])
    assert "against the training mean" in repr(result)


@every_release
def test_a_half_finished_cluster_run_continues(release, tmp_path, capsys):
    folder = tmp_path / "run"
    cluster.restore(release / "cluster", folder)
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("out/*/*.parquet")}
    with local_cluster(n_workers=1, threads_per_worker=1) as workers:
        assert main(cluster.command(folder, workers)) == 0
    assert "in 2 partitions" in capsys.readouterr().err and (folder / "out/_SUCCESS").exists()
    assert len(finished) == 2
    assert finished == {path: path.stat().st_mtime_ns for path in finished}

    table, found = (pd.read_parquet(folder / name) for name in ("points", "out"))
    expected = gpattr.explain(gpattr.load(folder / "model.gpattr"), table, **cluster.OPTIONS)
    assert_allclose(found[["size_mean", "kind_mean"]], expected.mean, rtol=1e-8)
    assert_allclose(found[["size_low", "kind_low"]], expected.interval(0.9)[0], rtol=1e-7)
    assert list(found["kind"]) == list(table["kind"])


def assert_takes_the_same_calls(now, then, name):
    """New parameters have defaults, and push no old one from its position."""
    by_position = [p for p in then if p[1] != "KEYWORD_ONLY" and p[1] != "VAR_KEYWORD"]
    assert now[: len(by_position)] == by_position, name
    changed = CHANGED_DEFAULTS.get(name, {})
    then = [[key, kind, changed.get(key, default)] for key, kind, default in then]
    assert all(parameter in now for parameter in then), name
    added = [parameter for parameter in now if parameter not in then]
    assert all(default is not None or kind.startswith("VAR") for _, kind, default in added), name


@every_release
def test_every_public_name_and_signature_stays(release):
    now = interface.python_interface()
    for name, then in json.loads((release / "python_interface.json").read_text()).items():
        assert set(then.get("bases", ())) <= set(now[name].get("bases", ())), name
        assert_takes_the_same_calls(
            now[name].get("parameters", []), then.get("parameters", []), name
        )
        for member, parameters in then.get("members", {}).items():
            assert_takes_the_same_calls(
                now[name]["members"][member] or [], parameters or [], f"{name}.{member}"
            )


@every_release
def test_every_command_and_flag_stays(release):
    now = interface.command_line()
    for command, flags in json.loads((release / "command_line.json").read_text()).items():
        required = [flag for flag, entry in now[command].items() if entry["required"]]
        assert required == [flag for flag, entry in flags.items() if entry["required"]]
        for flag, then in flags.items():
            found = now[command][flag]
            assert set(then.pop("choices")) <= set(found.pop("choices")), (command, flag)
            if then["values"] is None and found["values"] == "+":  # One value is still taken.
                found["values"] = None
            if (flag, then["default"]) == ("--model", "exact"):  # And sparse where that refused.
                then["default"] = None
            assert found == then, (command, flag)


def test_every_public_name_is_documented():
    modules = gpattr, gpattr.kernels, gpattr.plot, gpattr.dask
    assert all(getattr(module, name).__doc__ for module in modules for name in module.__all__)
