/* What a fit needs of a sum of radial leaves, between the batch's ends and the model's centres: the
   Gram matrix, and its slopes in the hyperparameters.

   A fit tries thousands of values on one model, so they come as the batch's `hyperparameters`: for
   each term its variance, then 1 / length scale for each of its inputs, and then w if it
   `is_multiscale`. Such a term is k(r) + w k(4r) + w^2 k(16r), for a squared exponential k. */
#pragma once

#include "../integrated_gradients/geometry.h"
#include "../moments/tile.h"

/* How many of the centres row n visits. */
INLINE int centres_for(const gp_model *model, const gp_batch *batch, intptr_t n)
{
    return batch->is_lower ? batch->first_end + n + 1 : model->n_rows;
}

INLINE int n_hyperparameters(const gp_leaf *leaf) { return 1 + leaf->n_dims + leaf->is_multiscale; }

/* k(4r) is k(r)^16, so the finer copies need no exponential. Returns the slope in log w. */
INLINE vec add_finer_scales(double w, vec *k, vec *psi)
{
    vec fine = *k * *k, finest;
    fine *= fine, fine *= fine, fine *= fine;
    finest = fine * fine;
    finest *= finest, finest *= finest, finest *= finest;
    fine *= w, finest *= w * w;
    *psi += 16 * fine + 256 * finest;
    *k += fine + finest;
    return fine + 2 * finest;
}

/* k and psi for variance 1, and the squared gap in each input if `squares_out` is not NULL. */
INLINE void leaf_block(int kind, const gp_leaf *leaf, const double *scale, const double *x,
                       const row_values *centres, int v, vec *squares_out, vec *k, vec *psi)
{
    vec r2[BLOCK] = {0}, z[BLOCK] = {0};
    for (int j = 0; j < leaf->n_dims; j++)
        EACH {
            z[i] = (centres[leaf->dims[j]][v + i] - x[leaf->dims[j]]) * scale[j];
            r2[i] += z[i] * z[i];
            if (squares_out)
                squares_out[j * BLOCK + i] = z[i] * z[i];
        }
    /* An infinite r^2 would give infinity times 0 in a Matern kernel. */
    EACH r2[i] = vmin(splat(1e300), r2[i]);
    /* On one input the distance needs no square root. */
    if (leaf->n_dims == 1 && radial_regularity(kind, 1).nu) {
        EACH z[i] = vmin(splat(1e150), vabs(z[i]));
        return values_at_argument(kind, leaf->shape, z, k, psi);
    }
    values_at_r2(kind, leaf->shape, r2, k, psi);
}

INLINE void add_leaf_to_row(int kind, const gp_leaf *leaf, const double *own, const double *x,
                            const row_values *centres, int count, vec *restrict row_out)
{
    for (int v = 0; v * LANES < count; v += BLOCK) {
        vec k[BLOCK], psi[BLOCK];
        leaf_block(kind, leaf, own + 1, x, centres, v, NULL, k, psi);
        if (kind == GP_SQUARED_EXPONENTIAL && leaf->is_multiscale)
            EACH add_finer_scales(own[1 + leaf->n_dims], k + i, psi + i);
        EACH row_out[v + i] += own[0] * k[i];
    }
}

NOINLINE void add_to_row(const gp_leaf *leaf, const double *own, const double *x,
                         const row_values *centres, int count, vec *row_out)
{
    SWITCH_ON_KIND(leaf->kind, CALL_SPECIALISED, add_leaf_to_row, leaf, own, x, centres, count,
                   row_out)
}

static int run_gram_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                         gp_arena *arena)
{
    for (intptr_t n = first; arena->memory && n < first + tile_size(batch, first); n++) {
        const double *x = batch->ends + n * model->n_inputs;
        const int stop = centres_for(model, batch, n);
        for (int row = 0; row < stop; row += GP_CHUNK) {
            const int count = stop - row < GP_CHUNK ? stop - row : GP_CHUNK;
            const double *own = batch->hyperparameters;
            row_values values = {0};
            for (const gp_term *t = model->terms; t < model->terms + model->n_terms; t++) {
                add_to_row(t->leaves, own, x, chunk_of_centres(model, row), count, values);
                own += n_hyperparameters(t->leaves);
            }
            memcpy(batch->mean_out + n * model->n_rows + row, values, sizeof(double) * count);
        }
    }
    return 0;
}

