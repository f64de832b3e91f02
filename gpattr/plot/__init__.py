"""Plots of attributions, on matplotlib. Each takes `ax=` and returns the Axes."""

from gpattr.plot._check import check
from gpattr.plot._effect import effect
from gpattr.plot._importance import importance
from gpattr.plot._interactions import interactions
from gpattr.plot._many_rows import beeswarm, dependence
from gpattr.plot._one_row import bar, waterfall

__all__ = [
    "bar",
    "beeswarm",
    "check",
    "dependence",
    "effect",
    "importance",
    "interactions",
    "waterfall",
]
