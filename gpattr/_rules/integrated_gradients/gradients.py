"""Mean gradients of basis functions along paths, in NumPy, written as in docs/maths.md.

For J paths from b to x, each function returns ∫₀¹ ∂_k φ_n(b + t(x - b)) dt as (J, K, N).
Times x_k - b_k this is the paper's A_nk.
"""

import numpy as np
from scipy.special import erf, erfcx, exprel, roots_sh_legendre

from gpattr._posterior import Basis, FourierBasis, Mean
from gpattr._rules.integrated_gradients.quadrature import edges_around, integrate, kernel_edges
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Pairs, Radial, has_one_peak


def direction_and_length(u: Array) -> tuple[Array, Array]:
    """e and h with u = h e. Any direction serves a path of no length."""
    h = np.linalg.norm(u, axis=-1)
    is_zero = h < 1e-100
    h = np.where(is_zero, 1e-100, h)
    return np.where(is_zero[..., None], np.eye(u.shape[-1])[0], u / h[..., None]), h


def split_along(z: Array, e: Array) -> tuple[Array, Array]:
    """z = along·e + across. The second pass removes what rounding left along e."""
    along = (z * e).sum(axis=-1)
    across = z - along[..., None] * e
    return along, across - (across * e).sum(axis=-1, keepdims=True) * e


def basis_gradients(basis: Basis, b: Array, x: Array) -> Array:
    if basis.is_linear:
        return basis.slopes(b)
    if isinstance(basis, FourierBasis):
        return fourier_slopes(basis, b, x)[:, None] * np.hstack([basis.frequencies.T] * 2)
    gradients = np.zeros((*b.shape, basis.size))
    for term in basis.varying_terms if basis.size else []:
        for rows in blocks(len(b), basis.centres.size):
            gradients[rows] += _kernel_gradients(term, basis.centres, b[rows], x[rows])
    return gradients


def _kernel_gradients(term: Kernel, centres: Array, b: Array, x: Array) -> Array:
    if has_one_peak(term):
        return _radial_gradients(term, centres, b, x)
    n_centres, n_inputs = centres.shape
    # The mean is the same in both directions. Start from the nearer end: near t = 1 a long path
    # has too few digits to find the kernel's peak.
    nearer_x = (_distances(term, centres, x) < _distances(term, centres, b))[..., None]
    start = np.where(nearer_x, x[:, None], b[:, None])
    gap = (start - centres).reshape(-1, n_inputs)
    step = (np.where(nearer_x, -1, 1) * (x - b)[:, None]).reshape(-1, n_inputs)
    start = start.reshape(-1, n_inputs)

    def gradient(which: Indices, t: Array) -> Array:
        moved = t[..., None] * step[which, None]
        at, centre = start[which, None] + moved, centres[which % n_centres, None]
        return term._jet(Pairs(at, centre, gap[which, None] + moved), 1).dx

    means = integrate(gradient, kernel_edges(term, gap, step), n_inputs)
    return means.reshape(len(b), n_centres, n_inputs).swapaxes(1, 2)


def _distances(term: Kernel, centres: Array, end: Array) -> Array:
    """(J, N): how far each end is from each centre, summed over the leaves in their own units."""
    gap, total = np.abs(end[:, None] - centres), np.zeros((len(end), len(centres)))
    for leaf in term._varying_leaves():
        total += leaf._in_lengthscales(gap).sum(axis=-1)
    return total


def _radial_gradients(kernel: Radial, centres: Array, b: Array, x: Array) -> Array:
    """gradient = (ρ I + e δ/h)/ℓ, where ρ is the centre's offset from the path's line."""
    columns, scale = kernel._active_dims(b.shape[1]), kernel._scale(b.shape[1])
    e, h = direction_and_length(kernel._in_lengthscales(x - b))
    e, h = e[:, None], h[:, None]

    # Measure from the nearer end: on a long path the far end has lost the digits.
    z_b, z_x = (kernel._in_lengthscales(centres - end[:, None]) for end in (b, x))
    nearer_x = (z_b * e).sum(axis=-1) > h / 2
    along, rho = split_along(np.where(nearer_x[..., None], z_x, z_b), e)
    p = np.minimum(np.where(nearer_x, -along, along), h / 2)  # inwards from the nearer end
    q2 = (rho * rho).sum(axis=-1)

    integrals = _gaussian_integrals if kernel._is_gaussian else _integrals
    I, fall = integrals(kernel, p, q2, np.broadcast_to(h, p.shape))
    delta_over_h = np.where(nearer_x, fall, -fall)

    gradients = np.zeros((len(b), b.shape[1], len(centres)))
    scaled = rho * I[..., None] + e * delta_over_h[..., None]
    gradients[:, columns] = (kernel.variance * scale * scaled).swapaxes(1, 2)
    return gradients


