/* The prior covariance between two points' attributions.

   Here n_points counts pairs: each of the last few of the batch's n_ends ends, with every end. */
#pragma once

#include "expression_pair.h"

static int run_pairs_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                          gp_arena *arena)
{
    expression_pair w = reserve_expression_pair(model, batch, arena);
    if (!arena->memory)
        return 0;
    const intptr_t G = batch->n_columns, P = batch->n_ends, n_earlier = P - batch->n_points / P;
    for (intptr_t pair = first; pair < first + tile_size(batch, first); pair++) {
        const intptr_t row = pair / P, point = n_earlier + row, other = pair % P;
        if (other > point)
            continue;
        memset(w.pair.sums, 0, sizeof(vec) * G * w.pair.width);
        for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++)
            if (term->has_one_peak)
                add_radial_pair(model, batch, term->leaves, point, other, &w.pair);
            else if (term->n_leaves && add_expression_pair(model, term, point, other, &w))
                return GP_UNCONVERGED;
        for (intptr_t g = 0; g < G; g++) {
            double *out = batch->extra_out + ((row * G + g) * P + other) * G;
            for (intptr_t f = 0; f < G; f++)
                out[f] += row_of_sums(&w.pair, g)[f];
        }
    }
    return 0;
}
