"""Explain a scikit-learn pipeline as it is. Needs: pip install ".[sklearn]"."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gpattr

rng = np.random.default_rng(0)
flats = pd.DataFrame(
    {
        "listing": [f"flat {number}" for number in range(150)],
        "area": rng.uniform(30, 140, 150).round(),
        "district": rng.choice(["centre", "harbour", "suburb"], 150),
        "age": rng.uniform(0, 80, 150).round(),
    }
)
rate = flats["district"].map({"centre": 14.0, "harbour": 12.0, "suburb": 9.0})
rent = flats["area"] * rate * (1 - flats["age"] / 400) + rng.normal(0, 40, 150)
flats.loc[::10, "age"] = np.nan

model = make_pipeline(
    make_column_transformer(  # The listing is dropped, so its attribution is exactly 0.
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "area"]),
        (OneHotEncoder(), ["district"]),
    ),
    GaussianProcessRegressor(1.0 * RBF() + WhiteKernel(0.1), normalize_y=True),
).fit(flats, rent)

print("Against the average flat:")
print(gpattr.explain(model, flats[:3]))

print("\nAgainst a new flat of 50 m² in the suburb:")
reference = {"area": 50, "district": "suburb", "age": 0}
print(gpattr.explain(model, flats[:1], baseline=reference).to_frame())
