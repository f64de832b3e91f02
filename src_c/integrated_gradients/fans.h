/* The four means of `fan_integrands` along a path, for a whole chunk of centres beside it.

   With w = (2g - psi) / r^2, xi w is -dg/dxi. So the means of xi w and of xi^2 w follow from g at
   the two ends, and only those of g and of w need the series of line_series.h. */
#pragma once

#include "line_series.h"
#include "near_and_far.h"
#include "stretches.h"

/* A Matern kernel's series lose e^q ULP, with q in units of 1 / sqrt(2 nu). */
static const double FARTHEST_FAN = 5;

typedef struct {
    const line_series *g, *w;
    int n_ranges;
} fan_series;

INLINE void near_fans(int is_even, fan_series f, double rate, double h, centre_list *list)
{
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

INLINE void far_fans(int kind, const gp_leaf *given, double h, centre_list *list)
{
    const gp_leaf leaf = {.kind = kind, .shape = given->shape};
    for (int v = 0; v < vectors_in(list); v++) {
        const vec from = list->from[v], q2 = list->q2[v];
        const int rule = kind == GP_SQUARED_EXPONENTIAL
                             ? single_rule(GP_RATIONAL_QUADRATIC, GAUSSIAN_ALPHA, -from, q2, h)
                             : single_rule(kind, leaf.shape, -from, q2, h);
        vec m[N_MOMENTS] = {0}, middle[N_MOMENTS];
        if (rule < N_RULES) {
            add_panel(fan_integrands, &leaf, NULL, rule, from, splat(h), q2, m);
        } else {
            const vec inner = vmax(splat(0), -from);
            integrate_fan(given, splat(0), inner, q2, middle);
            integrate_fan(given, vabs(from), h - 2 * inner, q2, m);
            EACH_OF(N_MOMENTS) m[i] += i == 2 ? splat(0) : 2 * middle[i];
        }
        EACH_OF(N_MOMENTS) list->means[i][v] = m[i] * (1 / h);
    }
}

/* Here xi runs towards the path's end, not away from the nearer one. */
static void find_fans(const gp_leaf *leaf, double h, const chunk *c, row_values *means_out)
{
    const int kind = leaf->kind, is_even = kind == GP_SQUARED_EXPONENTIAL;
    const double rate = matern_rate(kind), last = MATERN32_FAN[MATERN_RANGES - 1].centre / rate;
    double most_r2 = is_even ? 2 * GAUSSIAN_FAN[GAUSSIAN_RANGES - 1].centre : 4 * last * last;
    if (kind == GP_RATIONAL_QUADRATIC)
        most_r2 = 0;
    const double most_q2 = is_even ? most_r2 : FARTHEST_FAN * FARTHEST_FAN / (rate * rate);
    sorted_centres s;
    int sorted[2] = {0}, merged[2] = {0};
    for (int v = 0; v < c->n_used; v++) {
        const vec q2 = c->q2[v], to = h - c->inward[v];
        const mask is_near = (mask)(q2 < most_q2) & (mask)(q2 + to * to < most_r2);
        sort_vector(v, is_near, -c->inward[v], q2, sorted, &s);
    }
    finish_sorting(sorted, h, &s);
    if (is_even)
        near_fans(1, (fan_series){GAUSSIAN_FAN, GAUSSIAN_BEND, GAUSSIAN_RANGES}, 1, h, &s.near);
    else if (kind == GP_MATERN32)
        near_fans(0, (fan_series){MATERN32_FAN, MATERN32_BEND, MATERN_RANGES}, rate, h, &s.near);
    else
        near_fans(0, (fan_series){MATERN52_FAN, MATERN52_BEND, MATERN_RANGES}, rate, h, &s.near);
    switch (kind) {
    case GP_MATERN32: far_fans(GP_MATERN32, leaf, h, &s.far); break;
    case GP_MATERN52: far_fans(GP_MATERN52, leaf, h, &s.far); break;
    default: far_fans(kind, leaf, h, &s.far);
    }
    for (int v = 0; v < c->n_used; v++) {
        vec m[N_MOMENTS];
        merge_vector(v, N_MOMENTS, &s, merged, m);
        EACH_OF(N_MOMENTS) means_out[i][v] = i == 2 ? m[i] * c->side[v] : m[i];
    }
}
