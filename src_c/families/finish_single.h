/* From a tile's A to its variances in single precision, and the test that they are within tol. */
#pragma once

#include "../moments/products.h"
#include "baselines.h"

/* The error in an entry of A, over its column's size, with a margin for the sums' tails. */
static const double ERROR_BY_SIZE = 2 * 0x1p-24;

typedef struct {
    int stride;
    float *A, *V;
    double *lengths; /* of A's columns, which the product may overwrite */
    double **spreads;
} finish_scratch;

static finish_scratch reserve_finish(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    const size_t n_columns = round_up(tile_size(batch, 0) * batch->n_columns, PANEL_COLUMNS);
    finish_scratch w = {stride_of_A(model)};
    w.A = reserve(arena, n_columns * w.stride, sizeof(float));
    w.V = reserve(arena, n_columns * product_stride(model), sizeof(float));
    w.lengths = reserve(arena, n_columns, sizeof(double));
    w.spreads = reserve(arena, tile_size(batch, 0), sizeof(double *));
    return w;
}

/* In this unit, a model of any scale is within single precision's range. */
INLINE double unit_of_A(const gp_batch *batch)
{
    double variance = 0;
    for (int f = 0; f < batch->n_families; f++)
        variance += batch->families[f].leaf.variance;
    return variance * fabs(batch->scale);
}

INLINE double length_of(const float *x, const float *weights, int n)
{
    return sqrt(signed_dot(x, x, weights, n));
}

/* The signs of R's rows are all alike, and the spreads hold the whole prior. */
static int finish_points(const gp_model *model, const gp_batch *batch, intptr_t first,
                         const point_tile *points, const double *sizes, const finish_scratch *w)
{
    const gp_factor *R = &model->factor;
    const size_t G = batch->n_columns, n_columns = points->count * G, N = model->n_basis;
    const double unit = points->out.unit;
    for (size_t column = 0; column < n_columns; column++)
        w->lengths[column] = unit * length_of(w->A + column * w->stride, NULL, N);
    const size_t n_padding = round_up(n_columns, PANEL_COLUMNS) - n_columns;
    memset(w->A + n_columns * w->stride, 0, sizeof(float) * n_padding * w->stride);
    int stride = w->stride;
    const float *V = multiply_single(model, R->single_values, w->A, &stride, n_columns, w->V);
    for (size_t column = 0; column < n_columns; column++) {
        const float *own = V + column * stride;
        const double data_std = unit * R->row_norm * length_of(own, NULL, R->rank);
        /* The longest rows of R err the most, but they add the least to a variance. */
        const double by_rows = unit * R->row_norm * length_of(own, R->row_squares, R->rank);
        const double variance = batch->extra_out[first * G + column] +=
            R->signs[0] * data_std * data_std;
        const double in_A = ERROR_BY_SIZE * sizes[column], in_V = in_A * R->row_norm;
        const double in_mean = in_A * model->weight_norm, std = sqrt(variance);
        const double from_prior = in_A * fabs(batch->scale), from_A = in_V * (2 * std + N * in_V);
        const double from_product =
            SINGLE_ERROR * (data_std * data_std + by_rows * R->row_norm * w->lengths[column]);
        const double in_variance = from_prior + from_A + from_product;
        /* Half of tol for the mean and half for the std, as both reach the std of a mixture. */
        if (!(in_variance <= R->tol * variance && in_mean <= R->tol / 2 * std) ||
            !isfinite(variance))
            batch->left_out[first + column / G] = 1;
    }
    return 0;
}
