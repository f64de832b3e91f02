/* From a tile's A to its answers, in double precision. */
#pragma once

#include "../moments/tile.h"
#include "baselines.h"

/* A column whose size is more than this times its largest entry, or its variance, has lost too
   many digits. */
static const double MAX_SIZE_BY_ENTRY = 2e3, MAX_SIZE_BY_VARIANCE = 5e4;

typedef moment_scratch finish_scratch;

static finish_scratch reserve_finish(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    if (batch->task != GP_MEANS)
        return reserve_moments(model, batch, arena);
    const size_t stride = stride_of_A(model), n_columns = tile_size(batch, 0) * batch->n_columns;
    return (finish_scratch){stride, reserve(arena, n_columns * stride, sizeof(double))};
}

INLINE double unit_of_A(const gp_batch *batch) { return 1; }

static int finish_points(const gp_model *model, const gp_batch *batch, intptr_t first,
                         const point_tile *points, const double *sizes, const finish_scratch *w)
{
    const size_t G = batch->n_columns;
    for (size_t column = 0; column < points->count * G; column++) {
        const vec *A = (const vec *)(w->A + column * w->stride);
        vec most = {0};
        for (int v = 0; v * LANES < model->n_rows; v++)
            most = vmax(most, vabs(A[v]));
        if (!(sizes[column] <= MAX_SIZE_BY_ENTRY * largest(most)) ||
            !isfinite(batch->mean_out[first * G + column]))
            batch->left_out[first + column / G] = 1;
    }
    /* What is left of a point that will be redone must not raise a warning. */
    for (size_t p = 0; p < (size_t)points->count; p++)
        if (batch->left_out[first + p])
            memset(w->A + p * G * w->stride, 0, sizeof(double) * G * w->stride);
    const int status = finish_tile(model, batch, first, w);
    /* B loses digits on a long path, unless it is the only one and takes its closed form. */
    if (batch->task == GP_VARIANCES && batch->follows_paths && batch->n_baselines == 1)
        for (size_t column = 0; column < points->count * G; column++)
            if (sizes[column] * fabs(batch->scale) >
                MAX_SIZE_BY_VARIANCE * batch->extra_out[first * G + column])
                batch->left_out[first + column / G] = 1;
    return status;
}
