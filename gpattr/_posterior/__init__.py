"""The one immutable form that every model and adapter ends in."""

from gpattr._posterior.basis import Basis, FourierBasis, KernelBasis, LinearBasis
from gpattr._posterior.encoding import AffineMap, Encoding, Feature
from gpattr._posterior.means import CustomMean, LinearMean, Mean
from gpattr._posterior.posterior import Component, Factor, Mixture, Posterior

__all__ = [
    "AffineMap",
    "Basis",
    "Component",
    "CustomMean",
    "Encoding",
    "Factor",
    "Feature",
    "FourierBasis",
    "KernelBasis",
    "LinearBasis",
    "LinearMean",
    "Mean",
    "Mixture",
    "Posterior",
]
