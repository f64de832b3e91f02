/* Four integrals at once along a line, for the priors between two paths. Each lane has a stretch
   of its own: xi from `from` >= 0 to from + length, at r^2 = q2 + xi^2. */
#pragma once

#include "radial.h"

enum { N_MOMENTS = 4 };

/* Writes the integrands at a block of places. */
typedef void integrands(const gp_leaf *, const void *given, const vec *xi, const vec *r2,
                        vec out[N_MOMENTS][BLOCK]);

/* At this alpha the rational quadratic asks for the squared exponential's panels. */
static const double GAUSSIAN_ALPHA = 1e3;

INLINE void add_panel(integrands *f, const gp_leaf *leaf, const void *given, int rule, vec from,
                      vec length, vec q2, vec *moments_out)
{
    for (int node = first_node(rule); node < first_node(rule + 1); node += BLOCK) {
        vec xi[BLOCK], r2[BLOCK], found[N_MOMENTS][BLOCK];
        EACH xi[i] = from + length * GAUSS_NODES[node + i];
        EACH r2[i] = vmax(splat(1e-250), q2 + xi[i] * xi[i]);
        f(leaf, given, xi, r2, found);
        for (int j = 0; j < N_MOMENTS; j++)
            EACH moments_out[j] += (length * GAUSS_WEIGHTS[node + i]) * found[j][i];
    }
}

/* Some integrands fall only as 1/r^2, so the panels go on to the end. */
INLINE void integrate_stretches(integrands *f, const gp_leaf *leaf, const void *given, vec from,
                                vec length, vec q2, vec *moments_out)
{
    const int kind = leaf->kind, gaussian = kind == GP_SQUARED_EXPONENTIAL;
    vec done = {0};
    EACH_OF(N_MOMENTS) moments_out[i] = splat(0);
    for (mask active = (mask)(length > 0); any(active);) {
        vec at = from + done, r2[BLOCK] = {q2 + at * at}, k[BLOCK], psi[BLOCK];
        vec step = panel_length(gaussian ? GP_RATIONAL_QUADRATIC : kind,
                                gaussian ? GAUSSIAN_ALPHA : leaf->shape, at, q2, length);
        if (any((mask)(r2[0] > 36))) {
            radial_profile(kind, leaf->shape, r2, k, psi);
            step = choose((mask)(psi[0] * r2[0] < 1e-18) & (mask)(r2[0] > 36), vsqrt(r2[0]), step);
        }
        active &= (mask)(step > 0);
        mask last = (mask)(step >= length - done);
        step = choose(active, vmin(step, length - done), splat(0));
        add_panel(f, leaf, given, PANEL_RULE, at, step, q2, moments_out);
        done += step;
        active &= ~last;
    }
}

/* The part of e^x that follows its quadratic, over x^3/6, summed from its far end. For x <= 1. */
INLINE void exponential_tail(const vec *x, vec *tail_out)
{
    EACH tail_out[i] = splat(1);
    for (int j = 19; j > 3; j--)
        EACH tail_out[i] = 1 + tail_out[i] * vmin(splat(1), x[i]) * (1.0 / j);
}

/* 1 - k, without cancellation at small r. */
INLINE void radial_fall(int kind, double alpha, const vec *r2, const vec *k, vec *fall_out)
{
    vec x[BLOCK], y[BLOCK], tail[BLOCK], highest = k[0];
    EACH highest = vmax(highest, k[i]), fall_out[i] = 1 - k[i];
    if (!any((mask)(highest > 0.9)))
        return;
    if (kind == GP_MATERN32 || kind == GP_MATERN52) {
        EACH x[i] = matern_rate(kind) * vsqrt(r2[i]);
        exponential_tail(x, tail);
        EACH x[i] = -x[i];
        exp_block(x, y);
        EACH {
            vec series = (kind == GP_MATERN52 ? 1.0 / 6 : 0.5) - x[i] * tail[i] * (1.0 / 6);
            fall_out[i] = choose((mask)(x[i] > -1), y[i] * x[i] * x[i] * series, 1 - k[i]);
        }
        return;
    }
    EACH x[i] = -0.5 * r2[i];
    if (kind == GP_RATIONAL_QUADRATIC) {
        EACH x[i] /= -alpha;
        log1p_block(x, y);
        EACH x[i] = -alpha * y[i];
    }
    exp_and_expm1_block(BLOCK, x, y, fall_out);
    EACH fall_out[i] = -fall_out[i];
}

/* For two paths with a common end: g = (1 - k) / r^2, then (2g - psi) xi^j / r^2 for j < 3. */
INLINE void fan_integrands(const gp_leaf *leaf, const void *unused, const vec *xi, const vec *r2,
                           vec out[N_MOMENTS][BLOCK])
{
    vec k[BLOCK], psi[BLOCK], fall[BLOCK];
    radial_profile(leaf->kind, leaf->shape, r2, k, psi);
    radial_fall(leaf->kind, leaf->shape, r2, k, fall);
    EACH {
        vec inverse = quick_inverse(r2[i]);
        out[0][i] = fall[i] * inverse;
        out[1][i] = (2 * out[0][i] - psi[i]) * inverse;
        out[2][i] = out[1][i] * xi[i];
        out[3][i] = out[2][i] * xi[i];
    }
}

static void integrate_fan(const gp_leaf *leaf, vec from, vec length, vec q2, vec *moments_out)
{
    integrate_stretches(fan_integrands, leaf, NULL, from, length, q2, moments_out);
}
