"""The one immutable form that every model and adapter ends in.

Users' pickles name these classes by their modules, so a class that moves must leave an alias.
"""

from gpattr._posterior.background import Background, DeferredBackground
from gpattr._posterior.basis import Basis, FourierBasis, KernelBasis, LinearBasis
from gpattr._posterior.encoding import AffineMap, Encoding, Feature
from gpattr._posterior.means import CustomMean, DerivedMean, LinearMean, Mean
from gpattr._posterior.mixing import InputMap, MixingMap
from gpattr._posterior.moments import Moments, mixture_moments
from gpattr._posterior.observation import (
    Bounds,
    Link,
    Logarithm,
    Member,
    Noise,
    Observation,
    Sigmoid,
    Transformed,
)
from gpattr._posterior.posterior import Component, Factor, Mixture, Posterior, Trials
from gpattr._posterior.warps import Warp
