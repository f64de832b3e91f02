"""What the scripts for the paper's five experiments share: options, data and saving.

Butler, Feng and Djurić, "Explainable Learning with Gaussian Processes", arXiv:2403.07072.
The data sets are from the UCI Machine Learning Repository, under CC BY 4.0.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import gpattr
from gpattr.kernels import SquaredExponential

#: The paper's error bars are one standard deviation.
ONE_STD = 0.6827

SOURCES = {
    "real_estate_valuation.csv": "I-Cheng Yeh, https://doi.org/10.24432/C5J30W",
    "wpbc.data": "Wolberg, Street and Mangasarian, https://doi.org/10.24432/C5GK50",
    "winequality-red.csv": (
        "Cortez, Cerdeira, Almeida, Matos and Reis, https://doi.org/10.24432/C56S3T"
    ),
}
ALCOHOL = 10


def options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default="figures", help="the folder for the figures")
    parser.add_argument("--quick", action="store_true", help="shrink what takes over a few seconds")
    return parser.parse_args()


def data_file(name: str) -> Path:
    path = Path(os.environ.get("GPATTR_DATA", ".")) / name
    if not path.is_file():
        raise SystemExit(f"Set GPATTR_DATA to a folder that holds {name} ({SOURCES[name]}).")
    print(f"Data: {SOURCES[name]}")
    return path


def standardise(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def fit(X: np.ndarray, y: np.ndarray) -> gpattr.GaussianProcess:
    """The paper's model: an ARD squared exponential with zero prior mean, fitted once."""
    kernel = SquaredExponential(np.ones(X.shape[1]))
    model = gpattr.GaussianProcess(kernel, mean="zero", n_draws=1).fit(X, y)
    print(f"Log marginal likelihood: {model.log_marginal_likelihood_:.2f} on {len(X)} rows")
    return model


def red_wine(quick: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Training features, their qualities, and one held-out wine of quality 8 as a (1, 11) row."""
    table = np.loadtxt(data_file("winequality-red.csv"), delimiter=";", skiprows=1)
    # Repeated rows have equal targets, which would drive the fitted noise to zero.
    table = table[np.sort(np.unique(table, axis=0, return_index=True)[1])]
    X, y = standardise(table[:, :-1]), table[:, -1]
    wine = np.flatnonzero(y == 8)[0]
    train = np.delete(np.arange(len(y)), wine)[:: 8 if quick else 1]
    return X[train], y[train], X[[wine]]


def save(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / name, dpi=120)
    print(f"Saved {folder / name}")
