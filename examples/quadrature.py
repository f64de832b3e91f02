"""Experiment 5: how far the usual sums for Integrated Gradients are from the exact value."""

import matplotlib.pyplot as plt
import numpy as np
from _paper import fit, options, red_wine, save
from scipy.integrate import simpson, trapezoid

import gpattr

args = options(__doc__)
X, y, wine = red_wine(args.quick)
model = fit(X, y)
exact = gpattr.explain(model, wine, baseline="mean").mean[0]

kernel, baseline = model.kernel_, X.mean(axis=0)
alpha = np.linalg.solve(kernel(X, X) + model.noise_variance_ * np.eye(len(X)), y)


def integrand(steps: int) -> np.ndarray:
    """Δ times the gradient of the posterior mean, at steps + 1 even nodes along the path."""
    path = np.linspace(baseline, wine[0], steps + 1)
    weights = kernel(path, X) * alpha
    gradient = (weights @ X - weights.sum(axis=1, keepdims=True) * path) / kernel.lengthscale**2
    return (wine[0] - baseline) * gradient


RULES = {
    "right-hand": lambda n: integrand(n)[1:].mean(axis=0),
    "trapezoid": lambda n: trapezoid(integrand(n), dx=1 / n, axis=0),
    "Simpson": lambda n: simpson(integrand(n), dx=1 / n, axis=0),
}
steps = 2 ** np.arange(1, 9)

print("Largest error over the 11 features")
print(f"{'steps':<10}", *(f"{n:>8}" for n in steps))
figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
styles = [("#D55E00", "o"), ("#0072B2", "s"), ("black", "^")]
for (name, rule), (colour, marker) in zip(RULES.items(), styles, strict=True):
    errors = [np.abs(rule(n) - exact).max() for n in steps]
    print(f"{name:<10}", *(f"{error:8.1e}" for error in errors))
    ax.loglog(steps, errors, color=colour, marker=marker, label=name)
ax.set(xlabel="steps along the path", ylabel="largest error of an attribution")
ax.legend(frameon=False)
save(figure, args.out, "quadrature.png")
