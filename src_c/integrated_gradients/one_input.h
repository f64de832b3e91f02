/* A stationary term of a single input, such as a season times a trend in time. Its integrals along
   a path are differences of its values, however many periods the path crosses. */
#pragma once

#include "../kernels/terms.h"
#include "geometry.h"

/* Differences lose digits as the term varies less over a step, or as the step shrinks beside the
   gaps at which it is evaluated. These thresholds keep the loss to four digits. */
static const double MIN_VARIATION = 1e-4, MIN_STEP = 1e-3;

/* The input, or -1 for any other term. */
static intptr_t only_input(const gp_term *term)
{
    for (const gp_leaf *leaf = term->leaves; leaf < term->leaves + term->n_leaves; leaf++)
        if (!is_radial(leaf) || leaf->n_dims > 1 || leaf->dims[0] != term->leaves->dims[0])
            return -1;
    return term->leaves->dims[0];
}

/* The result lasts until the next call. */
static const vec *values_at_gaps(const gp_term *term, const vec *gaps, node_state *nodes)
{
    for (int n = 0; n < term->n_nodes; n++) {
        if (term->nodes[n].operation != GP_LEAF) {
            combine(term, n, nodes);
            continue;
        }
        const gp_leaf *leaf = term->leaves + term->nodes[n].left;
        vec r2[BLOCK];
        EACH r2[i] = (gaps[i] * leaf->scale[0]) * (gaps[i] * leaf->scale[0]);
        leaf_values(leaf, r2, nodes[n].value);
    }
    return nodes[term->n_nodes - 1].value;
}

/* 1 - k / k(0) over a step. A periodic k is unchanged over whole periods, so it is also sampled at
   two places on the way. */
static double variation_over(const gp_term *term, double step, node_state *nodes)
{
    const vec gaps[BLOCK] = {splat(0), splat(step), splat(step * M_SQRT1_2), splat(step * M_1_PI)};
    const vec *k = values_at_gaps(term, gaps, nodes);
    return 1 - vmin(k[1], vmin(k[2], k[3]))[0] / k[0][0];
}

/* Gives the whole mean gradient to the first leaf's J. Returns 0, having set nothing, if the term
   has several inputs or the differences would cancel. */
static int integrate_by_differences(const gp_term *term, const path *path, chunk *c,
                                    node_state *nodes)
{
    const intptr_t input = only_input(term);
    if (input < 0)
        return 0;
    const double start = path->start[input], end = path->end[input];
    if (!(path->h >= MIN_STEP * c->radius &&
          variation_over(term, end - start, nodes) > MIN_VARIATION))
        return 0;
    const double share = 1 / (path->h * term->leaves->variance);
    for (int v = 0; v < c->n_vectors; v += BLOCK)
        for (int side = 0; side < 2; side++) {
            vec gaps[BLOCK];
            EACH gaps[i] = c->raw[input][v + i] - (side ? end : start);
            const vec *k = values_at_gaps(term, gaps, nodes);
            EACH c->J[v + i] = side ? (k[i] - c->J[v + i]) * share : k[i];
        }
    return 1;
}

/* The same for the mean Hessian between two paths, in the first leaf's length scales. */
static int hessian_by_differences(const gp_term *term, const double *ends[2][2], node_state *nodes,
                                  double *hessian_out)
{
    const intptr_t input = only_input(term);
    if (input < 0)
        return 0;
    vec gaps[BLOCK];
    double steps[2], variation = 1, widths = 0;
    EACH gaps[i] = splat(ends[0][i / 2][input] - ends[1][i % 2][input]);
    for (const gp_leaf *leaf = term->leaves; leaf < term->leaves + term->n_leaves; leaf++)
        EACH widths = fmax(widths, fabs(gaps[i][0]) * leaf->scale[0] / leaf->width);
    for (int j = 0; j < 2; j++) {
        steps[j] = ends[j][1][input] - ends[j][0][input];
        variation *= sqrt(variation_over(term, steps[j], nodes));
    }
    /* The gaps' own rounding moves k by eps times their widths, as it would any quadrature. */
    if (!(variation > fmin(0.05, MIN_VARIATION * (1 + widths / 10))))
        return 0;
    const vec *k = values_at_gaps(term, gaps, nodes);
    const double scale = term->leaves->scale[0];
    *hessian_out = ((k[0] - k[1]) - (k[2] - k[3]))[0] / (steps[0] * scale) / (steps[1] * scale);
    return 1;
}
