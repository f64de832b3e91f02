/* The means of `common_end_integrands` along a path, for a whole chunk of centres beside it.

   With w = (2g - psi) / r^2, xi w is -dg/dxi. So the means of xi w and of xi^2 w follow from g at
   the two ends, and only those of g and of w need the series of line_series.h. Far centres, and
   kernels without such series, take quadrature. */
#pragma once

#include "line_integrals.h"
#include "line_series.h"
#include "near_and_far.h"

/* A Matern kernel's series lose e^q ULP, so q is limited, in units of 1 / sqrt(2 nu). */
static const double MAX_SERIES_Q = 5;

typedef struct {
    const line_series *g, *w;
    int n_ranges;
    double rate, max_r2, max_q2; /* the series' unit of length is 1 / rate */
} common_end_series;

INLINE common_end_series common_end_series_of(int kind)
{
    if (kind == GP_SQUARED_EXPONENTIAL) {
        const double max_r2 = 2 * GAUSSIAN_G[GAUSSIAN_RANGES - 1].centre;
        return (common_end_series){GAUSSIAN_G, GAUSSIAN_W, GAUSSIAN_RANGES, 1, max_r2, max_r2};
    }
    if (kind != GP_MATERN32 && kind != GP_MATERN52)
        return (common_end_series){0};
    const line_series *g = kind == GP_MATERN32 ? MATERN32_G : MATERN52_G;
    const line_series *w = kind == GP_MATERN32 ? MATERN32_W : MATERN52_W;
    const double rate = matern_rate(kind);
    const double max_r = 2 * g[MATERN_RANGES - 1].centre / rate, max_q = MAX_SERIES_Q / rate;
    return (common_end_series){g, w, MATERN_RANGES, rate, max_r * max_r, max_q * max_q};
}

INLINE void near_common_end_means(int is_even, common_end_series f, double h, centre_list *list)
{
    const double rate = f.rate;
    for (int v = 0, left = vectors_in(list); left > 0; v += BLOCK, left -= BLOCK) {
        vec from[BLOCK], q2[BLOCK];
        line_ends e;
        EACH from[i] = list->from[v + i] * rate, q2[i] = list->q2[v + i] * (rate * rate);
        set_line_ends(is_even, h * rate, from, q2, &e);
        if (!is_even)
            set_inverse_r(h * rate, &e);
        for (int j = 0; j < BLOCK && j < left; j += PAIR) {
            const line_series *g = series_for(f.g, f.n_ranges, &e, j);
            vec mean_g[PAIR], mean_w[PAIR], last_g[PAIR], change[PAIR];
            series_means(is_even, g, &e, j, mean_g);
            series_means(is_even, f.w + (g - f.g), &e, j, mean_w);
            series_ends(g, &e, j, last_g, change);
            EACH_OF(PAIR) {
                const double r2 = rate * rate;
                list->means[0][v + j + i] = mean_g[i] * r2;
                list->means[1][v + j + i] = mean_w[i] * (r2 * r2);
                list->means[2][v + j + i] = change[i] * -(r2 * rate);
                list->means[3][v + j + i] = (mean_g[i] - last_g[i] - from[j + i] * change[i]) * r2;
            }
        }
    }
}

INLINE void far_means_of_kind(int kind, double shape, double h, centre_list *list)
{
    const line_kernel kernel = line_kernel_of(kind, shape, 0);
    for (int v = 0; v < vectors_in(list); v++) {
        const vec from = list->from[v], q2 = list->q2[v];
        const int rule = single_rule(radial_regularity(kind, shape), -from, q2, h);
        vec m[N_MOMENTS] = {0}, middle[N_MOMENTS];
        if (rule < N_RULES) {
            add_panel(common_end_integrands, &kernel, rule, from, splat(h), q2, m);
        } else {
            const vec inner = vmax(splat(0), -from);
            integrate_common_end(&kernel, splat(0), inner, q2, middle);
            integrate_common_end(&kernel, vabs(from), h - 2 * inner, q2, m);
            EACH_OF(N_MOMENTS) m[i] += i == 2 ? splat(0) : 2 * middle[i];
        }
        EACH_OF(N_MOMENTS) list->means[i][v] = m[i] * (1 / h);
    }
}

static void far_common_end_means(const gp_leaf *leaf, double h, centre_list *list)
{
    SWITCH_ON_KIND(leaf->kind, CALL_SPECIALISED, far_means_of_kind, leaf->shape, h, list)
}

/* Here xi runs towards the path's end, not away from the nearer one. */
static void common_end_means(const gp_leaf *leaf, double h, const chunk *c, row_values *means_out)
{
    const common_end_series series = common_end_series_of(leaf->kind);
    sorted_centres s;
    int sorted[2] = {0}, merged[2] = {0};
    for (int v = 0; v < c->n_used; v++) {
        const vec q2 = c->q2[v], to = h - c->p[v];
        const mask is_near = (mask)(q2 < series.max_q2) & (mask)(q2 + to * to < series.max_r2);
        sort_vector(v, is_near, -c->p[v], q2, sorted, &s);
    }
    finish_sorting(sorted, h, &s);
    if (leaf->kind == GP_SQUARED_EXPONENTIAL)
        near_common_end_means(1, common_end_series_of(GP_SQUARED_EXPONENTIAL), h, &s.near);
    else
        near_common_end_means(0, series, h, &s.near);
    if (s.far.count)
        far_common_end_means(leaf, h, &s.far);
    for (int v = 0; v < c->n_used; v++) {
        vec m[N_MOMENTS];
        merge_vector(v, N_MOMENTS, &s, merged, m);
        EACH_OF(N_MOMENTS) means_out[i][v] = i == 2 ? m[i] * c->side[v] : m[i];
    }
}
