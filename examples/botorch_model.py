"""Why does a BoTorch model prefer its best trial to its worst? Needs: pip install ".[botorch]"."""

import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from gpytorch.mlls import ExactMarginalLogLikelihood

import gpattr

torch.manual_seed(0)
# Temperature in kelvin, minutes, and a stirring rate that does not matter.
low, high = torch.tensor([[300.0, 10, 100], [400, 60, 900]], dtype=torch.float64)
X = low + (high - low) * torch.rand(30, 3, dtype=torch.float64)
percent_yield = 70 - ((X[:, 0] - 360) / 10) ** 2 + 0.3 * X[:, 1] + torch.randn(30)

model = SingleTaskGP(X, percent_yield[:, None], input_transform=Normalize(3))
fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))

# Points go in unnormalised, and attributions come out in percent.
best, worst = X[percent_yield.argmax()], X[percent_yield.argmin()]
result = gpattr.explain(model, best, baseline=worst)
print(result)
print("Probability that each change helped:", result.prob_positive()[0].round(2))
