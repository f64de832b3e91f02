/* All that is particular to each radial kernel, for variance 1. Other files name a kind only where
   they have a closed form for it.

   With psi = -k'(r)/r and chi = -psi'(r)/r, each prefix in GP_RADIAL_KINDS has four functions:

       _values      k and psi at a block of r^2 or, if its regularity has a nu, of r
       _chi         chi, given r^2 and psi
       _drops       psi at r^2 = r0^2 + y^2, and how far k and psi have dropped from their values at
                    r0. The drops must keep their digits however small y is.
       _regularity  which quadrature panels suit it

   _chi and _drops serve only B, and are never called for a kernel that is_rough. */
#pragma once

#include "../simd/elementary.h"

/* How a kernel behaves at its singularity and in its tail, which sets the lengths of panels. Either
   it has a kink at 0 and an exponential tail, like the Matern kernel of this nu; or nu is 0, and it
   is smooth with a power-law tail, like the rational quadratic of this alpha. */
typedef struct {
    double nu, rate; /* rate is sqrt(2 nu) */
    double alpha;
} regularity;

/* The distance r0 from which drops are measured, with k and psi there. */
typedef struct {
    vec r2, r, k, psi;
} drop_origin;

typedef struct {
    vec psi[BLOCK], k_drop[BLOCK], psi_drop[BLOCK];
} drops;

/* The squared exponential: k = exp(-r^2 / 2). */

INLINE void gaussian_values(int kind, double shape, const vec *r2, vec *k_out, vec *psi_out)
{
    vec x[BLOCK];
    EACH x[i] = -0.5 * r2[i];
    exp_block(x, k_out);
    EACH psi_out[i] = k_out[i];
}

INLINE vec gaussian_chi(int kind, double shape, vec r2, vec psi) { return psi; }

INLINE void gaussian_drops(int kind, double shape, const drop_origin *at, const vec *y2, drops *out)
{
    vec x[BLOCK], ratio[BLOCK], change[BLOCK];
    EACH x[i] = -0.5 * y2[i];
    exp_and_expm1_block(BLOCK, x, ratio, change);
    EACH out->psi[i] = at->k * ratio[i], out->k_drop[i] = out->psi_drop[i] = -at->k * change[i];
}

/* It is the limit of the rational quadratic as alpha grows. */
INLINE regularity gaussian_regularity(int kind, double shape) { return (regularity){.alpha = 1e3}; }

/* The Matern kernels: k = exp(-x) times 1, 1 + x or 1 + x + x^2 / 3, with x = sqrt(2 nu) r. */

INLINE regularity matern_regularity(int kind, double shape)
{
    if (kind == GP_MATERN52)
        return (regularity){2.5, sqrt(5)};
    return kind == GP_MATERN32 ? (regularity){1.5, sqrt(3)} : (regularity){0.5, 1};
}

INLINE double matern_rate(int kind) { return matern_regularity(kind, 0).rate; }

INLINE void matern_values(int kind, double shape, const vec *r, vec *k_out, vec *psi_out)
{
    vec minus_x[BLOCK], decay[BLOCK];
    EACH minus_x[i] = r[i] * -matern_rate(kind);
    exp_block(minus_x, decay);
    EACH {
        if (kind == GP_MATERN52) {
            k_out[i] = (1 + minus_x[i] * (minus_x[i] * (1.0 / 3) - 1)) * decay[i];
            psi_out[i] = (5.0 / 3 - 5.0 / 3 * minus_x[i]) * decay[i];
        } else if (kind == GP_MATERN32) {
            k_out[i] = (1 - minus_x[i]) * decay[i];
            psi_out[i] = 3 * decay[i];
        } else {
            k_out[i] = decay[i];
            /* The floor keeps 1/r finite where it multiplies an exact zero. */
            psi_out[i] = decay[i] / vmax(splat(1e-150), -minus_x[i]);
        }
    }
}

INLINE vec matern_chi(int kind, double shape, vec r2, vec psi)
{
    const vec x = matern_rate(kind) * vsqrt(r2);
    return kind == GP_MATERN52 ? 5 * psi / (1 + x) : 3 * psi / vmax(splat(1e-125), x);
}

/* Both drops are positive sums of the incomplete gamma functions P(j, d), with d = x - x0. */
INLINE void matern_drops(int kind, double shape, const drop_origin *at, const vec *y2, drops *out)
{
    const double rate = matern_rate(kind);
    const vec x0 = rate * at->r;
    const vec exp_x0 = kind == GP_MATERN52 ? at->psi * 0.6 / (1 + x0) : at->psi * (1.0 / 3);
    vec d[BLOCK], minus_d[BLOCK], decay[BLOCK], tail[BLOCK];
    EACH d[i] = rate * y2[i] / (vsqrt(at->r2 + y2[i]) + at->r), minus_d[i] = -d[i];
    exp_block(minus_d, decay);
    /* The terms of exp(d) from the cubic on, over d^3 / 6. It is used only for d < 1. */
    EACH tail[i] = splat(1);
    for (int j = 19; j > 3; j--)
        EACH tail[i] = 1 + tail[i] * vmin(splat(1), d[i]) * (1.0 / j);
    EACH {
        const vec first = d[i] * decay[i], second = 0.5 * d[i] * first;
        const vec P3 = choose((mask)(d[i] < 1), second * d[i] * tail[i] * (1.0 / 3),
                              1 - decay[i] - first - second);
        const vec P2 = P3 + second, P1 = P2 + first;
        if (kind == GP_MATERN52) {
            out->psi[i] = (5.0 / 3) * exp_x0 * (1 + x0 + d[i]) * decay[i];
            out->k_drop[i] = (1.0 / 3) * exp_x0 * (x0 * (1 + x0) * P1 + (1 + 2 * x0) * P2 + 2 * P3);
            out->psi_drop[i] = (5.0 / 3) * exp_x0 * (x0 * P1 + P2);
        } else {
            out->psi[i] = 3 * exp_x0 * decay[i];
            out->k_drop[i] = exp_x0 * (x0 * P1 + P2);
            out->psi_drop[i] = 3 * exp_x0 * P1;
        }
    }
}

