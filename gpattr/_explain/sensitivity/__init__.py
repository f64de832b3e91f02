"""Variance-based sensitivity of function draws. docs/maths.md describes the method."""
