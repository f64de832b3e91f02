"""The finite differences that the other tests here rely on."""

import numpy as np
from numpy.testing import assert_allclose

from tests.support.sklearn_models import numeric_stencil


def test_the_stencil_gives_the_known_attributions_of_a_monomial():
    points, weights = numeric_stencil(np.array([2.0, 3.0]), np.zeros(2))
    # From zero, x²y is split in the ratio of its exponents.
    assert_allclose(weights @ (points[:, 0] ** 2 * points[:, 1]), [8, 4], rtol=1e-10)
