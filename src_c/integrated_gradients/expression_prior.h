/* The prior covariance B at one point, for every term but a radial leaf with one peak. */
#pragma once

#include "expression_pair.h"

INLINE endpoints reversed(endpoints ends)
{
    return (endpoints){ends.end, ends.start, ends.encoded_end, ends.encoded_start, ends.share};
}

/* All paths meet at the point. Measured from there, the half of the square where t < s has
   kinks only at its edges, and the other half is its transpose with the two paths exchanged. */
static int add_triangles(const gp_model *model, const gp_term *term, intptr_t point,
                         expression_pair *w)
{
    const gp_batch *batch = w->batch;
    const size_t M = batch->n_baselines;
    int is_stationary = 1;
    for (int l = 0; l < term->n_leaves; l++)
        is_stationary &= is_radial(term->leaves + l);
    for (size_t pair = 0; pair < M * M && !gp_is_cancelled(batch); pair++) {
        const endpoints own = reversed(find_endpoints(model, batch, point, pair / M));
        const endpoints other = reversed(find_endpoints(model, batch, point, pair % M));
        const int region = is_stationary && pair / M == pair % M ? LAGS : TRIANGLE;
        if (add_two_paths(term, own, other, region, w))
            return GP_UNCONVERGED;
    }
    return 0;
}

/* Returns GP_UNCONVERGED or 0. */
static int add_expression_prior(const gp_model *model, const gp_term *term, intptr_t point,
                                expression_pair *w, double *spread_out)
{
    const gp_batch *batch = w->batch;
    const size_t G = batch->n_columns, stride = w->pair.width * LANES;
    const double *U = (const double *)w->pair.sums;
    memset(w->pair.sums, 0, sizeof(double) * G * stride);
    if (is_linear(term))
        add_linear_pair(model, batch, term->leaves, point, point, 0.5, &w->pair);
    else if (add_triangles(model, term, point, w))
        return GP_UNCONVERGED;
    for (size_t g = 0; g < G; g++) {
        if (batch->task == GP_VARIANCES)
            spread_out[g] += 2 * U[g * stride + g];
        for (size_t f = 0; batch->task == GP_COVARIANCES && f <= g; f++)
            spread_out[g * G + f] += U[g * stride + f] + U[f * stride + g];
    }
    return 0;
}
