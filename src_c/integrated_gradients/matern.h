/* Path integrals of the Matern 3/2 and 5/2 kernels. Distances here are in units of 1 / sqrt(2 nu),
   in which psi is a multiple of exp(-r) or of (1 + r) exp(-r). */
#pragma once

#include "line_series.h"
#include "near_and_far.h"
#include "panels.h"

/* A centre is near if q and its least r sum to at most this. The series then loses e^6 ULP. */
static const double NEAR_SUM = 6;
/* On a path up to this long, near centres stay within the widest polynomial's range of 32. */
static const double MAX_SERIES_LENGTH = 26;

/* The mean of xi psi. It is the integral of r psi from a to b = a + d over h, written in the
   incomplete gamma functions P(j, d), so that nothing cancels on a short path. */
INLINE void matern_drop(int kind, double h, const line_ends *e, vec *drop_out)
{
    vec x[BLOCK], top[BLOCK], decay[BLOCK], change[BLOCK], d[BLOCK], tail[BLOCK];
    EACH x[i] = -e->a[i];
    exp_block(x, top);
    EACH d[i] = e->slope[i] * h, x[i] = -d[i];
    exp_and_expm1_block(BLOCK, x, decay, change);
    polynomial_block(BLOCK, SHORT_EXP_POLYNOMIAL, COUNT(SHORT_EXP_POLYNOMIAL), d, tail);
    EACH {
        const vec a = e->a[i], first = d[i] * decay[i], square = d[i] * first, P1 = -change[i];
        const vec P2 = choose((mask)(d[i] < M_LN2 / 32), square * tail[i], P1 - first);
        top[i] *= 1 / h;
        if (kind == GP_MATERN32)
            drop_out[i] = top[i] * (a * P1 + P2);
        else
            drop_out[i] = (top[i] * a) * (a * P1 + P1 + 2 * P2) + top[i] * (3 * P2 - square);
    }
}

/* With r = q + s^2, dxi = 2 r ds / sqrt(r + q). The singularity moves out to s^2 = -2q, at least
   sqrt(NEAR_SUM) from a far centre's range of s, and what is left to resolve is exp(-s^2). Up to
   these values of b - a + 2 span (1 + span), rules of 4 to 24 nodes were within 1e-13 on 100,000
   random centres. The rule of 28 serves the rest. */
static const double MAX_RANGE[N_RULES] = {0.3, 4.7, 14.8, 34, 57, 84};

INLINE vec mean_in_s(int kind, int rule, vec first, vec span, vec q)
{
    vec sums[2] = {0};
    for (int node = first_node(rule); node < first_node(rule + 1); node += BLOCK) {
        vec x[BLOCK], y[BLOCK];
        EACH x[i] = first + span * GAUSS_NODES[node + i];
        EACH x[i] = -q - x[i] * x[i];
        exp_block(x, y);
        EACH {
            const vec psi = kind == GP_MATERN32 ? y[i] : y[i] - x[i] * y[i];
            sums[i % 2] += psi * (x[i] * GAUSS_WEIGHTS[node + i] * quick_inverse_sqrt(q - x[i]));
        }
    }
    return sums[0] + sums[1];
}

/* `rise` is how far s^2 grows from end to end. */
INLINE int rule_in_s(vec rise, vec span)
{
    int rule = 0;
    for (int j = 0; j < N_RULES; j++)
        rule += any((mask)(rise + 2 * span * (1 + span) > MAX_RANGE[j]));
    return rule;
}

/* Beyond this growth of s^2, what is left is below 1e-15 of the integral. */
static const double MAX_RISE = 38;

/* On a long path each side of the nearest point takes a rule of its own, and ends early. */
NOINLINE vec each_side_in_s(int kind, vec first, vec span, vec q)
{
    const vec nearest = vmax(splat(0), first), back = vmin(splat(sqrt(MAX_RISE)), nearest - first);
    const vec most = MAX_RISE / (vsqrt(nearest * nearest + MAX_RISE) + nearest);
    const vec ahead = vmin(most, span - (nearest - first));
    const int rule = rule_in_s(ahead * (2 * nearest + ahead), ahead);
    vec sum = ahead * mean_in_s(kind, rule, nearest, ahead, q);
    if (any((mask)(back > 0)))
        sum += back * mean_in_s(kind, rule_in_s(back * back, back), nearest, back, q);
    return sum;
}

