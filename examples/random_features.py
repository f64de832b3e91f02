"""Experiment 4: a wine's attribution to alcohol, from an exact GP and from random features."""

import matplotlib.pyplot as plt
import numpy as np
from _paper import ALCOHOL, fit, options, red_wine, save

import gpattr

args = options(__doc__)
X, y, wine = red_wine(args.quick)
model = fit(X, y)
exact = gpattr.explain(model, wine, baseline="mean")
mean, std = exact.mean[0, ALCOHOL], exact.std[0, ALCOHOL]
print(f"Exact: {mean:.3f} ± {std:.3f}")
values = np.linspace(mean - 5 * std, mean + 5 * std, 300)


def approximate(n_frequencies: int, n_draws: int, seed: int) -> gpattr.Attributions:
    """Attributions of a random-feature model with the exact model's hyperparameters."""
    features = gpattr.RandomFeatureGP(
        model.kernel_,
        noise_variance=model.noise_variance_,
        mean="zero",
        optimize=False,
        n_frequencies=n_frequencies,
        n_draws=n_draws,
        random_state=seed,
    )
    return gpattr.explain(features.fit(X, y), wine, baseline="mean")


def density(result: gpattr.Attributions) -> np.ndarray:
    return result.density(values)[0, ALCOHOL]


figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
for M, ax in zip([10, 50, 100], axes, strict=True):
    mixture = approximate(M, n_draws=30 if args.quick else 500, seed=0)
    print(f"M = {M}: {mixture.mean[0, ALCOHOL]:.3f} ± {mixture.std[0, ALCOHOL]:.3f}")
    ax.fill_between(values, density(exact), color="0.8", label="exact")
    ax.plot(values, density(mixture), color="#D55E00", lw=2.5, label="marginalised")
    for seed in (1, 2, 3):
        label = "single draws" if seed == 1 else None
        ax.plot(values, density(approximate(M, 1, seed)), color="#0072B2", lw=0.8, label=label)
    ax.set(title=f"{M} frequencies", xlabel="attribution to alcohol", ylabel="density")
axes[0].legend(frameon=False)
save(figure, args.out, "random_features.png")
