"""Public regression tables, from the folder that GPATTR_DATA names.

docs/paper.md credits those of the UCI repository. BOxCrete is by Baten, Iqbal, Ament, Kusuma and
Garg (facebookresearch/SustainableConcrete), and the Suzuki couplings are by Reizman et al., as kept
by sustainable-processes/summit.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

TRAINING_ROWS, MOST_HELD_OUT = 250, 1000
MAIN = "concrete", "energy", "taipei", "wine", "power-plant"
#: No setting of the default fit was chosen by looking at these.
KEPT_OUT = "casp", "boxcrete", "reizman"
#: A mix's recipe, its curing temperature and its age. Other columns follow from these, or from y.
_RECIPE = r"^(Cement|Fly Ash|Slag|Water|HRWR|Fine|Coarse).*kg|^Material|^Temp|^Time"


def _read(name, **options):
    path = Path(os.environ.get("GPATTR_DATA", "")) / name
    if not path.is_file():
        raise SystemExit(f"Set GPATTR_DATA to a folder that holds {name}; see docs/paper.md.")
    return pd.read_csv(path, **options)


def _with_target_last(table):
    match table:
        case "concrete":
            return _read("messy_concrete_bom_decimal_comma.csv", sep=";", decimal=",")
        case "energy":
            return _read("messy_enb_empty_rows_cols.txt", sep="\t").loc[:, :"Y1"].dropna(how="all")
        case "taipei":
            return _read("real_estate_valuation.csv").drop(columns="No")
        case "wine":
            return _read("winequality-red.csv", sep=";")
        case "power-plant":
            return _read("Folds5x2_pp.csv")
        case "casp":
            return _read("CASP.csv").iloc[:, [*range(1, 10), 0]]
        case "boxcrete":
            mixes = _read("boxcrete_data.csv").dropna(subset="Strength (Mean)")
            return mixes.filter(regex=_RECIPE).join(mixes["Strength (Mean)"])
        case "reizman":
            runs = _read("reizman_suzuki_case_1.csv", skiprows=[1])
            return pd.get_dummies(runs.loc[:, "catalyst":"catalyst_loading"]).join(runs["yld"])
    raise ValueError(f"There is no table {table!r}. Choose from {', '.join(MAIN + KEPT_OUT)}.")


def load(table):
    """X and y, with any copied rows left in. A category has a column for each level."""
    values = _with_target_last(table).to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def copy_labels(X):
    """A number for each row, which rows with equal features share."""
    return np.unique(X, axis=0, return_inverse=True)[1].ravel()


def split(table, seed, rows=TRAINING_ROWS):
    """X_train, y_train, X_test, y_test. A small table trains on two thirds of its rows.

    No held-out row has the features of a training row.
    """
    X, y = load(table)
    order, labels = np.random.default_rng(seed).permutation(len(y)), copy_labels(X)
    train, rest = np.split(order, [min(rows, 2 * len(y) // 3)])
    test = rest[~np.isin(labels[rest], labels[train])][:MOST_HELD_OUT]
    return X[train], y[train], X[test], y[test]
