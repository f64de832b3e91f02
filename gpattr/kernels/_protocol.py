"""All that the rest of gpattr may use of a kernel, beyond its public fields and operators.

The members start with an underscore because they are not for users. X and Y are float64 rows of K
inputs, and a kernel must have been through `_bind`. CI allows no other import and no other member.

Every `Kernel`:
    values       `_gram(X, Y)`, `_matrix(X, Y)` for one small block, `_diagonal(X)`,
                 `_peak_variance(K)`
    derivatives  `_jet(Pairs, order)`
    structure    `_leaves()`, `_varying_leaves()`, `_map(change)`, `_terms()`, `_simple_terms(K)`,
                 `_multiplied_out()`, `_scaled(factor)`, `_bind(input_names)`
    kind         `_stationary`, `_has_one_peak`, `_is_periodic`, `_is_gaussian`, `_degree`,
                 `_mixture`, `_short_mixture`
    spectrum     `_frequencies(count, K, rng)`, `_has_spectrum(K)`,
                 `_weighted_frequencies(count, K, rng)`
    fitting      `_parameters()`, `_with_parameters(values)`, `_range(X, variance)`,
                 `_sensitivity(X, Y, W)`
Each of `_leaves()`, which is a `Constant` or a `Leaf`:
    limits       `_why_indefinite`, `_why_not_smooth`, `_verify(X)`
A `Leaf`:
    inputs       `_active_dims(K)`, `_select(X)`, `_scale(K)`, `_in_lengthscales(X)`, `_PER_FEATURE`
    peak         `_has_peak`, `_width`
    names        `_labelled(labels, shown)`
A `Radial` leaf, in r² and for variance 1:
    profile      `_distance2(X, Y)`, `_psi(r2)`, `_fall(r2)`
A leaf that `is_polynomial`:
    spectrum     `_times_waves(waves, angle, centres, origin, rng)`
"""

from gpattr.kernels._base import STORED_KERNELS, Combination, Kernel, Power, Product, Range, Sum
from gpattr.kernels._dot import DotProduct, Sigmoid, is_polynomial
from gpattr.kernels._jet import Jet, Pairs, outer
from gpattr.kernels._leaf import Leaf
from gpattr.kernels._mixture import SHORT_TRUNCATION, GaussianMixture
from gpattr.kernels._periodic import SineOfDistance
from gpattr.kernels._radial import Radial, has_one_peak
from gpattr.kernels._spectrum import Waves
