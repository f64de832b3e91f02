"""Explain a GPyTorch model as it is. Needs: pip install ".[gpytorch,pandas]"."""

import gpytorch
import pandas as pd
import torch

import gpattr


class Model(gpytorch.models.ExactGP):
    def __init__(self, X: torch.Tensor, y: torch.Tensor) -> None:
        super().__init__(X, y, gpytorch.likelihoods.GaussianLikelihood())
        self.mean_module = gpytorch.means.ConstantMean()
        self.covar_module = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.MaternKernel(ard_num_dims=X.shape[1])
        )

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.mean_module(x), self.covar_module(x))


torch.manual_seed(0)
X = torch.rand(100, 3)
y = torch.sin(4 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * torch.randn(100)  # The last column is idle.

model = Model(X, y)
likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
for _ in range(80):
    optimizer.zero_grad()
    (-likelihood(model(X), y)).backward()
    optimizer.step()

# A tensor or an array works too. A table lends its column names to the result.
points = pd.DataFrame(X[:3].numpy(), columns=["temperature", "pressure", "humidity"])
print(gpattr.explain(model, points))
