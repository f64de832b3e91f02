/* A thread's scratch memory. */
#pragma once

#include "background.h"
#include "expression.h"
#include "fourier_means.h"
#include "variance.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

typedef struct {
    size_t bytes;
    int most_leaves, most_dims;
    chunk *chunks;      /* (most_leaves) */
    path *paths;        /* (GROUP, most_leaves) */
    leaf_state *leaves; /* (most_leaves) */
    node_state *nodes;
    double *small; /* (n_columns + 1, n_sums) */
    point_values *steps, *gradients; /* (most_dims), for the means of Fourier features */
    products products;
    background_scratch background;
} workspace;

static void *reserve(workspace *w, char *scratch, size_t count, size_t size)
{
    void *place = scratch ? scratch + w->bytes : NULL;
    w->bytes += (count * size + 63) / 64 * 64;
#ifdef __SANITIZE_ADDRESS__
    /* All parts share one allocation, so show AddressSanitizer where each ends. */
    w->bytes += 64;
    if (scratch)
        __asan_poison_memory_region((char *)place + count * size, 64);
#endif
    return place;
}

static void lay_out_products(const gp_model *model, const gp_batch *batch, size_t tile,
                             workspace *w, char *scratch)
{
    products *p = &w->products;
    size_t G = batch->n_columns, n_columns = round_up(tile * G, PANEL_COLUMNS);
    size_t single = model->single_factor != NULL, in_place = model->triangular && !model->packed;
    /* The odd cache line keeps columns from falling into the same cache sets. */
    p->stride = round_up(model->n_basis + LANES - 1, 16) | 16;
    p->A = reserve(w, scratch, n_columns * p->stride, sizeof(double));
    p->V = reserve(w, scratch, !in_place * n_columns * product_stride(model), sizeof(double));
    p->single_A = reserve(w, scratch, single * n_columns * p->stride, sizeof(float));
    p->sizes = reserve(w, scratch, single * n_columns, sizeof(double));
    p->point_V = reserve(w, scratch, single * G * model->rank, sizeof(double));
    p->spreads = reserve(w, scratch, tile, sizeof(double *));
    if (batch->n_legs > 1) {
        w->background.starts = reserve(w, scratch, model->n_inputs, sizeof(row_values));
        w->background.columns = reserve(w, scratch, 3 * G, sizeof(vec));
        w->background.entries = reserve(w, scratch, (size_t)BLOCK * batch->n_entries, sizeof(vec));
        w->background.C = w->small;
    }
}

/* Without `scratch`, this only counts the bytes. */
static workspace lay_out(const gp_model *model, const gp_batch *batch, char *scratch)
{
    workspace w = {0};
    int most_nodes = 0;
    for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++) {
        w.most_leaves = term->n_leaves > w.most_leaves ? term->n_leaves : w.most_leaves;
        most_nodes = term->n_nodes > most_nodes ? term->n_nodes : most_nodes;
        for (const gp_leaf *leaf = term->leaves; leaf < term->leaves + term->n_leaves; leaf++)
            w.most_dims = leaf->n_dims > w.most_dims ? leaf->n_dims : w.most_dims;
    }
    size_t tile = batch->n_points < batch->tile ? batch->n_points : batch->tile;
    size_t n_paths = (tile < GROUP ? tile : GROUP) * w.most_leaves;
    w.chunks = reserve(&w, scratch, w.most_leaves, sizeof(chunk));
    w.paths = reserve(&w, scratch, n_paths, sizeof(path));
    w.leaves = reserve(&w, scratch, w.most_leaves, sizeof(leaf_state));
    w.nodes = reserve(&w, scratch, most_nodes, sizeof(node_state));
    w.small = reserve(&w, scratch, (size_t)(batch->n_columns + 1) * n_sums(w.most_dims), 8);
    w.steps = reserve(&w, scratch, w.most_dims, sizeof(point_values));
    w.gradients = reserve(&w, scratch, w.most_dims, sizeof(point_values));
    if (batch->task != GP_MEANS)
        lay_out_products(model, batch, tile, &w, scratch);
    for (int l = 0; l < w.most_leaves; l++) {
        row_values *z = reserve(&w, scratch, 2 * w.most_dims, sizeof(row_values));
        double *extent = reserve(&w, scratch, w.most_dims, sizeof(double));
        if (scratch) {
            w.chunks[l].z = z;
            w.chunks[l].across = z + w.most_dims;
            w.chunks[l].extent = extent;
        }
    }
    for (size_t p = 0; p < n_paths; p++) {
        double *e = reserve(&w, scratch, w.most_dims, sizeof(double));
        vec *sums = reserve(&w, scratch, n_sums(w.most_dims), sizeof(vec));
        if (scratch) {
            w.paths[p].e = e;
            w.paths[p].sums = sums;
        }
    }
    return w;
}

static size_t scratch_size(const gp_model *model, const gp_batch *batch)
{
    return lay_out(model, batch, NULL).bytes;
}
