"""Experiment 3: attributions of F = sin(x₁) sin(1.5 x₂), learned from noise, beside true ones."""

import matplotlib.pyplot as plt
import numpy as np
from _paper import fit, options, save

import gpattr

args = options(__doc__)
random = np.random.default_rng(0)
X = random.uniform(0, 10, (250 if args.quick else 500, 2))
y = np.sin(X[:, 0]) * np.sin(1.5 * X[:, 1]) + random.normal(0, 0.5, len(X))
model = fit(X, y)
print(f"Noise std: {np.sqrt(model.noise_variance_):.2f} (true: 0.50)")

s = np.linspace(0.05, 10, 200)
result = gpattr.explain(model, np.c_[s, s], baseline=[0, 0])
# The integrals of cos(t) sin(1.5 t) and of 1.5 sin(t) cos(1.5 t) from 0 to s.
fast, slow = (1 - np.cos(2.5 * s)) / 5, 1 - np.cos(0.5 * s)
truth = np.c_[fast + slow, 1.5 * (fast - slow)]

figure, (surface, *panels) = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
grid = np.stack(np.meshgrid(s[::3], s[::3]), axis=-1)
learned = model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
figure.colorbar(surface.contourf(grid[..., 0], grid[..., 1], learned, 14, cmap="cividis"))
surface.plot(s, s, "k--")
surface.set(title="Learned surface and the diagonal", xlabel="$x_1$", ylabel="$x_2$")
for i, ax in enumerate(panels):
    mean, std = result.mean[:, i], result.std[:, i]
    for k, colour in [(2, "#DDEBF4"), (1, "#A6CEE4")]:
        ax.fill_between(s, mean - k * std, mean + k * std, color=colour, label=f"± {k} std")
    ax.plot(s, mean, color="#0072B2", label="posterior mean")
    ax.plot(s, truth[:, i], "k--", label="true")
    ax.set(title=f"Attribution to $x_{i + 1}$", xlabel="$x_1 = x_2$")
    error = mean - truth[:, i]
    print(
        f"x{i + 1}: RMS error {np.sqrt(np.mean(error**2)):.2f}, mean std {std.mean():.2f}, "
        f"truth within 2 stds at {np.mean(np.abs(error) < 2 * std):.0%} of points"
    )
panels[0].legend(frameon=False)
save(figure, args.out, "simulation.png")