INLINE void far_matern_means(int kind, double h, const line_ends *e, int count, vec *means_out)
{
    vec q[BLOCK], first[BLOCK], span[BLOCK];
    int rules[BLOCK];
    EACH {
        q[i] = vsqrt(e->q2[i]);
        first[i] = e->from[i] * quick_inverse_sqrt(e->a[i] + q[i]);
        const vec last = (e->from[i] + h) * quick_inverse_sqrt(e->b[i] + q[i]), d = e->slope[i] * h;
        span[i] = choose((mask)(first[i] > 0), d / (first[i] + last), last - first[i]);
        rules[i] = rule_in_s(d, span[i]);
    }
    for (int i = 0; i < count; i++) {
        if (h <= MAX_SERIES_LENGTH)
            means_out[i] = span[i] * mean_in_s(kind, rules[i], first[i], span[i], q[i]);
        else
            means_out[i] = each_side_in_s(kind, first[i], span[i], q[i]);
        means_out[i] *= -2 / h;
    }
}

/* The series does not reach along a long path. Few centres are near one, and they take panels. */
NOINLINE vec near_a_long_path(int kind, double h, vec from, vec q2)
{
    const double unit = 1 / matern_rate(kind), psi_at_0 = kind == GP_MATERN32 ? 3 : 5.0 / 3;
    return means_by_panels(kind, 0, -from * unit, q2 * (unit * unit), h * unit).even / psi_at_0;
}

INLINE void matern_means(int kind, int is_near, double h, centre_list *list)
{
    const line_series *psi = kind == GP_MATERN32 ? MATERN32_PSI : MATERN52_PSI;
    for (int v = 0, left = vectors_in(list); left > 0; v += BLOCK, left -= BLOCK) {
        const int count = left < BLOCK ? left : BLOCK;
        line_ends e;
        set_line_ends(0, h, list->from + v, list->q2 + v, &e);
        matern_drop(kind, h, &e, list->means[1] + v);
        if (!is_near) {
            far_matern_means(kind, h, &e, count, list->means[0] + v);
            continue;
        }
        if (!(h <= MAX_SERIES_LENGTH)) {
            for (int i = 0; i < count; i++)
                list->means[0][v + i] = near_a_long_path(kind, h, e.from[i], e.q2[i]);
            continue;
        }
        set_inverse_r(h, &e);
        for (int j = 0; j < count; j += PAIR)
            series_means(0, series_for(psi, MATERN_RANGES, &e, j), &e, j, list->means[0] + v + j);
    }
}

INLINE void integrate_matern(int kind, double length, chunk *c)
{
    const double rate = matern_rate(kind), h = length * rate;
    const double psi_at_0 = kind == GP_MATERN32 ? 3 : 5.0 / 3;
    sorted_centres s;
    int sorted[2] = {0}, merged[2] = {0};
    for (int v = 0; v < c->n_used; v++) {
        const vec from = c->p[v] * -rate, q2 = c->q2[v] * (rate * rate);
        /* q + sqrt(q2 + beyond^2) <= NEAR_SUM, without the roots. */
        const vec beyond = vmax(splat(0), from);
        const vec most_q = NEAR_SUM / 2 - beyond * beyond * (0.5 / NEAR_SUM);
        sort_vector(v, (mask)(q2 < most_q * vabs(most_q)), from, q2, sorted, &s);
    }
    finish_sorting(sorted, h, &s);
    matern_means(kind, 1, h, &s.near);
    matern_means(kind, 0, h, &s.far);
    for (int v = 0; v < c->n_used; v++) {
        vec means[2];
        merge_vector(v, 2, &s, merged, means);
        set_radial_integrals(c, v, means[0] * psi_at_0, means[1] * (psi_at_0 / rate));
    }
}

INLINE void integrate_kind(int kind, double shape, double h, chunk *c)
{
    if (kind == GP_MATERN32 || kind == GP_MATERN52)
        integrate_matern(kind, h, c);
    else
        integrate_by_panels(kind, shape, h, c);
}

/* Any radial leaf with one peak. */
static void integrate_radial(const gp_leaf *leaf, const path *path, chunk *c)
{
    locate_centres(leaf, path, path->needs_rho, c);
    for (int v = c->n_used; v < c->n_vectors; v++)
        c->I[v] = c->J[v] = splat(0);
    SWITCH_ON_KIND(leaf->kind, CALL_SPECIALISED, integrate_kind, leaf->shape, path->h, c)
}
