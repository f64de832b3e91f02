/* All the work for one tile of points. */
#pragma once

#include "dot_product.h"
#include "expression.h"
#include "fourier.h"
#include "prior.h"
#include "squared_exponential.h"
#include "variance.h"

/* Paths that share each chunk of centres while it is in the first-level cache. */
enum { GROUP = 32 };

typedef struct {
    size_t bytes;
    int most_leaves, most_dims;
    int stride; /* between columns of A */
    chunk *chunks;      /* (most_leaves) */
    path *paths;        /* (GROUP, most_leaves) */
    leaf_state *leaves; /* (most_leaves) */
    node_state *nodes;
    double *small;    /* (n_columns + 1, most_dims + 1) */
    double *A, *V;    /* (tile, n_columns, stride), (tile, n_columns, rank) */
    double **spreads; /* (tile) */
} workspace;

static void *reserve(workspace *w, char *scratch, size_t count, size_t size)
{
    void *place = scratch ? scratch + w->bytes : NULL;
    w->bytes += (count * size + 63) / 64 * 64;
    return place;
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
    size_t n_columns = batch->task == GP_MEANS ? 0 : tile * batch->n_columns;
    /* The odd cache line keeps columns from falling into the same cache sets. */
    w.stride = round_up(model->n_basis - model->n_rows + round_up(model->n_rows, BLOCK * LANES), 8) | 8;
    w.chunks = reserve(&w, scratch, w.most_leaves, sizeof(chunk));
    w.paths = reserve(&w, scratch, n_paths, sizeof(path));
    w.leaves = reserve(&w, scratch, w.most_leaves, sizeof(leaf_state));
    w.nodes = reserve(&w, scratch, most_nodes, sizeof(node_state));
    w.small = reserve(&w, scratch, (size_t)(batch->n_columns + 1) * (w.most_dims + 1), 8);
    w.A = reserve(&w, scratch, n_columns * w.stride, sizeof(double));
    w.V = reserve(&w, scratch, model->triangular ? 0 : n_columns * model->rank, sizeof(double));
    w.spreads = reserve(&w, scratch, tile, sizeof(double *));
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
        vec *sums = reserve(&w, scratch, w.most_dims + 1, sizeof(vec));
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

static void start_chunk(const gp_model *model, const gp_leaf *leaf, int first_row,
                        const double *start, chunk *c)
{
    int n_rows = model->n_rows - first_row < GP_CHUNK ? model->n_rows - first_row : GP_CHUNK;
    c->n_vectors = round_up(n_rows, BLOCK * LANES) / LANES;
    c->raw = (const row_values *)(model->centres + (size_t)first_row * model->n_inputs);
    set_offsets(leaf, start, c);
    if (leaf->kind == GP_SQUARED_EXPONENTIAL)
        start_squared_exponential(c);
    else if (leaf->kind == GP_FOURIER)
        start_fourier(leaf->n_dims, start, model->origin, c);
    else if (!is_radial(leaf))
        start_dot_product(leaf, start, c);
}

INLINE int integrate_term(const gp_term *term, path *paths, const workspace *w)
{
    const gp_leaf *leaf = term->leaves;
    if (term->n_nodes)
        return integrate_expression(term, paths, w->chunks, w->leaves, w->nodes);
    if (leaf->kind == GP_SQUARED_EXPONENTIAL)
        integrate_squared_exponential(leaf, paths, w->chunks);
    else if (leaf->kind == GP_FOURIER)
        integrate_fourier(leaf->n_dims, paths, w->chunks);
    else if (is_radial(leaf))
        integrate_radial(leaf, paths, w->chunks);
    else
        integrate_dot_product(leaf, paths, w->chunks);
    return 0;
}

/* Adds one term on one leg, for n_points <= GROUP points from `first` on, whose columns start at
   `A`. `spreads` is NULL unless the prior covariance is wanted. */
static int add_term(const gp_model *model, const gp_batch *batch, const gp_term *term,
                    intptr_t first, int n_points, int which_leg, const workspace *w, double *A,
                    double **spreads)
{
    const int L = term->n_leaves;
    const size_t point_size = (size_t)batch->n_columns * w->stride;
    leg legs[GROUP];
    for (int p = 0; p < n_points; p++) {
        legs[p] = find_leg(model, batch, first + p, which_leg);
        for (int l = 0; l < L; l++) {
            path *path = w->paths + p * L + l;
            set_path(term->leaves + l, legs[p].start, legs[p].end, path);
            memset(path->sums, 0, sizeof(vec) * (term->leaves[l].n_dims + 1));
        }
    }
    for (int row = 0; row < model->n_rows; row += GP_CHUNK)
        for (int p = 0; p < n_points; p++) {
            path *paths = w->paths + p * L;
            for (int l = 0; l < L && (p == 0 || batch->own_starts); l++)
                start_chunk(model, term->leaves + l, row, legs[p].start, w->chunks + l);
            if (integrate_term(term, paths, w))
                return GP_UNCONVERGED;
            for (int l = 0; l < L; l++) {
                add_to_sums(model, term->leaves + l, w->chunks + l, row, paths + l);
                if (batch->task != GP_MEANS)
                    add_to_basis(model, batch, term->leaves + l, legs + p, paths + l, w->chunks + l,
                                 A + p * point_size + row, w->stride);
            }
        }
    for (int p = 0; p < n_points; p++) {
        double *mean = batch->mean_out + (first + p) * batch->n_columns;
        for (int l = 0; l < L; l++)
            add_to_mean(batch, term->leaves + l, legs + p, w->paths + p * L + l, w->small, mean);
        if (spreads && term->has_prior && batch->n_legs == 1)
            add_prior(batch, term->leaves, legs + p, w->paths + p, w->small, spreads[p]);
    }
    return 0;
}

static int run_tile(const gp_model *model, const gp_batch *batch, const gp_blas *blas,
                    intptr_t first, void *scratch)
{
    const workspace w = lay_out(model, batch, scratch);
    const int n_points = batch->n_points - first < batch->tile ? batch->n_points - first : batch->tile;
    const size_t G = batch->n_columns, N = model->n_basis, point_size = G * w.stride;
    const int full = batch->task == GP_COVARIANCES, has_spread = full || batch->task == GP_VARIANCES;

    memset(batch->mean_out + first * G, 0, sizeof(double) * n_points * G);
    for (int p = 0; has_spread && p < n_points; p++) {
        size_t size = full ? G * G : G;
        w.spreads[p] = memset(batch->extra_out + (first + p) * size, 0, sizeof(double) * size);
    }
    /* With A, a smaller group keeps its columns in the second-level cache. */
    const int group = batch->task == GP_MEANS ? GROUP : GROUP / 4;
    for (int p = 0; p < n_points; p += group) {
        int count = n_points - p < group ? n_points - p : group;
        double *A = batch->task == GP_MEANS ? NULL : w.A + p * point_size;
        if (A)
            memset(A, 0, sizeof(double) * count * point_size);
        for (int which_leg = 0; which_leg < batch->n_legs; which_leg++)
            for (int t = 0; t < model->n_terms; t++)
                if (add_term(model, batch, model->terms + t, first + p, count, which_leg, &w, A,
                             has_spread ? w.spreads + p : NULL))
                    return GP_UNCONVERGED;
    }

    if (has_spread)
        add_data_term(model, batch, blas, n_points, w.A, w.stride, w.V, w.spreads);
    else if (batch->task == GP_WEIGHTED)
        apply_weight_sets(model, batch, blas, n_points, w.A, w.stride,
                          batch->extra_out + first * G * batch->n_sets);
    else if (batch->task == GP_BASIS)
        for (size_t column = 0; column < n_points * G; column++)
            memcpy(batch->extra_out + (first * G + column) * N, w.A + column * w.stride, 8 * N);
    for (int p = 0; full && p < n_points; p++) {
        double *covariance = batch->extra_out + (first + p) * G * G;
        for (size_t g = 0; g < G; g++)
            for (size_t f = 0; f < g; f++)
                covariance[f * G + g] = covariance[g * G + f];
    }
    return 0;
}
