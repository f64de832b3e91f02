"""Experiment 2: which of 30 tumour features explain a patient's time free of disease."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _paper import ONE_STD, data_file, fit, options, save, standardise

import gpattr

args = options(__doc__)
table = pd.read_csv(data_file("wpbc.data"), header=None)
table = table[table[1] == "N"]  # no recurrence
numbers = np.arange(1, 31)  # the paper counts features from 1
X = pd.DataFrame(standardise(table.iloc[:, 3:33].to_numpy()), columns=[f"x{i}" for i in numbers])
X, months = X.iloc[1:], table[2].to_numpy()[1:]

# The likelihood has many optima. The paper's leaves all but these features idle.
seven = X[["x2", "x3", "x12", "x15", "x17", "x21", "x30"]]
print("With the paper's seven features")
print(gpattr.explain(fit(seven, months), seven.iloc[:1], baseline="mean"))

print("With all 30 features")
result = gpattr.explain(fit(X, months), X.iloc[:50], baseline="mean")
print(result[0])
spread = np.corrcoef(np.abs(result.mean).ravel(), result.std.ravel())[0, 1]
print(f"Correlation of |mean| with std over 50 patients: {spread:.2f}")

figure, axes = plt.subplots(4, 2, figsize=(11, 10), layout="constrained")
for patient, ax in enumerate(axes.flat[:6]):
    ax.bar(numbers, result.mean[patient], yerr=result.std[patient], color="#0072B2")
    ax.set(title=f"Patient {patient + 1}", xlabel="feature", ylabel="attribution (months)")
for feature, ax in zip(["x2", "x21"], axes[3], strict=True):
    gpattr.plot.dependence(result, feature, level=ONE_STD, ax=ax)
save(figure, args.out, "breast_cancer.png")
