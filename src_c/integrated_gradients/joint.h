/* The prior covariance between two points' attributions.

   The batch's "points" are pairs: each of the last few of its n_ends ends, with every end. */
#pragma once

#include "expression_pair.h"

static int run_pairs_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                          gp_arena *arena)
{
    const pair_scratch w = reserve_pair(model, batch, arena);
    expression_pair nested = reserve_expression_pair(model, batch, arena);
    if (!arena->memory)
        return 0;
    const intptr_t G = batch->n_columns, P = batch->n_ends, n_earlier = P - batch->n_points / P;
    for (intptr_t pair = first; pair < first + tile_size(batch, first); pair++) {
        const intptr_t row = pair / P, point = n_earlier + row, other = pair % P;
        if (other > point)
            continue;
        memset(w.sums, 0, sizeof(vec) * G * w.width);
        for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++)
            if (term->has_one_peak)
                add_radial_pair(model, batch, term->leaves, point, other, &w);
            else if (term->n_leaves && add_expression_pair(model, term, point, other, &nested, &w))
                return GP_UNCONVERGED;
        for (intptr_t g = 0; g < G; g++) {
            double *out = batch->extra_out + ((row * G + g) * P + other) * G;
            for (intptr_t f = 0; f < G; f++)
                out[f] += ((const double *)(w.sums + g * w.width))[f];
        }
    }
    return 0;
}
