"""What every basis offers."""

import pickle

import numpy as np
import pytest

from gpattr._posterior import FourierBasis, KernelBasis, LinearBasis
from gpattr.kernels import Linear, Matern, Periodic
from tests.support.numerics import assert_within, smooth_data

X = smooth_data(5, 3)[0]
BASES = {
    "kernel": KernelBasis(Matern() * Periodic(period=4.0) + Linear() + 2, X + 0.5),
    "no centres": KernelBasis(Matern(), X[:0]),
    "fourier": FourierBasis(X[:4], X[4]),
    "linear": LinearBasis(X[0]),
}
every_basis = pytest.mark.parametrize("basis", BASES.values(), ids=BASES)


@every_basis
def test_slopes_match_finite_differences(basis):
    expected = np.stack(
        [(basis(X + step) - basis(X - step)) / 2e-5 for step in 1e-5 * np.eye(3)], 1
    )
    # The error is about the square of the step.
    assert_within(basis.slopes(X), expected, 1e-8)


@every_basis
def test_what_was_derived_from_a_basis_stays_out_of_its_pickle(basis):
    basis = pickle.loads(before := pickle.dumps(basis))
    assert len(basis.varying_terms) <= len(basis.terms)
    assert basis.landmarks.shape == (max(1, len(basis.centres)), 3)
    assert len(pickle.dumps(basis)) == len(before)
