"""Tables from functions that a squared exponential prior could draw."""

import numpy as np

FEATURES, POINTS, NOISE_STD, WAVES = 6, 50, 0.2, 2000


def cosine_problem(rows, seed):
    """A table from a function that a squared exponential prior could draw, and its attributions.

    The function is a sum of cosines, so its attributions against the origin have a closed form.
    """
    rng = np.random.default_rng(seed)
    lengthscales = np.exp(rng.uniform(0, np.log(12), FEATURES))
    V = rng.standard_normal((WAVES, FEATURES)) / lengthscales
    phases, weights = rng.uniform(0, 2 * np.pi, WAVES), rng.normal(0, (2 / WAVES) ** 0.5, WAVES)
    points, X = rng.standard_normal((POINTS, FEATURES)), rng.standard_normal((rows, FEATURES))
    y = np.cos(X @ V.T + phases) @ weights + NOISE_STD * rng.standard_normal(rows)
    turns = points @ V.T
    slopes = (np.cos(turns + phases) - np.cos(phases)) / turns
    return X, y, points, points * ((slopes * weights) @ V)