def _gaussian_integrals(_: Radial, p: Array, q2: Array, h: Array) -> tuple[Array, Array]:
    """I = ∫₀¹ ψ dt, and (k at the nearer end - k at the farther)/h, in closed form."""
    near, far = np.abs(p) / np.sqrt(2), (h - p) / np.sqrt(2)
    gamma = h * (h / 2 - p)
    k_near = np.exp(-(q2 + p * p) / 2)
    beside = np.exp(-q2 / 2) * (erf(far) + erf(near))
    # Beyond an end the two erf terms cancel, so use erfcx and the end values of the kernel.
    beyond = k_near * (erfcx(near) - np.exp(-gamma) * erfcx(far))
    I = np.sqrt(np.pi / 2) / h * np.where(p >= 0, beside, beyond)

    # Where the kernel hardly changes along the path those cancel too, and eight nodes are exact.
    flat = (p < 0) & (gamma < 0.25)
    t, weights = roots_sh_legendre(8)
    xi = h[flat, None] * t
    I[flat] = k_near[flat] * (np.exp(xi * (p[flat, None] - xi / 2)) * weights).sum(axis=1)
    return I, k_near * (h / 2 - p) * exprel(-gamma)


def _integrals(kernel: Radial, p: Array, q2: Array, h: Array) -> tuple[Array, Array]:
    """The same two by quadrature in ξ, the distance along the line from the nearest point.

    The interval [-p, p] counts twice in I and not at all in k's fall, ∫ ξ ψ dξ.
    """
    inner = np.maximum(p, 0)
    middle, _ = interval_means(kernel, 0 * p, inner, q2)
    even, odd = interval_means(kernel, np.abs(p), h - 2 * inner, q2)
    outer_share = 1 - 2 * inner / h
    return 2 * inner / h * middle + outer_share * even, outer_share * odd


def interval_means(kernel: Radial, start: Array, length: Array, q2: Array) -> tuple[Array, Array]:
    """The means of ψ and of ξ ψ over ξ in [start, start + length], at r² = q² + ξ²."""
    shape = start.shape
    start, length, q2 = start.ravel(), length.ravel(), q2.ravel()
    # Both means are judged by one tolerance, so ξ is measured in a typical size of its own.
    unit = np.maximum(start + np.minimum(length, kernel._width), 1e-300)

    def moments(which: Indices, t: Array) -> Array:
        xi = start[which, None] + length[which, None] * t
        r2 = q2[which, None] + xi * xi
        even = psi = kernel._psi(r2)
        if kernel._why_not_smooth:
            # Its ψ is infinite at r = 0. But there the mean of ψ is multiplied by ρ = 0.
            even = psi * (q2[which, None] > 1e-32 * unit[which, None] ** 2)
        return np.stack([even, psi * xi / unit[which, None]], axis=-1)

    edges = edges_around(0 * start, kernel._width / np.maximum(length, 1e-100))
    even, odd = integrate(moments, edges * (length > 0)[:, None], 2).T
    return even.reshape(shape), (odd * unit).reshape(shape)


def fourier_slopes(basis: FourierBasis, b: Array, x: Array) -> Array:
    """(J, 2M) slopes, where the mean gradient of a wave is its slope times its frequency.

    With β half the change of phase and θ the phase at the midpoint, the sine's is
    cos θ · sin(β)/β and the cosine's is -sin θ · sin(β)/β.
    """
    sin_b, cos_b, _ = basis.waves(b[:1] if (b == b[:1]).all() else b, basis.origin)
    sin_beta, cos_beta, beta = basis.waves(x, b, factor=0.5)
    sinc = np.divide(sin_beta, beta, out=np.ones_like(beta), where=beta != 0)
    cos_mid, sin_mid = cos_b * cos_beta - sin_b * sin_beta, sin_b * cos_beta + cos_b * sin_beta
    return np.hstack([sinc * cos_mid, -sinc * sin_mid])


def mean_function_gradients(mean: Mean, b: Array, x: Array) -> Array:
    """The prior mean's own mean gradient, (J, K)."""
    if mean.is_linear:
        return mean.slope_at(b)
    # In units of the attributions, so that one tolerance suits features of any scale.
    unit = np.where(x != b, x - b, 1e-100)

    def slope(which: Indices, t: Array) -> Array:
        at = b[which, None] + t[..., None] * (x - b)[which, None]
        return mean.slope_at(at.reshape(-1, b.shape[1])).reshape(at.shape) * unit[which, None]

    return integrate(slope, np.tile([0.0, 1.0], (len(b), 1)), b.shape[1]) / unit
