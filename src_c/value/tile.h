/* The model's own value: A is the basis itself. The rule's NumPy adds the prior's diagonal. */
#pragma once

#include "../integrated_gradients/fourier.h"
#include "../kernels/terms.h"
#include "../moments/tile.h"

INLINE void leaf_at_point(const gp_leaf *leaf, const double *x, const row_values *centres, int v,
                          vec *values_out)
{
    vec argument[BLOCK];
    EACH argument[i] = splat(is_radial(leaf) ? 0 : leaf->offset);
    for (int k = 0; is_radial(leaf) && k < leaf->n_dims; k++)
        EACH {
            const vec z = (centres[leaf->dims[k]][v + i] - x[leaf->dims[k]]) * leaf->scale[k];
            argument[i] += z * z;
        }
    for (int k = 0; !is_radial(leaf) && k < leaf->n_dims; k++)
        EACH argument[i] +=
            centres[leaf->dims[k]][v + i] * leaf->scale[k] * (x[leaf->dims[k]] * leaf->scale[k]);
    /* Infinity times a kernel's vanished tail would be NaN. */
    if (is_radial(leaf))
        EACH argument[i] = vmin(splat(1e300), argument[i]);
    leaf_values(leaf, argument, values_out);
}

APART void expression_at_point(const gp_term *term, const double *x, const row_values *centres,
                               int v, node_state *nodes)
{
    for (int n = 0; n < term->n_nodes; n++)
        if (term->nodes[n].operation == GP_LEAF)
            leaf_at_point(term->leaves + term->nodes[n].left, x, centres, v, nodes[n].value);
        else
            combine(term, n, nodes);
}

static void kernel_values(const gp_model *model, const double *x, const row_values *centres,
                          int n_used, node_state *nodes, vec *values_out)
{
    for (int v = 0; v < n_used; v += BLOCK) {
        vec sum[BLOCK] = {0}, k[BLOCK];
        for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++) {
            if (term->n_nodes) {
                expression_at_point(term, x, centres, v, nodes);
                EACH k[i] = nodes[term->n_nodes - 1].value[i];
            } else {
                leaf_at_point(term->leaves, x, centres, v, k);
            }
            EACH sum[i] += k[i];
        }
        EACH values_out[v + i] = sum[i];
    }
}

static int run_values_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                           gp_arena *arena)
{
    node_state *nodes = reserve(arena, model->max_nodes, sizeof(node_state));
    vec *means = reserve(arena, tile_size(batch, 0), sizeof(vec));
    const products w = reserve_products(model, batch, arena);
    if (!arena->memory)
        return 0;
    const int n_points = tile_size(batch, first), N = model->n_rows;
    const int n_sets = 1 + (model->n_basis > N), set_size = round_up(N, GP_CHUNK);
    start_tile(batch, first, &w);
    memset(means, 0, sizeof(vec) * n_points);
    for (int row = 0; row < N; row += GP_CHUNK) {
        const int count = N - row < GP_CHUNK ? N - row : GP_CHUNK;
        const int n_used = round_up(count, LANES) / LANES;
        const row_values *centres = chunk_of_centres(model, row);
        for (int p = 0; p < n_points; p++) {
            const double *x = batch->ends + (first + p) * model->n_inputs;
            row_values values[2];
            if (n_sets == 2)
                find_waves(model->n_inputs, x, model->origin, centres, n_used, values);
            else
                kernel_values(model, x, centres, n_used, nodes, values[0]);
            for (int set = 0; set < n_sets; set++) {
                const vec *weights = (const vec *)(model->weights + set * set_size + row);
                vec sums[BLOCK] = {0};
                for (int v = 0; v < n_used; v += BLOCK)
                    EACH sums[i] += weights[v + i] * values[set][v + i];
                means[p] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
                double *A = w.A;
                for (int n = 0; A && n < count; n++)
                    A[(size_t)p * w.stride + set * N + row + n] =
                        batch->scale * ((const double *)values[set])[n];
            }
        }
    }
    for (int p = 0; p < n_points; p++)
        batch->mean_out[first + p] = batch->scale * total(means[p]);
    return finish_tile(model, batch, first, &w);
}
