"""The prior covariance of attributions, B = C (∫∫ ∂_k ∂'_l k dt dt') C'ᵀ, in NumPy."""

import numpy as np
from scipy.special import erf, roots_sh_legendre

from gpattr._posterior import Moments
from gpattr._rules.integrated_gradients.gradients import (
    direction_and_length,
    interval_means,
    split_along,
)
from gpattr._rules.integrated_gradients.quadrature import (
    edges_around,
    integrate,
    kernel_edges,
)
from gpattr._rules.paths import DensePaths, Paths
from gpattr._support.memory import blocks
from gpattr._support.types import Array, Indices
from gpattr.kernels import Kernel
from gpattr.kernels._protocol import Pairs, Radial, has_one_peak, is_polynomial, outer


def add_at_each_point(term: Kernel, paths: Paths, out: Moments) -> None:
    assert out.spread is not None
    for rows in blocks(len(paths), paths.readout.n_columns**2):
        B = _at_each_point(term, paths[rows])
        is_diagonal = out.spread.ndim == 2
        out.spread[rows] += np.einsum("pii->pi", B) if is_diagonal else (B + B.swapaxes(1, 2)) / 2


def _at_each_point(term: Kernel, paths: Paths) -> Array:
    """B(x, x) for each point, (P, G, G). With M baselines it sums over M² pairs of paths."""
    G, M = paths.readout.n_columns, paths.n_baselines
    B = np.zeros((len(paths), G, G))
    for points in blocks(len(paths), M * max(G, paths.ends.shape[1]) ** 2):
        some = paths[points]
        places = np.arange(len(some) * M).reshape(-1, M)
        for baselines in blocks(M, max(G, paths.ends.shape[1]) ** 2):
            own = _on_one_path(term, some.dense(places[:, baselines].ravel()))
            B[points] += own.reshape(len(some), -1, G, G).sum(axis=1)
        first, second = (places[:, side].ravel() for side in np.triu_indices(M, 1))
        cross = np.zeros_like(B[points])
        _add_pairs(term, some, first, second, cross, first // M)
        B[points] += cross + cross.swapaxes(1, 2)
    return B


def add_between_points(term: Kernel, paths: Paths, rows_out: Array) -> None:
    """Add B(x, x') as `Rule.add_joint_prior` does."""
    M, G = paths.n_baselines, paths.readout.n_columns
    skipped = len(paths) - len(rows_out)
    for point, own in enumerate(_at_each_point(term, paths[skipped:]), skipped):
        first, second = np.mgrid[point * M : (point + 1) * M, : point * M].reshape(2, -1)
        earlier = np.zeros((point, G, G))
        _add_pairs(term, paths, first, second, earlier, second // M)
        rows_out[point - skipped, :, point] += own
        rows_out[point - skipped, :, :point] += earlier.transpose(1, 0, 2)


def seconds_for_a_pair(term: Kernel, n_baselines: int, n_inputs: int) -> float:
    """Roughly how long B takes between two points. Most kernels need nested quadrature."""
    is_quick = is_polynomial(term) or (has_one_peak(term) and n_baselines == 1)
    return n_baselines**2 * (3e-5 if is_quick else 1e-4 * (n_inputs**2 + 8))


def _add_pairs(
    term: Kernel, paths: Paths, first: Indices, second: Indices, sums_out: Array, into: Indices
) -> None:
    """Add B between the paths `first[j]` and `second[j]` to `sums_out[into[j]]`."""
    for part in blocks(len(first), 4 * max(paths.readout.n_columns, paths.ends.shape[1]) ** 2):
        B = _between(term, paths.dense(first[part]), paths.dense(second[part]))
        np.add.at(sums_out, into[part], B)


def _on_one_path(term: Kernel, paths: DensePaths) -> Array:
    if has_one_peak(term):
        return _radial_on_one_path(term, paths)
    if not term._stationary:
        return _between(term, paths, paths)
    step = paths.ends - paths.starts
    K = step.shape[1]

    # The double integral depends on t - t' alone, and is even in it.
    def hessian(which: Indices, t: Array) -> Array:
        gap = t[..., None] * step[which, None]
        H = term._jet(Pairs(gap, np.zeros(K), gap), 2).dxy
        return 2 * (1 - t[..., None]) * H.reshape(*t.shape, K * K)

    H = integrate(hessian, kernel_edges(term, 0 * step, step), K * K).reshape(-1, K, K)
    return paths.C @ H @ paths.C.swapaxes(1, 2)


def _scaled(kernel: Radial, paths: DensePaths) -> tuple[Array, Array]:
    """The steps u and the maps C, in length-scale units."""
    return kernel._in_lengthscales(paths.ends - paths.starts), kernel._in_lengthscales(paths.C)


def _radial_on_one_path(kernel: Radial, paths: DensePaths) -> Array:
    """The mean Hessian is S/a across the path and T/a along it, with a = h²."""
    u, C = _scaled(kernel, paths)
    e, h = direction_and_length(u)
    T = 2 * kernel._fall(h * h)
    if kernel._is_gaussian:
        S = np.sqrt(2 * np.pi) * h * erf(h / np.sqrt(2)) - T
    else:
        S = 2 * h * h * interval_means(kernel, 0 * h, h, 0 * h)[0] - T
    along, across = split_along(C, e[:, None])
    S, T = (kernel.variance * (total / (h * h))[:, None, None] for total in (S, T))
    return S * (across @ across.swapaxes(1, 2)) + T * outer(along, along)


def _between(term: Kernel, first: DensePaths, second: DensePaths) -> Array:
    if has_one_peak(term):
        share_start = (first.starts == second.starts).all()
        if share_start or (first.ends == second.ends).all():
            return _triangle(term, first, second) + _triangle(term, second, first).swapaxes(1, 2)
    return first.C @ _mean_hessian(term, first, second) @ second.C.swapaxes(1, 2)


def _triangle(kernel: Radial, first: DensePaths, second: DensePaths) -> Array:
    """Half of B for two paths u and u' with an end in common.

    From that end, x - y = σ(u - w u') on half of the square, and the integral over σ is exact:
    with z = u - w u', r = |z| and g = (1 - k(r))/r², it leaves g I - (2g - ψ(r)) z zᵀ/r².
    """
    (u, C), (u2, C2) = _scaled(kernel, first), _scaled(kernel, second)
    e, h = direction_and_length(u2)
    p, rho = split_along(u, e)
    normal, q = direction_and_length(rho)

    def moments(which: Indices, w: Array) -> Array:
        across, along = q[which, None], p[which, None] - h[which, None] * w
        r2 = across**2 + along**2
        g = kernel._fall(r2) / r2
        rank_one = 2 * g - kernel._psi(r2)
        shares = [across**2 / r2, across * along / r2, along**2 / r2]
        return np.stack([g, *(rank_one * share for share in shares)], axis=-1)

    edges = edges_around(p / h, kernel._width / h)
    g, nn, ne, ee = integrate(moments, edges, 4).T[:, :, None, None]
    (Cn, Ce), (Cn2, Ce2) = ([np.einsum("jgk,jk->jg", M, v) for v in (normal, e)] for M in (C, C2))
    correction = nn * outer(Cn, Cn2) + ne * (outer(Cn, Ce2) + outer(Ce, Cn2)) + ee * outer(Ce, Ce2)
    return kernel.variance * (g * (C @ C2.swapaxes(1, 2)) - correction)


def _mean_hessian(term: Kernel, first: DensePaths, second: DensePaths) -> Array:
    """∫∫ ∂_k ∂'_l k(b + t Δ, b' + t' Δ') dt dt' from the definition, (J, K, K)."""
    b, b2, K = first.starts, second.starts, first.starts.shape[1]
    step, step2, gap = first.ends - b, second.ends - b2, b - b2

    def hessian(which: Indices, s: Array, t: Array) -> Array:
        moved, moved2 = s[..., None] * step[which, None], t[..., None] * step2[which, None]
        x, y = b[which, None] + moved, b2[which, None] + moved2
        H = term._jet(Pairs(x, y, gap[which, None] + moved - moved2), 2).dxy
        return H.reshape(*H.shape[:2], K * K)

    everything = np.arange(len(b))
    if is_polynomial(term):
        # The integrand is a polynomial, for which Gauss's rule is exact.
        rule = list(zip(*roots_sh_legendre((term._degree + 1) // 2), strict=True))
        at = [(np.array([[s]]), np.array([[t]]), v * w) for s, v in rule for t, w in rule]
        return np.sum([w * hessian(everything, s, t) for s, t, w in at], axis=0).reshape(-1, K, K)

    # Far apart the integrand is negligible, and need not be resolved relative to itself.
    floor = 1e-6 * np.abs(term._jet(Pairs.of(b, b), 2).dxy).max(axis=(1, 2))

    def inner(which: Indices, s: Array) -> Array:
        shape, which, s = s.shape, np.repeat(which, s.shape[1]), s.reshape(-1, 1)
        edges = kernel_edges(term, gap[which] + s * step[which], -step2[which])
        means = integrate(lambda n, t: hessian(which[n], s[n], t), edges, K * K, floor[which])
        return means.reshape(*shape, K * K)

    # The inner integral peaks where the first path passes the second one's ends, or its line.
    peaks = [kernel_edges(term, gap - w * step2, step) for w in (0, 1)]
    peaks += [
        _crossing_edges(leaf, gap, step, step2) for leaf in term._leaves() if has_one_peak(leaf)
    ]
    return integrate(inner, np.sort(np.hstack(peaks), axis=1), K * K, floor).reshape(-1, K, K)


def _crossing_edges(leaf: Radial, gap: Array, step: Array, step2: Array) -> Array:
    """Edges around the place where the first path comes nearest to the second one's line."""
    z, u, u2 = (leaf._in_lengthscales(v) for v in (gap, step, step2))
    line, _ = direction_and_length(u2)
    e, h = direction_and_length(split_along(u, line)[1])
    return edges_around(-(split_along(z, line)[1] * e).sum(axis=1) / h, leaf._width / h)
