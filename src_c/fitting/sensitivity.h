/* For each training row n, the sum over rows m of W[n][m] times the slope of a radial leaf's k in
   the logarithm of its variance, and then in that of each length scale: k, and psi z_i^2.

   The model's weights are alpha. W is alpha' or, given the inverse of the Gram matrix as the
   batch's A, the lower triangle of alpha alpha' - A with half of its diagonal. */
#pragma once

#include "../integrated_gradients/geometry.h"
#include "../moments/tile.h"

static void set_row_weights(const gp_model *model, const gp_batch *batch, intptr_t n, int first,
                            double *W_out)
{
    const double *alpha = model->weights;
    memcpy(W_out, alpha + first, sizeof(row_values));
    if (!batch->A)
        return;
    const double *inverse = batch->A + n * model->n_rows + first;
    const int count = n - first < GP_CHUNK ? n - first + 1 : GP_CHUNK;
    for (int m = 0; m < count; m++)
        W_out[m] = alpha[n] * W_out[m] - inverse[m];
    memset(W_out + count, 0, sizeof(double) * (GP_CHUNK - count));
    if (n - first < GP_CHUNK)
        W_out[n - first] /= 2;
}

static int run_sensitivity_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                                gp_arena *arena)
{
    const gp_leaf *leaf = model->terms->leaves;
    const int K = leaf->n_dims;
    vec *restrict sums = reserve(arena, K + 1, sizeof(vec));
    vec *restrict squares = reserve(arena, (size_t)K * BLOCK, sizeof(vec));
    if (!arena->memory)
        return 0;
    for (intptr_t n = first; n < first + tile_size(batch, first); n++) {
        const double *x = batch->ends + n * model->n_inputs;
        const intptr_t stop = batch->A ? n + 1 : model->n_rows;
        memset(sums, 0, sizeof(vec) * (K + 1));
        for (int row = 0; row < stop; row += GP_CHUNK) {
            const row_values *centres = chunk_of_centres(model, row);
            row_values W;
            set_row_weights(model, batch, n, row, (double *)W);
            for (int v = 0; v < CHUNK_VECTORS && row + v * LANES < stop; v += BLOCK) {
                vec r2[BLOCK] = {0}, k[BLOCK], psi[BLOCK];
                for (int j = 0; j < K; j++)
                    EACH {
                        vec z = (centres[leaf->dims[j]][v + i] - x[leaf->dims[j]]) * leaf->scale[j];
                        r2[i] += squares[j * BLOCK + i] = z * z;
                    }
                radial_values(leaf->kind, leaf->shape, r2, k, psi);
                EACH sums[0] += W[v + i] * k[i], psi[i] *= W[v + i];
                for (int j = 0; j < K; j++)
                    EACH sums[j + 1] += psi[i] * squares[j * BLOCK + i];
            }
        }
        for (int j = 0; j <= K; j++)
            batch->mean_out[n * (K + 1) + j] = leaf->variance * total(sums[j]);
    }
    return 0;
}
