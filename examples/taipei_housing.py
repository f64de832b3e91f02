"""Experiment 1: why one house in New Taipei costs less than the average one."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _paper import ONE_STD, data_file, fit, options, save

import gpattr

NAMES = ["sale date", "house age", "distance to metro", "stores nearby", "latitude", "longitude"]

args = options(__doc__)
table = pd.read_csv(
    data_file("real_estate_valuation.csv"), header=0, names=["No", *NAMES, "price"], index_col="No"
)
table = table.iloc[np.random.RandomState(5489).rand(len(table)).argsort()]  # the paper's order
train, house = table.iloc[:364], table.iloc[[364]]

model = fit(train[NAMES], train["price"])
explainer = gpattr.Explainer(model, baseline="mean")
result = explainer(house[NAMES])
print(result)

figure, axes = plt.subplots(2, 2, figsize=(13, 7), layout="constrained")
gpattr.plot.bar(result, level=ONE_STD, ax=axes[0, 0])
gpattr.plot.waterfall(result, level=ONE_STD, ax=axes[0, 1])
# Beyond the paper: all 50 held-out houses.
held_out = table.iloc[364:][NAMES]
gpattr.plot.beeswarm(explainer(held_out), ax=axes[1, 0])
gpattr.plot.importance(explainer.importance(held_out), ax=axes[1, 1])
save(figure, args.out, "taipei_housing.png")
