"""Comparing the default background with the whole training table."""

import numpy as np

import gpattr

METHODS = ("integrated_gradients", "shapley")


def ishigami(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-np.pi, np.pi, (n_rows, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    return X, y + 0.1 * rng.normal(size=n_rows)


def assert_stands_for(model, X, predictions, methods=METHODS, **options):
    """The promise in the docs: 0.1 std for the base value, and 20% for the attributions."""
    for method in methods:
        default, whole = (
            gpattr.explain(
                model, X[:25], background=rows, method=method, uncertainty="none", **options
            )
            for rows in (None, X)
        )
        offsets = default.base_value[0] - np.mean(predictions, axis=0)
        assert np.all(np.abs(offsets) <= 0.1 * np.std(predictions, axis=0))
        assert np.linalg.norm(default.mean - whole.mean) <= 0.2 * np.linalg.norm(whole.mean)
    return default


def rows_in(content, X):
    """How many rows of X have any of their values among these bytes."""
    return sum(any(cell.tobytes() in content for cell in row) for row in np.asarray(X, float))
