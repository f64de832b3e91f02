"""The benchmark suite's own logic. No test here depends on a time."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import cost_model, peers, report
from benchmarks.__main__ import fair_environment, main
from benchmarks.records import Case, Run, Target, Timing


def case(seconds, error=0.0):
    timings = [Timing("ours", seconds, 100, error, 1e-7), Timing("peer", 1.0, 10)]
    return Case("Peers", "Work", 512, 10, timings)


@pytest.mark.parametrize(
    ("measure", "bound", "timed", "verdict"),
    [
        ("time", 0.5, case(4.0), "met"),
        ("time", 0.5, case(6.0), "missed"),
        ("speed", 2, case(4.0), "met"),
        ("speed", 2, case(6.0), "missed"),
        ("speed", 2, case(1.0, error=1e-3), "missed (inaccurate)"),
        ("speed", 2, case(1.0, error=math.nan), "missed (inaccurate)"),
    ],
)
def test_a_target_is_judged_for_each_point_and_only_if_accurate(measure, bound, timed, verdict):
    timed.targets = [Target("Work", "ours", "peer", measure, bound)]
    assert f"| {verdict} |" in report.markdown(Run([timed]))


def test_the_cost_model_recovers_known_costs():
    sizes = np.random.default_rng(0).integers(1, 1000, (12, 3))
    N, D, P = sizes.T.astype(float)
    terms = {"1": (0, 0, 0), "P·N": (1, 0, 1), "P·N·D": (1, 1, 1)}
    fit = cost_model.fit("", "", terms, sizes, 1e-4 + 2e-9 * P * N + 1e-10 * P * N * D)
    assert_allclose(list(fit.coefficients.values()), [1e-4, 2e-9, 1e-10], rtol=1e-6)
    assert cost_model.fit("", "", terms, sizes[:3], np.ones(3)) is None


def test_shapley_values_of_a_product_of_two_features():
    found = peers.shapley_values(np.ones(1), np.array([[5.0, 7.0]]), np.array([[2.0, 3.0]]))
    assert_allclose(found, [(5 - 2) * (7 + 3) / 2, (7 - 3) * (5 + 2) / 2])


def test_a_missing_peer_is_skipped_by_name(monkeypatch):
    monkeypatch.setattr(peers, "is_installed", lambda module: False)
    with pytest.raises(pytest.skip.Exception, match="scikit-learn is not installed"):
        peers.require("sklearn.gaussian_process")


def test_peers_get_one_thread_and_their_own_choice_of_blas_kernels():
    environment = fair_environment({"OPENBLAS_CORETYPE": "Nehalem", "OMP_NUM_THREADS": "8"})
    assert "OPENBLAS_CORETYPE" not in environment and environment["OMP_NUM_THREADS"] == "1"


def test_the_command_writes_a_table_and_a_plot(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    assert main(["--quick", "-k", "means_against_the_reference", "--out", str(tmp_path)]) == 0
    assert "| NumPy reference |" in (tmp_path / "results.md").read_text(encoding="utf-8")
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
