"""The sampler, on a density whose peaks and moments are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpattr._models.fitting.sampling import Chain, Peaks, split_r_hat

MEANS = np.array([[-6.0, 0.0], [5.0, 3.0]])
STDS = np.array([[0.2, 1.0], [1.5, 0.3]])
SHARES = np.array([0.3, 0.7])


class TwoPeaks:
    prior_mean, prior_std, exchangeable = np.array([1.0, -1.0]), np.full(2, 4.0), np.arange(2)

    def value(self, position):
        return self.value_and_gradient(position)[0]

    def value_and_gradient(self, position):
        z = (position - MEANS) / STDS
        logs = np.log(SHARES / STDS.prod(axis=1)) - (z**2).sum(axis=1) / 2
        value = np.logaddexp(*logs)
        return value, np.exp(logs - value) @ (-z / STDS)


def test_a_chain_visits_separate_peaks_by_their_mass_though_it_misjudges_them():
    peaks = Peaks.of(
        MEANS + 0.1, np.array([np.diag(1.5 / STDS[0] ** 2), np.diag(0.6 / STDS[1] ** 2)])
    )
    chain = Chain(TwoPeaks(), peaks, MEANS[0], np.random.default_rng(0), np.full(2, 0.6))
    draws = np.array([chain.advance() for _ in range(2500)])
    is_second = draws[:, 0] > -3
    # Three standard errors, for about half as many independent draws.
    assert is_second.mean() == pytest.approx(0.7, abs=0.04)
    for own, mean, std in zip((draws[~is_second], draws[is_second]), MEANS, STDS, strict=True):
        assert np.all(np.abs(own.mean(axis=0) - mean) < 0.15 * std)
        assert_allclose(own.std(axis=0), std, rtol=0.11)


def test_r_hat_tells_chains_that_agree_from_those_that_differ_drift_or_stick():
    draws = np.random.default_rng(0).normal(size=(200, 4, 2))
    assert split_r_hat(draws) < 1.02
    apart, drifting, stuck = draws.copy(), draws.copy(), draws.copy()
    apart[:, 0, 1] += 3
    drifting[:, :, 0] += np.linspace(0, 4, 200)[:, None]
    stuck[:] = draws[0]
    assert min(map(split_r_hat, (apart, drifting, stuck))) > 1.2
