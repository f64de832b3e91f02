/* The prior covariance B of a radial leaf's attributions on one path. */
#pragma once

#include "panels.h"
#include "readout.h"

/* The mean Hessian of the kernel is S/a across the path and T/a along it, with a = h^2. */
static void mean_curvatures(const gp_leaf *leaf, double h, double *across_out, double *along_out)
{
    double mean_psi, half_T_over_h;
    if (leaf->kind == GP_SQUARED_EXPONENTIAL) {
        mean_psi = sqrt(M_PI / 2) * erf(h * M_SQRT1_2) / h;
        half_T_over_h = -expm1(-h * h / 2) / h;
    } else {
        const psi_moments means =
            integrate_psi(leaf->kind, leaf->shape, splat(0), splat(h), splat(0), 1 / h);
        mean_psi = means.even[0];
        half_T_over_h = means.odd[0];
    }
    *along_out = 2 * leaf->variance * half_T_over_h / h;
    *across_out = 2 * leaf->variance * mean_psi - *along_out;
}

INLINE double dot(const double *x, const double *y, int n)
{
    double sum = 0;
    for (int k = 0; k < n; k++)
        sum += x[k] * y[k];
    return sum;
}

/* The path's C in length-scale units, dense: (n_columns, n_dims). */
static void dense_C(const gp_batch *batch, const gp_leaf *leaf, const endpoints *ends,
                    double *C_out)
{
    memset(C_out, 0, sizeof(double) * batch->n_columns * leaf->n_dims);
    add_dense_C(batch, leaf, ends, leaf->n_dims, 1, C_out);
}

/* `scratch` holds n_columns * (n_dims + 1) values. Splitting each row of C into its parts along
   and across the path makes both terms sums of squares, so nothing cancels on a long path. */
static void add_prior(const gp_batch *batch, const gp_leaf *leaf, const endpoints *ends,
                      const path *path, double *scratch, double *spread_out)
{
    const int G = batch->n_columns, K = leaf->n_dims;
    double *across = scratch, *along = scratch + (size_t)G * K, S, T;
    mean_curvatures(leaf, batch->at_end ? MIN_LENGTH : path->h, &S, &T);
    dense_C(batch, leaf, ends, across);
    for (int g = 0; g < G; g++) {
        double *row = across + (size_t)g * K;
        along[g] = dot(row, path->e, K);
        for (int k = 0; k < K; k++)
            row[k] -= along[g] * path->e[k];
        if (batch->task == GP_VARIANCES) {
            spread_out[g] += S * dot(row, row, K) + T * along[g] * along[g];
            continue;
        }
        for (int f = 0; f <= g; f++)
            spread_out[(size_t)g * G + f] +=
                S * dot(row, across + (size_t)f * K, K) + T * along[g] * along[f];
    }
}
