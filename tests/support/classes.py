"""A yes/no target whose true probability is known."""

import numpy as np
from scipy.special import ndtr


def latent(X):
    return 1.5 * np.sin(X[:, 0]) + np.abs(X[:, 1]) - 0.8


def yes_or_no(n_rows, seed=0):
    """Three features, of which the last is inert."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, np.where(rng.random(n_rows) < ndtr(latent(X)), "yes", "no")