/* Row n of W. The model's weights are alpha. Without the batch's A, every row is alpha'. Else W is
   A or, if `is_lower`, the lower triangle of alpha alpha' - A with half of its diagonal. */
static void set_row_weights(const gp_model *model, const gp_batch *batch, intptr_t n, int first,
                            int count, double *W_out)
{
    const double *alpha = model->weights;
    const double *given = batch->A ? batch->A + n * model->n_rows + first : alpha + first;
    memset(W_out, 0, sizeof(row_values));
    memcpy(W_out, given, sizeof(double) * count);
    if (!batch->is_lower)
        return;
    const intptr_t diagonal = batch->first_end + n;
    for (int m = 0; m < count; m++)
        W_out[m] = alpha[diagonal] * alpha[first + m] - W_out[m];
    if (diagonal - first < GP_CHUNK)
        W_out[diagonal - first] /= 2;
}

/* The slope of k is k in the logarithm of its variance, and -psi z_j^2 in that of input j's scale. */
INLINE void add_leaf_sensitivities(int kind, const gp_leaf *leaf, const double *own, const double *x,
                                   const row_values *centres, int count, const vec *W,
                                   vec *restrict squares, vec *restrict sums)
{
    for (int v = 0; v * LANES < count; v += BLOCK) {
        vec k[BLOCK], psi[BLOCK];
        leaf_block(kind, leaf, own + 1, x, centres, v, squares, k, psi);
        if (kind == GP_SQUARED_EXPONENTIAL && leaf->is_multiscale) {
            const int last = 1 + leaf->n_dims;
            EACH sums[last] += W[v + i] * add_finer_scales(own[last], k + i, psi + i);
        }
        EACH k[i] *= W[v + i], psi[i] *= W[v + i];
        sums[0] += (k[0] + k[1]) + (k[2] + k[3]);
        for (int j = 0; j < leaf->n_dims; j++) {
            const vec *z2 = squares + j * BLOCK;
            sums[j + 1] -= (psi[0] * z2[0] + psi[1] * z2[1]) + (psi[2] * z2[2] + psi[3] * z2[3]);
        }
    }
}

NOINLINE void add_sensitivities(const gp_leaf *leaf, const double *own, const double *x,
                                const row_values *centres, int count, const vec *W, vec *squares,
                                vec *sums)
{
    SWITCH_ON_KIND(leaf->kind, CALL_SPECIALISED, add_leaf_sensitivities, leaf, own, x, centres,
                   count, W, squares, sums)
}

/* For each row n and each hyperparameter, the sum over the centres m of W[n][m] times that slope. */
static int run_sensitivity_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                                gp_arena *arena)
{
    vec *sums = reserve(arena, batch->n_columns, sizeof(vec));
    vec *squares = reserve(arena, (size_t)model->max_dims * BLOCK, sizeof(vec));
    const gp_term *last = model->terms + model->n_terms;
    for (intptr_t n = first; arena->memory && n < first + tile_size(batch, first); n++) {
        const double *x = batch->ends + n * model->n_inputs, *own = batch->hyperparameters;
        const int stop = centres_for(model, batch, n);
        memset(sums, 0, sizeof(vec) * batch->n_columns);
        for (int row = 0; row < stop; row += GP_CHUNK) {
            const int count = stop - row < GP_CHUNK ? stop - row : GP_CHUNK;
            row_values W;
            set_row_weights(model, batch, n, row, count, (double *)W);
            int at = 0;
            for (const gp_term *t = model->terms; t < last; at += n_hyperparameters(t++->leaves))
                add_sensitivities(t->leaves, own + at, x, chunk_of_centres(model, row), count, W,
                                  squares, sums + at);
        }
        int at = 0;
        for (const gp_term *t = model->terms; t < last; at += n_hyperparameters(t++->leaves))
            for (int j = at; j < at + n_hyperparameters(t->leaves); j++)
                batch->mean_out[n * batch->n_columns + j] = own[at] * total(sums[j]);
    }
    return 0;
}
