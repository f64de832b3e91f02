/* The data's part of the covariance, (RA)' diag(s) (RA), for a tile.

   A has one column of `stride` values for each point and reported feature. BLAS is column-major,
   so it sees the row-major lower triangular R as the transpose of an upper one. */
#pragma once

#include "vector.h"

static double signed_dot(const double *x, const double *y, const double *signs, int n)
{
    vec sums[BLOCK] = {0};
    int r = 0;
    for (; r + BLOCK * LANES <= n; r += BLOCK * LANES)
        EACH sums[i] += load(x + r + i * LANES) * load(y + r + i * LANES) *
                        load(signs + r + i * LANES);
    for (; r + LANES <= n; r += LANES)
        sums[0] += load(x + r) * load(y + r) * load(signs + r);
    double sum = total((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; r < n; r++)
        sum += x[r] * y[r] * signs[r];
    return sum;
}

/* Adds to one point's variances, or to the lower triangle of its covariance. */
static void add_products(const gp_model *model, const gp_batch *batch, const double *V,
                         size_t stride, double *spread_out)
{
    const int G = batch->n_columns, full = batch->task == GP_COVARIANCES;
    for (int g = 0; g < G; g++)
        for (int f = full ? 0 : g; f <= g; f++)
            spread_out[full ? (size_t)g * G + f : (size_t)g] +=
                signed_dot(V + g * stride, V + f * stride, model->signs, model->rank);
}

/* Overwrites A. `V` is scratch of `rank` values a column, used unless R is triangular. */
static void add_data_term(const gp_model *model, const gp_batch *batch, const gp_blas *blas,
                          int n_points, double *A, int stride, double *V, double **spreads_out)
{
    int rank = model->rank, N = model->n_basis, n_columns = n_points * batch->n_columns;
    double one = 1, zero = 0, *R = (double *)model->factor;
    if (!rank || !N || !n_columns)
        return;
    if (model->triangular) {
        blas->dtrmm("L", "U", "T", "N", &N, &n_columns, &one, R, &N, A, &stride);
        V = A;
    } else {
        blas->dgemm("T", "N", &rank, &n_columns, &N, &one, R, &N, A, &stride, &zero, V, &rank);
        stride = rank;
    }
    for (int p = 0; p < n_points; p++)
        add_products(model, batch, V + (size_t)p * batch->n_columns * stride, stride, spreads_out[p]);
}

/* out (columns, n_sets) = A' weight_sets. */
static void apply_weight_sets(const gp_model *model, const gp_batch *batch, const gp_blas *blas,
                              int n_points, double *A, int stride, double *out)
{
    int N = model->n_basis, n_sets = batch->n_sets, n_columns = n_points * batch->n_columns;
    double one = 1, zero = 0;
    blas->dgemm("N", "N", &n_sets, &n_columns, &N, &one, (double *)batch->weight_sets, &n_sets, A,
                &stride, &zero, out, &n_sets);
}
