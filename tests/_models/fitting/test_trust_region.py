"""The trust region, on functions whose peaks are known."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from gpattr._models.fitting.coordinates import Coordinates
from gpattr._models.fitting.trust_region import FisherScoring, Quadratic, QuasiNewton

NO_LENGTHS = Coordinates(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


def test_quasi_newton_learns_the_curvature_and_stops_at_the_edge_of_its_box():
    region = QuasiNewton(np.zeros(2), np.eye(2), lambda x: (-rosen(x), -rosen_der(x)))
    assert region.climb(np.full(2, -1.0), np.array([0.5, 1.0]), 1e-12)
    # The valley's floor is y = x². Within 1e-12 of the peak's value is within 1e-6 of its place.
    assert_allclose(region.position, [0.5, 0.25], atol=1e-6)


def test_scoring_corrects_an_information_that_is_too_high():
    def model_at(x, to_beat):
        value = -np.sum((x - 3) ** 2) / 2
        return Quadratic(value, 3 - x, np.diag([1.0, 8.0])) if value > to_beat else None

    scoring = FisherScoring(np.zeros(2), model_at(np.zeros(2), -np.inf), model_at, NO_LENGTHS)
    assert scoring.climb(np.full(2, -9.0), np.full(2, 9.0), 1e-12)
    assert_allclose(scoring.position, 3, atol=1e-5)


def test_scoring_gives_up_where_no_step_gains():
    start = np.zeros(1)
    scoring = FisherScoring(start, Quadratic(0, np.ones(1), np.eye(1)), lambda *_: None, NO_LENGTHS)
    assert not scoring.climb(start - 9, start + 9, 1e-6)
    assert scoring.position == 0
