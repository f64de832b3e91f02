"""`check` of classifiers, against scikit-learn's scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessClassifier as PeerClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import gpattr
from gpattr.kernels import SquaredExponential
from tests.support.classes import latent, yes_or_no

X, Y = yes_or_no(150)
POINTS, OBSERVED = yes_or_no(300, seed=1)
pytestmark = pytest.mark.filterwarnings("ignore:The probabilities:gpattr.CalibrationWarning")
each_model = pytest.mark.parametrize(
    "model",
    [
        gpattr.GaussianProcessClassifier(SquaredExponential(1.5, 2.0), optimize=False),
        PeerClassifier(optimizer=None),
    ],
    ids=["own", "scikit-learn"],
)


@each_model
def test_two_classes_get_the_scores_of_scikit_learn(model):
    report, expected = gpattr.check(model.fit(X, Y), POINTS, OBSERVED), model.predict_proba(POINTS)
    assert report.log_loss == pytest.approx(log_loss(OBSERVED, expected))
    assert report.auc == pytest.approx(roc_auc_score(OBSERVED, expected[:, 1]))
    assert report.accuracy == pytest.approx(model.score(POINTS, OBSERVED))
    assert f"{report.log_loss:.3f}" in str(report) and len(report.to_frame()) == 300
    predicted, observed, rows = report.reliability
    assert rows @ observed == pytest.approx(np.sum(OBSERVED == "yes"))
    assert rows @ predicted == pytest.approx(expected[:, 1].sum())


@each_model
def test_cross_validation_of_three_classes_matches_scikit_learns(model):
    y = np.digitize(latent(X), [-0.7, 0.7])
    report = gpattr.check(model, X, y, cv=KFold(3))
    expected = cross_val_predict(model, X, y, cv=KFold(3), method="predict_proba")
    assert_allclose(report.probability, expected, atol=1e-8)
    assert report.auc == pytest.approx(roc_auc_score(y, expected, multi_class="ovr"))


@each_model
def test_wrong_probabilities_and_unknown_classes_are_reported(model):
    with pytest.warns(gpattr.CalibrationWarning, match="face value"):
        gpattr.check(model.fit(X, Y), POINTS, OBSERVED[::-1])
    with pytest.raises(ValueError, match="'maybe' at row 1"):
        gpattr.check(model, POINTS[:2], ["yes", "maybe"])


@each_model
def test_the_plot_shows_each_bin(model):
    plot, pyplot = pytest.importorskip("gpattr.plot"), pytest.importorskip("matplotlib.pyplot")
    report = gpattr.check(model.fit(X, Y), POINTS, OBSERVED)
    ax, bins = plot.check(report), np.column_stack(report.reliability[:2])
    assert any(np.array_equal(line.get_xydata(), bins) for line in ax.lines)
    pyplot.close(ax.figure)
