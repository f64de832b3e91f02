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
    /* An infinite r^2 would give infinity times 0 in a Matern kernel. */
    if (is_radial(leaf))
        EACH argument[i] = vmin(splat(1e300), argument[i]);
    leaf_values(leaf, argument, values_out);
}

INLINE void add_leaf_values(int kind, gp_leaf leaf, const double *x, const row_values *centres,
                            int n_used, vec *values_out)
{
    leaf.kind = kind;
    for (int v = 0; v < n_used; v += BLOCK) {
        vec k[BLOCK];
        leaf_at_point(&leaf, x, centres, v, k);
        EACH values_out[v + i] += k[i];
    }
}

static void add_term_values(const gp_term *term, const double *x, const row_values *centres,
                            int n_used, node_state *nodes, vec *values_out)
{
    const gp_leaf *leaf = term->leaves;
    if (term->has_one_peak)
        SWITCH_ON_KIND(leaf->kind, CALL_SPECIALISED, add_leaf_values, *leaf, x, centres, n_used,
                       values_out)
    if (!term->n_nodes)
        return add_leaf_values(leaf->kind, *leaf, x, centres, n_used, values_out);
    for (int v = 0; v < n_used; v += BLOCK) {
        for (int n = 0; n < term->n_nodes; n++)
            if (term->nodes[n].operation == GP_LEAF)
                leaf_at_point(leaf + term->nodes[n].left, x, centres, v, nodes[n].value);
            else
                combine(term, n, nodes);
        EACH values_out[v + i] += nodes[term->n_nodes - 1].value[i];
    }
}

static int run_values_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                           gp_arena *arena)
{
    node_state *nodes = reserve(arena, model->max_nodes, sizeof(node_state));
    vec *means = reserve(arena, tile_size(batch, 0), sizeof(vec));
    const moment_scratch w = reserve_moments(model, batch, arena);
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
            if (n_sets == 2) {
                fourier_values(model->n_inputs, x, model->origin, centres, n_used, values);
            } else {
                for (int v = 0; v < n_used; v += BLOCK)
                    EACH values[0][v + i] = splat(0);
                for (int t = 0; t < model->n_terms; t++)
                    add_term_values(model->terms + t, x, centres, n_used, nodes, values[0]);
            }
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
