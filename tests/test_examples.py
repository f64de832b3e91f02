"""The paper's experiments, and the code in the docs."""

import os
import re
import runpy
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpattr
from benchmarks.sensitivity import truth
from tests.support import ROOT
from tests.support.runs import hushed

EXAMPLES = ROOT / "examples"
NUMBER = r"-?\d+\.\d+"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a script in this process, which has its imports already, and returns what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name):
        monkeypatch.setattr(sys, "argv", [f"{name}.py", "--quick"])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert plt.imread(f"figures/{name}.png")[..., :3].std() > 0.05  # It is not blank.
        return capsys.readouterr().out

    yield run
    plt.close("all")


def attributions(text):
    """(2, n): every printed "mean ± std"."""
    return np.array(re.findall(f"({NUMBER}) ± ({NUMBER})", text), dtype=float).T


def likelihoods(text):
    return [float(found) for found in re.findall(f"likelihood: ({NUMBER})", text)]


def test_taipei_housing_gives_the_papers_figures(run, data_folder):
    text = run("taipei_housing")
    paper = [[0.08, 0.42, -4.88, -0.20, -1.87, 0.00], [0.03, 0.17, 1.67, 0.52, 1.62, 0.00]]
    assert_allclose(attributions(text), paper, atol=0.03)
    assert likelihoods(text) == [-1270.80] and "row 262" in text and "I-Cheng Yeh" in text


def test_breast_cancer_gives_the_papers_figures_and_as_good_an_optimum(run, data_folder):
    text = run("breast_cancer")
    paper = [[17.4, -8.0, 4.2, -0.9, -2.4, 14.7, 7.7], [7.6, 2.9, 2.0, 0.5, 1.7, 7.0, 3.6]]
    assert_allclose(attributions(text)[:, :7], paper, atol=0.06)  # they have one decimal
    seven, thirty = likelihoods(text)
    assert seven == -732.63 and thirty >= -732.55
    assert float(re.search(f"patients: ({NUMBER})", text)[1]) > 0.8


def test_the_simulation_errs_by_about_its_error_bars(run):
    text = run("simulation")
    errors = np.array(re.findall(f"error ({NUMBER}), mean std ({NUMBER})", text), dtype=float)
    assert errors.shape == (2, 2)
    assert np.all(errors[:, 0] < 2.5 * errors[:, 1]) and np.all(errors[:, 1] < 1)


def test_random_features_approach_the_exact_attribution(run, data_folder):
    with pytest.warns(gpattr.CalibrationWarning):  # The figure shows how poor single draws are.
        exact, ten, _, hundred = attributions(run("random_features")).T
    assert abs(hundred[0] - exact[0]) < abs(ten[0] - exact[0])
    assert_allclose(hundred, exact, atol=0.3 * exact[1])


def test_each_quadrature_rule_reaches_the_exact_value_at_its_order(run, data_folder):
    text = run("quadrature")
    for rule, order in [("right-hand", 1), ("trapezoid", 2), ("Simpson", 4)]:
        errors = np.array(re.search(f"{rule}(.*)", text)[1].split(), dtype=float)
        # From 8 to 64 steps: past the first terms, and short of rounding error.
        assert np.log2(errors[2] / errors[5]) / 3 == pytest.approx(order, abs=0.1)


def test_a_missing_data_file_is_named_with_its_source(tmp_path):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, EXAMPLES / "quadrature.py"],
        cwd=tmp_path,
        env=os.environ | {"GPATTR_DATA": str(tmp_path), "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.search("GPATTR_DATA.*winequality-red.csv.*doi.org", done.stderr)


def run_page(name):
    page, variables = (ROOT / "docs" / name).read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), variables)
    return page, variables


def test_the_guides_worked_case_splits_as_it_says():
    page, variables = run_page("guide.md")
    results = variables["gradients"], variables["shapley"]
    means, stds = np.hstack([[result.mean[0], result.std[0]] for result in results])
    assert_allclose(means, [2 / 3, 1 / 3, 1 / 2, 1 / 2], atol=0.02)  # the noise in y
    assert_allclose(attributions(page)[:, -4:], [means, stds], atol=0.001)


def test_the_page_on_shapley_values_finds_the_one_pair():
    matrix = run_page("shapley.md")[1]["matrix"]
    plt.close("all")
    sizes = np.abs(matrix.mean).mean(axis=0)
    assert sizes[1, 2] > 10 * sizes[0, 1:].max()


def test_the_page_on_plots_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("plots.md")
    plt.close("all")
    assert (tmp_path / "waterfall.pdf").stat().st_size > 1000


def test_the_page_on_error_bars_has_a_model_that_passes_its_check():
    report = run_page("error-bars.md")[1]["report"]
    plt.close("all")
    assert 0.9 < report.coverage < 0.99


def test_the_page_on_the_default_fit_finds_its_typing_error():
    page, variables = run_page("default-fit.md")
    assert variables["model"].discounted_rows_.tolist() == [17]
    assert str(variables["model"]).splitlines()[1] in page


def test_the_page_of_questions_recovers_the_terms_of_its_target():
    variables = run_page("questions.md")[1]
    X, slopes, change = (variables[name] for name in ("X", "slopes", "change"))
    assert np.all(np.abs(slopes.mean[:, 0] - np.cos(X[:, 0])) < 3 * slopes.std[:, 0])
    true_change = np.sin(change.grid) - np.sin(X[:, 0]).mean()
    assert np.all(np.abs(change.mean - true_change) < 3 * change.std) and change.std.max() < 0.2


def test_the_worked_examples_give_their_figures(tmp_path, monkeypatch):
    pytest.importorskip("ax")
    monkeypatch.chdir(tmp_path)
    with hushed():
        page, found = run_page("examples.md")
        ((own, std),) = found["client"].predict([found["candidate"]])[0].values()
    plt.close("all")
    assert plt.imread("report.png")[..., :3].std() > 0.05 and "16 ± 4" in page
    assert_allclose([found["report"].r2, found["report"].coverage], [0.53, 0.96], atol=0.02)
    # Another processor draws other hyperparameters.
    assert_allclose([found["contrast"].mean[-1], found["contrast"].std[-1]], [16, 4], atol=1)
    assert_allclose([why.prediction[0] for why in found["why"]], [own, std], rtol=1e-6)


def test_the_page_on_optimisers_finds_the_best_solvent_in_each_run():
    with hushed():
        found = run_page("optimisers.md")[1]
    for name in "client", "campaign", "strategy", "optimizer", "study":
        effect = gpattr.Explainer(found[name]).effect("solvent")
        assert effect.grid[effect.mean.argmax()] == "ether"


def test_the_readmes_example_recovers_the_terms_of_its_target():
    variables = run_page("../README.md")[1]
    X, result = variables["X"], variables["result"]
    terms = np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2, 0 * X[:, 2]])
    assert np.abs(result.mean - (terms - terms.mean(axis=0))).mean() < 0.05  # half the noise


def test_the_simulator_study_holds_the_boreholes_indices():
    variables = run_page("sensitivity.md")[1]
    plt.close("all")
    (low, high), expected = variables["result"].total.interval(), truth("borehole")[1]
    assert np.all((low - 0.005 < expected) & (expected < high + 0.005))
    assert variables["measured"].total.mean[0] < 0.2
