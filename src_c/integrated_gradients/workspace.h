/* A thread's scratch memory for Integrated Gradients. */
#pragma once

#include "../moments/tile.h"
#include "background.h"
#include "expression_prior.h"
#include "fourier_means.h"

typedef struct {
    int most_leaves, most_dims;
    chunk *chunks;      /* (most_leaves) */
    path *paths;        /* (GROUP, most_leaves) */
    leaf_state *leaves; /* (most_leaves) */
    node_state *nodes;
    double *small; /* (n_columns + 1, n_sums) */
    point_values *steps, *gradients; /* (most_dims), for the means of Fourier features */
    products products;
    background_scratch background;
    triangle_scratch prior;
} workspace;

static workspace reserve_workspace(const gp_model *model, const gp_batch *batch, arena *room)
{
    workspace w = {0};
    int most_nodes = 0, all_have_one_peak = 1;
    for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++) {
        w.most_leaves = term->n_leaves > w.most_leaves ? term->n_leaves : w.most_leaves;
        all_have_one_peak &= term->has_one_peak || !term->n_leaves;
        most_nodes = term->n_nodes > most_nodes ? term->n_nodes : most_nodes;
        for (const gp_leaf *leaf = term->leaves; leaf < term->leaves + term->n_leaves; leaf++)
            w.most_dims = leaf->n_dims > w.most_dims ? leaf->n_dims : w.most_dims;
    }
    size_t tile = tile_size(batch, 0);
    size_t n_paths = (tile < GROUP ? tile : GROUP) * w.most_leaves;
    w.chunks = reserve(room, w.most_leaves, sizeof(chunk));
    w.paths = reserve(room, n_paths, sizeof(path));
    w.leaves = reserve(room, w.most_leaves, sizeof(leaf_state));
    w.nodes = reserve(room, most_nodes, sizeof(node_state));
    w.small = reserve(room, (size_t)(batch->n_columns + 1) * n_sums(w.most_dims), 8);
    w.steps = reserve(room, w.most_dims, sizeof(point_values));
    w.gradients = reserve(room, w.most_dims, sizeof(point_values));
    if (batch->task != GP_MEANS)
        w.products = reserve_products(model, batch, room);
    if (spread_size(batch) && model->has_prior && batch->n_baselines > 1)
        w.background = reserve_background(model, batch, room);
    if (spread_size(batch) && model->has_prior && !all_have_one_peak && !batch->at_end)
        w.prior = reserve_triangles(model, batch, room);
    for (int l = 0; l < w.most_leaves; l++) {
        row_values *z = reserve(room, 2 * w.most_dims, sizeof(row_values));
        double *extent = reserve(room, w.most_dims, sizeof(double));
        if (room->memory) {
            w.chunks[l].z = z;
            w.chunks[l].across = z + w.most_dims;
            w.chunks[l].extent = extent;
        }
    }
    for (size_t p = 0; p < n_paths; p++) {
        double *e = reserve(room, w.most_dims, sizeof(double));
        vec *sums = reserve(room, n_sums(w.most_dims), sizeof(vec));
        if (room->memory) {
            w.paths[p].e = e;
            w.paths[p].sums = sums;
        }
    }
    return w;
}

static size_t paths_scratch_size(const gp_model *model, const gp_batch *batch)
{
    arena room = {0};
    reserve_workspace(model, batch, &room);
    return room.bytes;
}
