"""Choosing hyperparameters: the marginal likelihood, and the search for its peak."""
