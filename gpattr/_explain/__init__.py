"""The explainer, which joins a posterior, a rule and a backend."""
