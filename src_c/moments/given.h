/* The data term of an A that was computed elsewhere. It is also the smallest example of a rule. */
#pragma once

#include "tile.h"

static size_t given_scratch_size(const gp_model *model, const gp_batch *batch)
{
    arena room = {0};
    reserve_products(model, batch, &room);
    return room.bytes;
}

static int run_given_tile(const gp_model *model, const gp_batch *batch, const gp_blas *blas,
                          intptr_t first, void *scratch)
{
    const products w = reserve_products(model, batch, &(arena){scratch});
    const size_t G = batch->n_columns, N = model->n_basis;
    start_tile(batch, first, &w);
    for (size_t column = 0; column < tile_size(batch, first) * G; column++)
        memcpy(w.A + column * w.stride, batch->A + (first * G + column) * N, sizeof(double) * N);
    return finish_tile(model, batch, blas, first, &w);
}
