/* The squared exponential's path integrals, in closed form. */
#pragma once

#include "geometry.h"

/* Up to this |y| the series needs at most SERIES_TERMS terms, and beats two erfcx and three exp. */
static const double SERIES_LIMIT = 28;

static void start_squared_exponential(chunk *c)
{
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec exponent[BLOCK];
        EACH exponent[i] = -0.5 * c->z2[v + i];
        exp_block(exponent, c->at_start[0] + v);
    }
}

/* series[j] = M_j / (2j)!, where M_j is the integral of v^2j exp(a (1 - v^2) / 8) over [0, 1].
   By parts, (2j + 1) M_j = 1 + a M_(j+1) / 4, which is stable downwards from a rough start. */
static void set_series(path *path, int n_terms)
{
    double quarter_a = path->h * path->h / 4, M = 0;
    for (int j = n_terms + 4 + (int)(quarter_a / 2); j >= 0; j--) {
        M = INVERSE_ODD[j] + INVERSE_ODD[j] * quarter_a * M;
        if (j < n_terms)
            path->series[j] = M * INVERSE_EVEN_FACTORIAL[j];
    }
    path->n_series = n_terms;
}

/* With y = h (p - h/2) / 2, k(x) = k(b) exp(2y) and I = k(b) exp(y) sum_j series[j] y^2j.
   Every term is positive, and one exponential serves both. A nonzero `clamp` limits |y|. */
INLINE void series_block(int width, int v, int n_dims, const path *path, double clamp, chunk *c)
{
    const double half_h = path->h / 2, inverse_h = 1 / path->h;
    vec p[WIDE], y[WIDE], y2[WIDE], sum[WIDE], exp_y[WIDE], expm1_y[WIDE];
    project_block(width, c->z, path->e, n_dims, v, p);
    EACH_OF(width) y[i] = (p[i] - half_h) * half_h;
    if (clamp)
        EACH_OF(width) y[i] = vmin(splat(clamp), vmax(splat(-clamp), y[i]));
    EACH_OF(width) y2[i] = y[i] * y[i];
    EACH_OF(width) sum[i] = splat(path->series[path->n_series - 1]);
    for (int j = path->n_series - 2; j >= 0; j--)
        EACH_OF(width) sum[i] = sum[i] * y2[i] + path->series[j];
    exp_and_expm1_block(width, y, exp_y, expm1_y);
    EACH_OF(width) {
        vec k_start = c->at_start[0][v + i], k_exp = k_start * exp_y[i];
        vec I = c->I[v + i] = k_exp * sum[i];
        c->J[v + i] = (k_exp + k_start) * expm1_y[i] * inverse_h - p[i] * I;
    }
}

static void by_series(const gp_leaf *leaf, path *path, double largest_y, double clamp, chunk *c)
{
    int n_terms = path->n_series > 2 ? path->n_series : 2;
    while (SERIES_RADIUS[n_terms - 1] < largest_y)
        n_terms++;
    if (n_terms > path->n_series)
        set_series(path, n_terms);
    c->directions = c->z;
    IN_WIDE_BLOCKS(c->n_used, series_block, leaf->n_dims, path, clamp, c);
}

/* I = sqrt(pi/2)/h exp(-q^2/2) [erf((h - p)/sqrt 2) + erf(p/sqrt 2)]. Beyond an end the two erf
   terms cancel, so use erfcx and the end values of the kernel. It needs h >= 1. */
static void by_erfcx(const gp_leaf *leaf, const path *path, chunk *c)
{
    const double h = path->h, inverse_h = 1 / h, factor = sqrt(M_PI / 2) / h;
    locate_centres(leaf, path, path->needs_rho, c);
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        const vec *p = c->p + v, *q2 = c->q2 + v;
        vec x[BLOCK], near[BLOCK], far[BLOCK], k_near[BLOCK], k_line[BLOCK];
        vec ratio[BLOCK], change[BLOCK];
        EACH x[i] = vabs(p[i]) * M_SQRT1_2;
        erfcx_block(x, near);
        EACH x[i] = (h - p[i]) * M_SQRT1_2;
        erfcx_block(x, far);
        EACH x[i] = -0.5 * q2[i];
        exp_block(x, k_line);
        EACH x[i] -= 0.5 * p[i] * p[i];
        exp_block(x, k_near);
        EACH x[i] = h * (p[i] - h / 2);
        exp_and_expm1_block(BLOCK, x, ratio, change);
        EACH {
            vec near_tail = k_near[i] * near[i], far_tail = k_near[i] * ratio[i] * far[i];
            vec from_near = choose((mask)(p[i] > 0), 2 * k_line[i] - near_tail, near_tail);
            vec drop = -k_near[i] * change[i] * inverse_h;
            set_radial_integrals(c, v + i, factor * (from_near - far_tail), drop);
        }
    }
}

INLINE void integrate_squared_exponential(const gp_leaf *leaf, path *path, chunk *c)
{
    double largest_y = path->h * (c->radius + path->h / 2) / 2;
    if (largest_y <= SERIES_LIMIT && !path->needs_rho)
        by_series(leaf, path, largest_y, 0, c);
    else if (path->h < 1) /* A row past the limit is 55 length scales away, where k is 0. */
        by_series(leaf, path, SERIES_LIMIT * path->h, SERIES_LIMIT * path->h, c);
    else
        by_erfcx(leaf, path, c);
}
