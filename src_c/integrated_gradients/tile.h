/* Integrated Gradients or slopes for one tile of points. Each path integral goes straight into the
   means and A while it is in the first-level cache. */
#pragma once

#include "../gradient/slopes.h"
#include "dot_product.h"
#include "fourier.h"
#include "matern.h"
#include "squared_exponential.h"
#include "workspace.h"

static void start_chunk(const gp_model *model, const gp_leaf *leaf, int first_row,
                        const double *start, chunk *c)
{
    int n_rows = model->n_rows - first_row < GP_CHUNK ? model->n_rows - first_row : GP_CHUNK;
    c->n_used = round_up(n_rows, LANES) / LANES;
    c->n_vectors = round_up(c->n_used, BLOCK);
    c->raw = chunk_of_centres(model, first_row);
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
        integrate_fourier(leaf->n_dims, paths, 0, w->chunks);
    else if (is_radial(leaf))
        integrate_radial(leaf, paths, w->chunks);
    else
        integrate_dot_product(leaf, paths, w->chunks);
    return 0;
}

/* As `add_term`, for what fourier_means.h can do. Returns 0, having added nothing, for the rest. */
static int add_fourier_means(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                             intptr_t first, int n_points, int baseline, const workspace *w)
{
    if (leaf->kind != GP_FOURIER || batch->task != GP_MEANS || batch->own_starts ||
        batch->tile < POINTS_AT_ONCE)
        return 0;
    const endpoints ends = find_endpoints(model, batch, first, baseline);
    set_steps(leaf->n_dims, &ends, n_points, w->steps);
    memset(w->gradients, 0, sizeof(point_values) * leaf->n_dims);
    for (int row = 0; row < model->n_rows; row += GP_CHUNK) {
        start_chunk(model, leaf, row, ends.start, w->chunks);
        if (!has_plain_phases(leaf->n_dims, w->steps, w->chunks))
            return 0;
        set_amplitudes(model, row, w->chunks);
        for (int p = 0; p < n_points; p += POINTS_AT_ONCE)
            add_frequencies(batch->at_end, leaf->n_dims, w->chunks, p / LANES, w->steps,
                            w->gradients);
    }
    add_gradients_to_means(batch, leaf, &ends, n_points, w->gradients,
                           batch->mean_out + first * batch->n_columns);
    return 1;
}

/* Adds one term and one baseline for n_points <= GROUP points from `first` on, whose columns start
   at `A`. It adds B too if there are `spreads`, except for the slopes of a term without one peak,
   whose B comes from NumPy. */
static int add_term(const gp_model *model, const gp_batch *batch, const gp_term *term,
                    intptr_t first, int n_points, int baseline, workspace *w, double *A,
                    double **spreads)
{
    const int L = term->n_leaves, with_prior = spreads && term->has_one_peak;
    /* A term without leaves is a constant, which has no gradient. */
    if (!L || add_fourier_means(model, batch, term->leaves, first, n_points, baseline, w))
        return 0;
    const size_t point_size = (size_t)batch->n_columns * w->moments.stride;
    endpoints ends[GROUP];
    for (int p = 0; p < n_points; p++) {
        ends[p] = find_endpoints(model, batch, first + p, baseline);
        for (int l = 0; l < L; l++)
            measure_path(term->leaves + l, ends[p].start, ends[p].end, w->paths + p * L + l);
    }
    for (int p = 0; p < n_points; p++)
        for (int l = 0; l < L; l++) {
            normalise_path(term->leaves + l, w->paths + p * L + l);
            memset(w->paths[p * L + l].sums, 0, sizeof(vec) * n_sums(term->leaves[l].n_dims));
        }
    for (int row = 0; row < model->n_rows; row += GP_CHUNK)
        for (int p = 0; p < n_points; p++) {
            path *paths = w->paths + p * L;
            for (int l = 0; l < L && (p == 0 || batch->own_starts); l++)
                start_chunk(model, term->leaves + l, row, ends[p].start, w->chunks + l);
            if (batch->at_end)
                term_slopes(term, paths, w->chunks, w->leaves, w->nodes);
            else if (integrate_term(term, paths, w))
                return GP_UNCONVERGED;
            for (int l = 0; l < L; l++) {
                add_to_sums(model, term->leaves + l, w->chunks + l, row, paths + l);
                if (batch->task != GP_MEANS)
                    add_to_basis(model, batch, term->leaves + l, ends + p, paths + l, w->chunks + l,
                                 A + p * point_size + row, w->moments.stride);
            }
        }
    for (int p = 0; p < n_points; p++) {
        double *mean = batch->mean_out + (first + p) * batch->n_columns;
        for (int l = 0; l < L; l++)
            add_to_mean(batch, term->leaves + l, ends + p, w->paths + p * L + l, w->small, mean);
        /* B over a background couples all the baselines, and is added with the first. */
        if (with_prior && batch->n_baselines == 1)
            add_prior(batch, term->leaves, ends + p, w->paths + p, w->small, spreads[p]);
        else if (with_prior && baseline == 0)
            add_background_prior(model, batch, term->leaves, first + p, w->paths + p, w->chunks,
                                 &w->background, spreads[p]);
        else if (spreads && !with_prior && !batch->at_end && baseline == 0 &&
                 add_expression_prior(model, term, first + p, &w->prior, spreads[p]))
            return GP_UNCONVERGED;
    }
    return 0;
}

