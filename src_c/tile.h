/* All the work for one tile of points. */
#pragma once

#include "dot_product.h"
#include "fourier.h"
#include "squared_exponential.h"
#include "workspace.h"

static void start_chunk(const gp_model *model, const gp_leaf *leaf, int first_row,
                        const double *start, chunk *c)
{
    int n_rows = model->n_rows - first_row < GP_CHUNK ? model->n_rows - first_row : GP_CHUNK;
    c->n_used = round_up(n_rows, LANES) / LANES;
    c->n_vectors = round_up(c->n_used, BLOCK);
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

/* As `add_term`, for what fourier_means.h can do. Returns 0, having added nothing, for the rest. */
static int add_fourier_means(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                             intptr_t first, int n_points, int which_leg, const workspace *w)
{
    if (leaf->kind != GP_FOURIER || batch->task != GP_MEANS || batch->own_starts ||
        batch->tile < POINTS_AT_ONCE)
        return 0;
    const leg leg = find_leg(model, batch, first, which_leg);
    set_steps(leaf->n_dims, &leg, n_points, w->steps);
    memset(w->gradients, 0, sizeof(point_values) * leaf->n_dims);
    for (int row = 0; row < model->n_rows; row += GP_CHUNK) {
        start_chunk(model, leaf, row, leg.start, w->chunks);
        if (!has_plain_phases(leaf->n_dims, w->steps, w->chunks))
            return 0;
        weigh_waves(model, row, w->chunks);
        for (int p = 0; p < n_points; p += POINTS_AT_ONCE)
            add_waves(leaf->n_dims, w->chunks, p / LANES, w->steps, w->gradients);
    }
    add_gradients_to_means(batch, leaf, &leg, n_points, w->gradients,
                           batch->mean_out + first * batch->n_columns);
    return 1;
}

/* Adds one term on one leg, for n_points <= GROUP points from `first` on, whose columns start at
   `A`. `spreads` is NULL unless the prior covariance is wanted. */
static int add_term(const gp_model *model, const gp_batch *batch, const gp_term *term,
                    intptr_t first, int n_points, int which_leg, const workspace *w, double *A,
                    double **spreads)
{
    if (add_fourier_means(model, batch, term->leaves, first, n_points, which_leg, w))
        return 0;
    const int L = term->n_leaves;
    const size_t point_size = (size_t)batch->n_columns * w->products.stride;
    leg legs[GROUP];
    for (int p = 0; p < n_points; p++) {
        legs[p] = find_leg(model, batch, first + p, which_leg);
        for (int l = 0; l < L; l++)
            measure_path(term->leaves + l, legs[p].start, legs[p].end, w->paths + p * L + l);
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
                start_chunk(model, term->leaves + l, row, legs[p].start, w->chunks + l);
            if (integrate_term(term, paths, w))
                return GP_UNCONVERGED;
            for (int l = 0; l < L; l++) {
                add_to_sums(model, term->leaves + l, w->chunks + l, row, paths + l);
                if (batch->task != GP_MEANS)
                    add_to_basis(model, batch, term->leaves + l, legs + p, paths + l, w->chunks + l,
                                 A + p * point_size + row, w->products.stride);
            }
        }
    for (int p = 0; p < n_points; p++) {
        double *mean = batch->mean_out + (first + p) * batch->n_columns;
        for (int l = 0; l < L; l++)
            add_to_mean(batch, term->leaves + l, legs + p, w->paths + p * L + l, w->small, mean);
        if (spreads && term->has_prior && batch->n_legs == 1)
            add_prior(batch, term->leaves, legs + p, w->paths + p, w->small, spreads[p]);
        else if (spreads && term->has_prior && which_leg == 0)
            add_background_prior(model, batch, term->leaves, first + p, w->paths + p, w->chunks,
                                 &w->background, spreads[p]);
    }
    return 0;
}

static void mirror_lower_triangle(double *matrix, size_t n)
{
    for (size_t row = 0; row < n; row++)
        for (size_t column = 0; column < row; column++)
            matrix[column * n + row] = matrix[row * n + column];
}

static int run_tile(const gp_model *model, const gp_batch *batch, const gp_blas *blas,
                    intptr_t first, void *scratch)
{
    const workspace w = lay_out(model, batch, scratch);
    const products *products = &w.products;
    const intptr_t left = batch->n_points - first;
    const int n_points = left < batch->tile ? left : batch->tile, task = batch->task;
    const size_t G = batch->n_columns, N = model->n_basis, stride = products->stride;
    const size_t spread_size = task == GP_COVARIANCES ? G * G : task == GP_VARIANCES ? G : 0;

    memset(batch->mean_out + first * G, 0, sizeof(double) * n_points * G);
    for (int p = 0; spread_size && p < n_points; p++) {
        products->spreads[p] = batch->extra_out + (first + p) * spread_size;
        memset(products->spreads[p], 0, sizeof(double) * spread_size);
    }
    /* With A, a smaller group keeps its columns in the second-level cache. */
    const int group = task == GP_MEANS ? GROUP : GROUP / 4;
    for (int p = 0; p < n_points; p += group) {
        int count = n_points - p < group ? n_points - p : group;
        double *A = task == GP_MEANS ? NULL : products->A + p * G * stride;
        if (A)
            memset(A, 0, sizeof(double) * count * G * stride);
        for (int which_leg = 0; which_leg < batch->n_legs; which_leg++)
            for (int t = 0; t < model->n_terms; t++)
                if (add_term(model, batch, model->terms + t, first + p, count, which_leg, &w, A,
                             spread_size ? products->spreads + p : NULL))
                    return GP_UNCONVERGED;
    }

    int status = spread_size ? add_data_term(model, batch, blas, n_points, products) : 0;
    for (int p = 0; task == GP_COVARIANCES && p < n_points; p++)
        mirror_lower_triangle(batch->extra_out + (first + p) * spread_size, G);
    for (size_t column = 0; task == GP_BASIS && column < n_points * G; column++)
        memcpy(batch->extra_out + (first * G + column) * N, products->A + column * stride,
               sizeof(double) * N);
    if (task == GP_WEIGHTED)
        apply_weight_sets(model, batch, blas, n_points, products,
                          batch->extra_out + first * G * batch->n_sets);
    return status;
}
