/* Integrated Gradients or Shapley values of a sum of families, for one tile of up to 32 points.
   It is quicker than each rule's general method because it settles for errors that are small
   beside the prior. It marks the points for which that is not enough. */
#pragma once

#include "games.h"
#include "path_prior.h"
#include "paths.h"
#include "rounding.h"
#ifdef SINGLE
#include "finish_single.h"
#else
#include "finish_double.h"
#endif

typedef struct {
    finish_scratch finish;
    fall_scratch falls;
    double *sizes; /* (tile, n_columns) */
    path_bundle *paths;
    kernel_roots *roots;
    baseline_factors *factors;
    pair_inputs *pairs;
    pair_steps *steps;
} family_workspace;

static family_workspace reserve_families(const gp_model *model, const gp_batch *batch,
                                         gp_arena *arena)
{
    const size_t K = model->max_dims, kept = baselines_from(model, batch, 0).count;
    const size_t n_strips = round_up(model->n_rows, STRIP_ROWS) / STRIP_ROWS;
    family_workspace w = {reserve_finish(model, batch, arena)};
    w.falls = reserve_falls(model, arena);
    w.sizes = reserve(arena, tile_size(batch, 0) * batch->n_columns, sizeof(double));
    w.pairs = reserve(arena, LINE_VECTORS * K, sizeof(pair_inputs));
    if (batch->follows_paths) {
        w.paths = reserve(arena, 1, sizeof(path_bundle) + K * sizeof(path_input));
        w.roots = reserve(arena, n_strips * kept, sizeof(kernel_roots));
        w.steps = reserve(arena, LINE_VECTORS * K, sizeof(pair_steps));
    } else {
        w.factors = reserve(arena, kept, sizeof(baseline_factors));
    }
    return w;
}

static void add_family(const gp_model *model, const gp_batch *batch, const gp_family *family,
                       intptr_t first, const point_tile *points, const family_workspace *w)
{
    add_sizes(model, batch, family, points, w->sizes + first % batch->tile * batch->n_columns);
    if (family->leaf.kind != GP_SQUARED_EXPONENTIAL) {
        const uint32_t left = add_one_column(model, batch, &family->leaf, family->columns[0], first,
                                             points->count, &w->falls, points->out);
        for (int p = 0; p < points->count; p++)
            batch->left_out[first + p] |= left >> p & 1;
    } else if (batch->follows_paths) {
        add_family_paths(model, batch, family, points, w->paths, w->roots);
        if (points->out.spreads)
            add_family_path_prior(model, batch, family, points, w->pairs, w->steps);
    } else {
        add_family_games(model, batch, family, points, w->factors);
        if (points->out.spreads)
            add_family_game_prior(model, batch, family, points, w->pairs);
    }
}

/* For point p of the tile, which has baselines of its own. */
static void add_families_alone(const gp_model *model, const gp_batch *batch, intptr_t first,
                               size_t p, point_tile points, const family_workspace *w)
{
    gp_batch own = *batch;
    own.own_starts = 0;
    own.starts += (first + p) * batch->n_baselines * model->n_inputs;
    points.count = 1;
    points.at += p * model->n_inputs;
    points.out.A += p * batch->n_columns * points.out.stride;
    points.out.spreads = points.out.spreads ? points.out.spreads + p : NULL;
    for (int f = 0; f < batch->n_families; f++)
        add_family(model, &own, batch->families + f, first + p, &points, w);
}

/* It does every task but GP_COVARIANCES, or in single precision only GP_VARIANCES. */
static int run_families_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                             gp_arena *arena)
{
    const family_workspace w = reserve_families(model, batch, arena);
    if (!arena->memory)
        return 0;
    const size_t n_points = tile_size(batch, first), G = batch->n_columns, stride = w.finish.stride;
    const int with_variances = batch->task == GP_VARIANCES;
    const point_tile points = {
        n_points,
        batch->ends + first * model->n_inputs,
        {.A = w.finish.A, .stride = stride, .unit = unit_of_A(batch),
         .spreads = with_variances && model->has_prior ? w.finish.spreads : NULL},
    };
    memset(w.finish.A, 0, sizeof(real) * n_points * G * stride);
    memset(w.sizes, 0, sizeof(double) * n_points * G);
    memset(batch->left_out + first, 0, n_points);
    for (size_t p = 0; with_variances && p < n_points; p++)
        w.finish.spreads[p] = memset(batch->extra_out + (first + p) * G, 0, sizeof(double) * G);
    for (int f = 0; !batch->own_starts && f < batch->n_families; f++)
        add_family(model, batch, batch->families + f, first, &points, &w);
    for (size_t p = 0; batch->own_starts && p < n_points; p++)
        add_families_alone(model, batch, first, p, points, &w);
    for (size_t column = 0; column < n_points * G; column++)
        batch->mean_out[first * G + column] =
            points.out.unit * weighted_total(model, w.finish.A + column * stride);
    return finish_points(model, batch, first, &points, w.sizes, &w.finish);
}
