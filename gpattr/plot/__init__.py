"""Plots of attributions, on matplotlib. All but `effects` take `ax=` and return the Axes."""

from gpattr.plot._check import check
from gpattr.plot._corner import effects
from gpattr.plot._effect import effect
from gpattr.plot._importance import importance
from gpattr.plot._interactions import interactions
from gpattr.plot._many_rows import beeswarm, dependence
from gpattr.plot._one_row import bar, waterfall
from gpattr.plot._sensitivity import sensitivity

__all__ = [
    "bar",
    "beeswarm",
    "check",
    "dependence",
    "effect",
    "effects",
    "importance",
    "interactions",
    "sensitivity",
    "waterfall",
]
