/* The data's part of the covariance, (RA)' diag(s) (RA), for a tile.
   A has one column of `stride` values for each point and reported feature. */
#pragma once

#include "products.h"

typedef struct {
    int stride;
    double *A, *V;
    float *single_A;
    double *sizes;    /* (columns) row_norm * |column of A|, the scale of its rounding error */
    double *point_V;  /* (n_columns, rank) one point's single-precision V, as doubles */
    double **spreads; /* (tile) where each point's variances or covariance go */
} moment_scratch;

/* Adds to one point's variances, or to the lower triangle of its covariance. Returns
   GP_ROUNDED_AWAY if that all but cancels the prior. */
static int add_products(const gp_model *model, const gp_batch *batch, const double *V,
                        size_t stride, double *spread_out)
{
    const int G = batch->n_columns, full = batch->task == GP_COVARIANCES;
    int status = 0;
    for (int g = 0; g < G; g++)
        for (int f = full ? 0 : g; f <= g; f++) {
            double *sum = spread_out + (full ? (size_t)g * G + f : (size_t)g);
            double data = signed_dot(V + g * stride, V + f * stride, model->factor.signs,
                                     model->factor.rank);
            *sum += data;
            /* A sum near -|data| had no prior: its data term is only the rounding of a 0 in A. */
            if (f == g && *sum < -GP_MIN_VARIANCE * data && *sum > data / 2)
                status = GP_ROUNDED_AWAY;
        }
    return status;
}

/* Converts one point's V to double. Returns whether all its variances are then accurate to tol. */
static int convert_point(const gp_model *model, const gp_batch *batch, const float *V,
                         size_t stride, const double *sizes, const double *spread, double *V_out)
{
    const int G = batch->n_columns, rank = model->factor.rank;
    for (int g = 0; g < G; g++, V += stride, V_out += rank) {
        const double size = sizes[g];
        for (int r = 0; r < rank; r++)
            V_out[r] = size * V[r];
        double data = signed_dot(V_out, V_out, NULL, rank);
        double prior = spread[batch->task == GP_COVARIANCES ? (size_t)g * G + g : (size_t)g];
        double variance = prior + model->factor.signs[0] * data;
        if (!(SINGLE_ERROR * size * sqrt(data) <= model->factor.tol * variance))
            return 0;
    }
    return 1;
}

/* Finishes the points that single precision can, and moves the others to the front of the tile.
   Returns how many those are. The signs are all alike, and the spreads hold the whole prior. */
static int try_single_precision(const gp_model *model, const gp_batch *batch, int n_points,
                                const moment_scratch *w)
{
    const size_t G = batch->n_columns, point_size = G * w->stride;
    const int N = model->n_basis, n_columns = n_points * G;
    for (int column = 0; column < n_columns; column++) {
        const double *A = w->A + (size_t)column * w->stride;
        float *single = w->single_A + (size_t)column * w->stride;
        /* At length 1, a column of any scale is within single precision's range. */
        double length = sqrt(signed_dot(A, A, NULL, N)), inverse = length > 0 ? 1 / length : 0;
        for (int n = 0; n < N; n++)
            single[n] = (float)(A[n] * inverse);
        w->sizes[column] = length * model->factor.row_norm;
    }
    size_t n_padding = round_up(n_columns, PANEL_COLUMNS) - n_columns;
    memset(w->single_A + (size_t)n_columns * w->stride, 0, sizeof(float) * n_padding * w->stride);
    int stride = w->stride, n_left = 0;
    const float *V = multiply_single(model, model->factor.single_values, w->single_A, &stride,
                                     n_columns, (float *)w->V);
    for (int p = 0; p < n_points; p++) {
        double *spread = w->spreads[p];
        if (convert_point(model, batch, V + p * G * stride, stride, w->sizes + p * G, spread,
                          w->point_V)) {
            add_products(model, batch, w->point_V, model->factor.rank, spread);
            continue;
        }
        memmove(w->A + n_left * point_size, w->A + p * point_size, sizeof(double) * point_size);
        w->spreads[n_left++] = spread;
    }
    return n_left;
}

/* Overwrites A. The status has GP_USED_DOUBLE if single precision was tried and failed. */
static int add_data_term(const gp_model *model, const gp_batch *batch, int n_points,
                         const moment_scratch *w)
{
    const gp_factor *R = &model->factor;
    if (!R->rank || !model->n_basis)
        return 0;
    if (R->single_values && !(n_points = try_single_precision(model, batch, n_points, w)))
        return 0;
    const int G = batch->n_columns, n_columns = n_points * G;
    size_t n_padding = round_up(n_columns, PANEL_COLUMNS) - n_columns;
    memset(w->A + (size_t)n_columns * w->stride, 0, sizeof(double) * n_padding * w->stride);
    int stride = w->stride;
    const double *V = multiply_double(model, R->values, w->A, &stride, n_columns, w->V);
    int status = R->single_values ? GP_USED_DOUBLE : 0;
    for (int p = 0; p < n_points; p++)
        status |= add_products(model, batch, V + (size_t)p * G * stride, stride, w->spreads[p]);
    return status;
}
