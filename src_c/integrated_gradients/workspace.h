/* A thread's scratch memory for Integrated Gradients. */
#pragma once

#include "../moments/one_column.h"
#include "../moments/tile.h"
#include "background.h"
#include "expression_prior.h"
#include "fourier_means.h"

typedef struct {
    chunk *chunks;      /* (max_leaves) */
    path *paths;        /* (GROUP, max_leaves) */
    leaf_state *leaves; /* (max_leaves) */
    node_state *nodes;
    double *small; /* (n_columns + 1, n_sums), for `add_to_mean` and `add_prior` */
    point_values *steps, *gradients; /* (max_dims), for the means of Fourier features */
    moment_scratch moments;
    fall_scratch falls;
    background_scratch background;
    expression_pair prior;
} workspace;

static workspace reserve_workspace(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    const size_t L = model->max_leaves, K = model->max_dims, tile = tile_size(batch, 0);
    const size_t n_paths = (tile < GROUP ? tile : GROUP) * L;
    const int with_prior = spread_size(batch) && model->has_prior;
    int all_have_one_peak = 1;
    for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++)
        all_have_one_peak &= term->has_one_peak || !term->n_leaves;
    workspace w = {0};
    w.chunks = reserve(arena, L, sizeof(chunk));
    w.paths = reserve(arena, n_paths, sizeof(path));
    w.leaves = reserve(arena, L, sizeof(leaf_state));
    w.nodes = reserve(arena, model->max_nodes, sizeof(node_state));
    w.small = reserve(arena, (size_t)(batch->n_columns + 1) * n_sums(K), sizeof(double));
    w.steps = reserve(arena, K, sizeof(point_values));
    w.gradients = reserve(arena, K, sizeof(point_values));
    w.moments = reserve_moments(model, batch, arena);
    w.falls = reserve_falls(model, arena);
    if (with_prior && batch->n_baselines > 1)
        w.background = reserve_background(model, batch, arena);
    if (with_prior && !all_have_one_peak && !batch->at_end)
        w.prior = reserve_expression_pair(model, batch, arena);
    row_values *offsets = reserve(arena, 2 * L * K, sizeof(row_values));
    double *extent = reserve(arena, K, sizeof(double));
    double *directions = reserve(arena, n_paths * K, sizeof(double));
    vec *sums = reserve(arena, n_paths * n_sums(K), sizeof(vec));
    for (size_t l = 0; arena->memory && l < L; l++) {
        w.chunks[l].z = offsets + 2 * l * K;
        w.chunks[l].rho = w.chunks[l].z + K;
        w.chunks[l].extent = extent;
    }
    for (size_t p = 0; arena->memory && p < n_paths; p++) {
        w.paths[p].e = directions + p * K;
        w.paths[p].sums = sums + p * n_sums(K);
    }
    return w;
}
