/* From a leaf's mean gradients to attributions, through the map C of gpattr.h. */
#pragma once

#include "geometry.h"

/* The ends of the path from one baseline to one point. */
typedef struct {
    const double *start, *end, *encoded_start, *encoded_end;
    double share; /* the baseline's part in the average */
} endpoints;

INLINE endpoints find_endpoints(const gp_model *model, const gp_batch *batch, intptr_t point,
                                int baseline)
{
    intptr_t start = (batch->own_starts ? point * batch->n_baselines : 0) + baseline;
    return (endpoints){batch->starts + start * model->n_inputs,
                       batch->ends + point * model->n_inputs,
                       batch->encoded_starts + start * batch->n_encoded,
                       batch->encoded_ends + point * batch->n_encoded, batch->shares[baseline]};
}

INLINE double entry_of_C(const gp_batch *batch, const endpoints *ends, int entry)
{
    intptr_t encoded = batch->encoded[entry];
    const double step = ends->encoded_end[encoded] - ends->encoded_start[encoded];
    return ends->share * batch->gains[entry] * step;
}

/* Loops over the entries of C that read one of the leaf's inputs, whose place in its dims is k. */
#define EACH_ENTRY_OF_C(entry, k, batch, leaf)                       \
    for (intptr_t entry = 0, k; entry < (batch)->n_entries; entry++) \
        if ((k = (leaf)->slots[(batch)->inputs[entry]]) >= 0)

/* Adds the path's C, in length-scale units, to a dense matrix with these strides. */
INLINE void add_dense_C(const gp_batch *batch, const gp_leaf *leaf, const endpoints *ends,
                        size_t column_stride, size_t input_stride, double *C_out)
{
    EACH_ENTRY_OF_C(entry, k, batch, leaf)
        C_out[batch->columns[entry] * column_stride + k * input_stride] +=
            leaf->scale[k] * entry_of_C(batch, ends, entry);
}

/* `cosine_weights` is NULL except for Fourier features. */
INLINE void add_block_to_sums(int width, int v, int n_dims, const vec *weights,
                              const vec *cosine_weights, const chunk *c, vec *sums)
{
    const row_values *directions = c->directions;
    vec w[WIDE], along[2] = {sums[n_dims]};
    EACH_OF(width) w[i] = weights[v + i] * c->I[v + i];
    if (cosine_weights)
        EACH_OF(width) w[i] += cosine_weights[v + i] * c->J[v + i];
    else
        EACH_OF(width) along[i % 2] += weights[v + i] * c->J[v + i];
    sums[n_dims] = along[0] + along[1];
    for (int k = 0; k < n_dims; k++) {
        vec halves[2] = {sums[k]};
        EACH_OF(width) halves[i % 2] += directions[k][v + i] * w[i];
        sums[k] = halves[0] + halves[1];
    }
}

static void add_to_sums(const gp_model *model, const gp_leaf *leaf, const chunk *c, int first_row,
                        path *path)
{
    const vec *weights = (const vec *)(model->weights + first_row), *cosine_weights = NULL;
    if (leaf->kind == GP_FOURIER)
        cosine_weights = weights + round_up(model->n_rows, GP_CHUNK) / LANES;
    IN_WIDE_BLOCKS(c->n_used, add_block_to_sums, leaf->n_dims, weights, cosine_weights, c,
                   path->sums);
}

/* `totals` is scratch for n_dims + LANES values. */
INLINE void add_to_mean(const gp_batch *batch, const gp_leaf *leaf, const endpoints *ends,
                        const path *path, double *totals, double *mean_out)
{
    const int K = leaf->n_dims;
    for (int k = 0; k <= K; k += LANES)
        *(unaligned_vec *)(totals + k) = totals_of(path->sums + k);
    EACH_ENTRY_OF_C(entry, k, batch, leaf) {
        double gradient = leaf->variance * leaf->scale[k] * (totals[k] + path->e[k] * totals[K]);
        mean_out[batch->columns[entry]] += entry_of_C(batch, ends, entry) * gradient;
    }
}

/* `A_out` points at this chunk in the point's first column. The rows that pad the chunk are
   harmless: they land past the end of the basis or, for Fourier features, add zeros. */
INLINE void add_to_basis(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                         const endpoints *ends, const path *path, const chunk *c, double *A_out,
                         size_t stride)
{
    const int n_vectors = c->n_used;
    EACH_ENTRY_OF_C(entry, k, batch, leaf) {
        double factor = leaf->variance * leaf->scale[k] * entry_of_C(batch, ends, entry);
        if (factor == 0)
            continue;
        const vec *direction = c->directions[k];
        double *column = A_out + batch->columns[entry] * stride, e = path->e[k];
        unaligned_vec *A = (unaligned_vec *)column;
        if (leaf->kind != GP_FOURIER) {
            for (int v = 0; v < n_vectors; v++)
                A[v] += factor * (direction[v] * c->I[v] + e * c->J[v]);
            continue;
        }
        for (int v = 0; v < n_vectors; v++)
            A[v] += factor * direction[v] * c->I[v];
        A = (unaligned_vec *)(column + model->n_rows);
        for (int v = 0; v < n_vectors; v++)
            A[v] += factor * direction[v] * c->J[v];
    }
}