/* The one column that reads all of a term's inputs, if `add_one_column` suits it, or else -1. A
   model of one term keeps the general method, which loses no digits at all. */
static intptr_t only_column(const gp_model *model, const gp_batch *batch, const gp_term *term)
{
    intptr_t column = -1;
    if (batch->at_end || model->n_terms == 1 || !term->has_one_peak ||
        !suits_differences(term->leaves->kind))
        return -1;
    EACH_ENTRY_OF_C(entry, k, batch, term->leaves) {
        if (column >= 0 && column != batch->columns[entry])
            return -1;
        column = batch->columns[entry];
    }
    return column;
}

/* As `add_term`, for every baseline. */
static int add_whole_term(const gp_model *model, const gp_batch *batch, const gp_term *term,
                          intptr_t first, int n_points, workspace *w, double *A, double **spreads)
{
    const intptr_t column = only_column(model, batch, term);
    const size_t stride = w->moments.stride;
    int status = 0;
    for (int m = 0; column < 0 && m < batch->n_baselines && !status && !gp_is_cancelled(batch); m++)
        status = add_term(model, batch, term, first, n_points, m, w, A, spreads);
    if (column < 0)
        return status;
    const destinations out = {batch->mean_out + first * batch->n_columns, A, stride, 1, spreads};
    const uint32_t left =
        add_one_column(model, batch, term->leaves, column, first, n_points, &w->falls, out);
    for (size_t p = 0; p < (size_t)n_points; p++)
        for (int m = 0; left >> p & 1 && m < batch->n_baselines && !gp_is_cancelled(batch); m++)
            status |= add_term(model, batch, term, first + p, 1, m, w,
                               A ? A + p * batch->n_columns * stride : NULL,
                               spreads ? spreads + p : NULL);
    return status;
}

static int run_paths_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                          gp_arena *arena)
{
    workspace w = reserve_workspace(model, batch, arena);
    if (!arena->memory)
        return 0;
    const int n_points = tile_size(batch, first), with_A = batch->task != GP_MEANS;
    const size_t G = batch->n_columns, stride = w.moments.stride;

    memset(batch->mean_out + first * G, 0, sizeof(double) * n_points * G);
    start_tile(batch, first, &w.moments);
    for (int p = 0; p < n_points; p += GROUP) {
        int count = n_points - p < GROUP ? n_points - p : GROUP;
        double *A = with_A ? w.moments.A + p * G * stride : NULL;
        double **spreads = model->has_prior && spread_size(batch) ? w.moments.spreads + p : NULL;
        if (A)
            memset(A, 0, sizeof(double) * count * G * stride);
        for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++)
            if (add_whole_term(model, batch, term, first + p, count, &w, A, spreads))
                return GP_UNCONVERGED;
    }
    return finish_tile(model, batch, first, &w.moments);
}
