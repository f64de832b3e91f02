/* The data term of an A that was computed elsewhere. It is also the smallest example of a rule. */
#pragma once

#include "tile.h"

static int run_given_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                          gp_arena *arena)
{
    const moment_scratch w = reserve_moments(model, batch, arena);
    if (!arena->memory)
        return 0;
    const size_t G = batch->n_columns, N = model->n_basis;
    start_tile(batch, first, &w);
    for (size_t column = 0; column < tile_size(batch, first) * G; column++)
        memcpy(w.A + column * w.stride, batch->A + (first * G + column) * N, sizeof(double) * N);
    return finish_tile(model, batch, first, &w);
}
