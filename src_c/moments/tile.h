/* What every rule does with a tile of points: `start_tile`, then its own A, means and B, then
   `finish_tile`. */
#pragma once

#include "../simd/arena.h"
#include "data_term.h"

/* Means alone need none of it, and get an A of NULL. */
static moment_scratch reserve_moments(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    if (batch->task == GP_MEANS)
        return (moment_scratch){0};
    const gp_factor *R = &model->factor;
    size_t tile = tile_size(batch, 0), G = batch->n_columns;
    size_t n_columns = round_up(tile * G, PANEL_COLUMNS);
    const int in_place = R->triangular && !R->packed;
    moment_scratch p = {.stride = stride_of_A(model)};
    p.A = reserve(arena, n_columns * p.stride, sizeof(double));
    p.V = reserve(arena, in_place ? 0 : n_columns * product_stride(model), sizeof(double));
    if (R->single_values) {
        p.single_A = reserve(arena, n_columns * p.stride, sizeof(float));
        p.sizes = reserve(arena, n_columns, sizeof(double));
        p.point_V = reserve(arena, G * R->rank, sizeof(double));
    }
    p.spreads = reserve(arena, tile, sizeof(double *));
    return p;
}

INLINE size_t spread_size(const gp_batch *batch)
{
    size_t G = batch->n_columns;
    return batch->task == GP_COVARIANCES ? G * G : batch->task == GP_VARIANCES ? G : 0;
}

/* Zeroes each point's spread. The rule adds B to it: for a covariance, to its lower triangle. */
static void start_tile(const gp_batch *batch, intptr_t first, const moment_scratch *w)
{
    for (int p = 0; spread_size(batch) && p < tile_size(batch, first); p++) {
        w->spreads[p] = batch->extra_out + (first + p) * spread_size(batch);
        memset(w->spreads[p], 0, sizeof(double) * spread_size(batch));
    }
}

static void mirror_lower_triangle(double *matrix, size_t n)
{
    for (size_t row = 0; row < n; row++)
        for (size_t column = 0; column < row; column++)
            matrix[column * n + row] = matrix[row * n + column];
}

/* From A to what the task asks for. Returns as `add_data_term` does. */
static int finish_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                       const moment_scratch *w)
{
    const size_t n_points = tile_size(batch, first), G = batch->n_columns;
    int N = model->n_basis, n_sets = batch->n_sets, n_columns = n_points * G, stride = w->stride;
    int status = spread_size(batch) ? add_data_term(model, batch, n_points, w) : 0;
    for (size_t p = 0; batch->task == GP_COVARIANCES && p < n_points; p++)
        mirror_lower_triangle(batch->extra_out + (first + p) * G * G, G);
    for (size_t column = 0; batch->task == GP_BASIS && column < n_points * G; column++)
        memcpy(batch->extra_out + (first * G + column) * N, w->A + column * stride,
               sizeof(double) * N);
    double one = 1, zero = 0;
    if (batch->task == GP_WEIGHTED)
        gp_blas.gemm_double("N", "N", &n_sets, &n_columns, &N, &one, (double *)batch->weight_sets,
                            &n_sets, w->A, &stride, &zero, batch->extra_out + first * G * n_sets,
                            &n_sets);
    return status;
}
