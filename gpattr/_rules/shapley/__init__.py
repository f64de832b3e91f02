"""Shapley values and interactions. docs/maths.md has the formulas."""
