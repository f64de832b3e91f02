"""A scikit-learn pipeline on numbers in very different units, with gaps and a category."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def mixed_table(n_rows=40):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "metres": rng.uniform(500, 9000, n_rows),
            "kind": rng.choice(["a", "b", "c"], n_rows),
            "share": rng.uniform(0, 0.01, n_rows),
            "note": "unread",
        },
        index=[f"case {i}" for i in range(n_rows)],
    )
    y = 50 * np.sin(X["metres"] / 3000) + 4000 * X["share"] + 20 * (X["kind"] == "b")
    X.loc["case 1", "share"] = np.nan
    return X, y + rng.normal(size=n_rows)


def mixed_pipeline(*middle, last=None):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["metres", "share"]),
        (OneHotEncoder(sparse_output=False), ["kind"]),
    )
    last = last or GaussianProcessRegressor(RBF(2.0), alpha=0.01, optimizer=None, normalize_y=True)
    return make_pipeline(columns, *middle, last)
