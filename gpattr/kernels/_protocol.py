"""All that the rest of gpattr may use of a kernel, beyond its public fields and operators.

The members start with an underscore because they are not for users. X and Y are float64 rows,
and a kernel must have been through `_bind`. CI allows no other import and no other member.

Every `Kernel`:
    values       `_gram(X, Y)`, `_matrix(X, Y)` for one small block, `_diagonal(X)`
    derivatives  `_jet(Pairs, order)`
    structure    `_leaves()`, `_map(change)`, `_terms()`, `_scaled(factor)`, `_bind(input_names)`,
                 `_stationary`
    fitting      `_parameters()`, `_with_parameters(values)`, `_range(X, variance)`,
                 `_sensitivity(X, Y, W)`
Each of `_leaves()`, which is a `Constant` or a `Leaf`:
    limits       `_why_indefinite`, `_why_not_smooth`
A `Leaf`:
    inputs       `_active_dims(K)`, `_select(X)`, `_scale(K)`, `_PER_FEATURE`
    names        `_labelled(labels, shown)`
A `Radial` leaf, in r² and for variance 1:
    profile      `_distance2(X, Y)`, `_psi(r2)`, `_fall(r2)`, `_width`
A `Custom` leaf:
    checking     `_verify(X)`
"""

from gpattr.kernels._base import Combination, Power, Product, Range, Sum
from gpattr.kernels._dot import DotProduct, Sigmoid
from gpattr.kernels._jet import Pairs, outer
from gpattr.kernels._leaf import Leaf
from gpattr.kernels._mixture import GaussianMixture, gaussian_mixture
from gpattr.kernels._periodic import SineOfDistance, has_one_peak
from gpattr.kernels._radial import Radial
from gpattr.kernels._simplify import multiplied_out, simple_terms
from gpattr.kernels._spectrum import draw_frequencies, peak_variance
from gpattr.kernels._weighted_spectrum import has_spectrum, weighted_frequencies
