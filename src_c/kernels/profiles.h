/* Each leaf's value and slope, for variance 1. */
#pragma once

#include "../simd/elementary.h"

/* sqrt(2 nu): how fast a Matern kernel's logarithm falls, at most. */
INLINE double matern_rate(int kind)
{
    return kind == GP_MATERN52 ? sqrt(5) : kind == GP_MATERN32 ? sqrt(3) : 1;
}

/* A Matern kernel's k and psi at x = -sqrt(2 nu) r. */
INLINE void matern_profile(int kind, const vec *x, vec *k_out, vec *psi_out)
{
    vec y[BLOCK];
    exp_block(x, y);
    EACH {
        if (kind == GP_MATERN52) {
            k_out[i] = (1 + x[i] * (x[i] * (1.0 / 3) - 1)) * y[i];
            psi_out[i] = (5.0 / 3 - 5.0 / 3 * x[i]) * y[i];
        } else if (kind == GP_MATERN32) {
            k_out[i] = (1 - x[i]) * y[i];
            psi_out[i] = 3 * y[i];
        } else {
            k_out[i] = y[i];
            /* The floor keeps 1/r finite where it multiplies an exact zero. */
            psi_out[i] = y[i] / vmax(splat(1e-150), -x[i]);
        }
    }
}

/* k and psi = -k'(r)/r at r^2. */
INLINE void radial_profile(int kind, double shape, const vec *r2, vec *k_out, vec *psi_out)
{
    vec x[BLOCK], y[BLOCK], cosine[BLOCK];
    switch (kind) {
    case GP_SQUARED_EXPONENTIAL:
        EACH x[i] = -0.5 * r2[i];
        exp_block(x, k_out);
        EACH psi_out[i] = k_out[i];
        break;
    case GP_RATIONAL_QUADRATIC:
        EACH x[i] = r2[i] * (0.5 / shape);
        log1p_block(x, y);
        EACH y[i] *= -(shape + 1);
        exp_block(y, psi_out);
        EACH k_out[i] = psi_out[i] * (1 + x[i]);
        break;
    case GP_PERIODIC:
        EACH x[i] = quick_sqrt(vmax(splat(1e-300), r2[i])) * M_1_PI;
        wave_factors(x, psi_out, y, cosine);
        EACH psi_out[i] *= cosine[i] * (4 / (shape * shape));
        EACH y[i] *= y[i] * (-2 / (shape * shape));
        exp_block(y, k_out);
        EACH psi_out[i] *= k_out[i];
        break;
    default:
        /* The divider takes two of the roots while the multipliers take the others. */
        EACH x[i] = i % 2 ? quick_sqrt(vmax(splat(1e-300), r2[i])) : vsqrt(r2[i]);
        EACH x[i] *= -matern_rate(kind);
        matern_profile(kind, x, k_out, psi_out);
    }
}

INLINE vec whole_power(vec x, int exponent)
{
    vec power = splat(1);
    for (; exponent; exponent >>= 1, x *= x)
        if (exponent & 1)
            power *= x;
    return power;
}

/* f and f' at t, the offset plus the dot product. */
INLINE void dot_profile(const gp_leaf *leaf, const vec *t, vec *f_out, vec *slope_out)
{
    if (leaf->kind == GP_POLYNOMIAL) {
        const int degree = (int)leaf->shape;
        EACH {
            vec lower = degree == 1 ? splat(1) : whole_power(t[i], degree - 1);
            f_out[i] = lower * t[i];
            slope_out[i] = leaf->shape * lower;
        }
        return;
    }
    vec x[BLOCK], decay[BLOCK], change[BLOCK];
    EACH x[i] = -2 * vabs(t[i]);
    exp_and_expm1_block(BLOCK, x, decay, change);
    EACH {
        vec inverse = 1 / (1 + decay[i]);
        f_out[i] = choose((mask)(t[i] < 0), change[i], -change[i]) * inverse;
        slope_out[i] = 4 * decay[i] * inverse * inverse;
    }
}

/* chi = -psi'(r)/r, for a leaf with one peak. The floor is as in `matern_profile`. */
INLINE vec radial_bend(const gp_leaf *leaf, vec r2, vec psi)
{
    if (leaf->kind == GP_SQUARED_EXPONENTIAL)
        return psi;
    if (leaf->kind == GP_RATIONAL_QUADRATIC)
        return psi * (2 * leaf->shape + 2) / (2 * leaf->shape + r2);
    const vec x = matern_rate(leaf->kind) * vsqrt(r2);
    return leaf->kind == GP_MATERN52 ? 5 * psi / (1 + x) : 3 * psi / vmax(splat(1e-125), x);
}