/* The rational quadratic: k = (1 + r^2 / 2 alpha)^-alpha. */

INLINE void rational_values(int kind, double alpha, const vec *r2, vec *k_out, vec *psi_out)
{
    vec x[BLOCK], exponent[BLOCK];
    EACH x[i] = r2[i] * (0.5 / alpha);
    log1p_block(x, exponent);
    EACH exponent[i] *= -(alpha + 1);
    exp_block(exponent, psi_out);
    EACH k_out[i] = psi_out[i] * (1 + x[i]);
}

INLINE vec rational_chi(int kind, double alpha, vec r2, vec psi)
{
    return psi * (2 * alpha + 2) / (2 * alpha + r2);
}

/* The base grows by the factor 1 + growth. */
INLINE void rational_drops(int kind, double alpha, const drop_origin *at, const vec *y2, drops *out)
{
    const vec inverse = 1 / (2 * alpha + at->r2);
    vec growth[BLOCK], x[BLOCK], ratio[BLOCK], change[BLOCK];
    EACH growth[i] = y2[i] * inverse;
    log1p_block(growth, x);
    EACH x[i] *= -alpha;
    exp_and_expm1_block(BLOCK, x, ratio, change);
    EACH {
        const vec psi = at->psi / (1 + growth[i]);
        out->psi[i] = psi * ratio[i];
        out->k_drop[i] = -at->k * change[i];
        out->psi_drop[i] = psi * (growth[i] - change[i]);
    }
}

INLINE regularity rational_regularity(int kind, double alpha)
{
    return (regularity){.alpha = alpha};
}

/* The periodic kernel: k = exp(-2 sin^2 r / shape^2). Its many peaks keep it out of the list, and
   it always takes adaptive quadrature. */

INLINE void periodic_values(double shape, const vec *r2, vec *k_out, vec *psi_out)
{
    vec x[BLOCK], sine[BLOCK], cosine[BLOCK];
    EACH x[i] = quick_sqrt(vmax(splat(1e-300), r2[i])) * M_1_PI;
    sinc_sincos_block(x, psi_out, sine, cosine);
    EACH psi_out[i] *= cosine[i] * (4 / (shape * shape));
    EACH x[i] = sine[i] * (sine[i] * (-2 / (shape * shape)));
    exp_block(x, k_out);
    EACH psi_out[i] *= k_out[i];
}

/* The same functions for any kind. Where that is a constant, the compiler drops the switch. */

#define SWITCH_ON_KIND(kind, CASE, ...)    \
    switch (kind) {                        \
        GP_RADIAL_KINDS(CASE, __VA_ARGS__) \
    default: __builtin_unreachable();      \
    }
/* Calls the kind's own function, whose name ends in `suffix`. */
#define CALL_OWN(KIND, prefix, suffix, ...) \
    case GP_##KIND: return prefix##suffix(GP_##KIND, __VA_ARGS__);
/* Calls an INLINE function with the kind as a constant, so that each kind gets a tight loop. */
#define CALL_SPECIALISED(KIND, prefix, function, ...) \
    case GP_##KIND: return function(GP_##KIND, __VA_ARGS__);

INLINE regularity radial_regularity(int kind, double shape)
{
    SWITCH_ON_KIND(kind, CALL_OWN, _regularity, shape)
}

/* What a kind's _values takes: r^2, or r. */
INLINE void radial_argument(int kind, const vec *r2, vec *x_out)
{
    if (!radial_regularity(kind, 1).nu)
        EACH x_out[i] = r2[i];
    else /* The divider takes two of the roots while the multipliers take the others. */
        EACH x_out[i] = i % 2 ? quick_sqrt(vmax(splat(1e-300), r2[i])) : vsqrt(r2[i]);
}

INLINE void values_at_argument(int kind, double shape, const vec *x, vec *k_out, vec *psi_out)
{
    SWITCH_ON_KIND(kind, CALL_OWN, _values, shape, x, k_out, psi_out)
}

INLINE void values_at_r2(int kind, double shape, const vec *r2, vec *k_out, vec *psi_out)
{
    vec x[BLOCK];
    radial_argument(kind, r2, x);
    values_at_argument(kind, shape, x, k_out, psi_out);
}

INLINE void radial_values(int kind, double shape, const vec *r2, vec *k_out, vec *psi_out)
{
    if (kind == GP_PERIODIC)
        return periodic_values(shape, r2, k_out, psi_out);
    SWITCH_ON_KIND(kind, CALL_SPECIALISED, values_at_r2, shape, r2, k_out, psi_out)
}

INLINE vec radial_chi(int kind, double shape, vec r2, vec psi)
{
    SWITCH_ON_KIND(kind, CALL_OWN, _chi, shape, r2, psi)
}

INLINE void radial_drops(int kind, double shape, const drop_origin *at, const vec *y2, drops *out)
{
    SWITCH_ON_KIND(kind, CALL_OWN, _drops, shape, at, y2, out)
}

INLINE drop_origin drop_origin_at(int kind, double shape, double r2)
{
    vec at[BLOCK], k[BLOCK], psi[BLOCK];
    EACH at[i] = splat(r2);
    radial_values(kind, shape, at, k, psi);
    return (drop_origin){at[0], splat(sqrt(r2)), k[0], psi[0]};
}
