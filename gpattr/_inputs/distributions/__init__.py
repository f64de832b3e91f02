"""How a model's inputs vary: a distribution for each feature, joined by a Gaussian copula."""
