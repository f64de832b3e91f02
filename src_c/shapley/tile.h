/* Shapley values or interactions for one tile of points. Each strip of A goes into the means while
   it is in cache. */
#pragma once

#include "strip.h"

static void start_group(const gp_game *game, const gp_model *model, const gp_batch *batch,
                        point_group *group, game_workspace *w)
{
    w->from.at = group->starts;
    for (size_t p = 0; p < (size_t)group->count; p++) {
        const double *end = group->ends + p * model->n_inputs;
        group->is_enumerated[p] = suits_enumeration(game, model, batch, group->starts, end);
        set_step_terms(game, group->starts, end, w->steps + p * w->n_entries);
    }
    memset(w->columns, 0, sizeof(strip) * group->count * w->n_columns);
    memset(w->means, 0, sizeof(vec) * group->count * w->n_columns);
}

/* Moves one point's columns for the strip at `row` into its means and any A, and zeroes them. */
INLINE void flush_columns(const gp_game *game, const gp_model *model, int row,
                          strip *restrict columns, vec *restrict means_out, double *A_out,
                          size_t stride)
{
    const int n_rows = model->n_rows - row < STRIP_ROWS ? model->n_rows - row : STRIP_ROWS;
    for (int set = 0; set <= game->is_fourier; set++, columns += game->n_columns) {
        const vec *weights =
            (const vec *)(model->weights + set * round_up(model->n_rows, GP_CHUNK) + row);
        for (int c = 0; c < game->n_columns; c++) {
            const vec *found = columns[c];
            means_out[c] += (weights[0] * found[0] + weights[1] * found[1]) +
                            (weights[2] * found[2] + weights[3] * found[3]);
            if (A_out) {
                double *A = A_out + game->columns[c].place * stride + set * model->n_rows + row;
                if (n_rows == STRIP_ROWS)
                    EACH((unaligned_vec *)A)[i] += found[i];
                else
                    for (int r = 0; r < n_rows; r++)
                        A[r] += found[r / LANES][r % LANES];
            }
            EACH columns[c][i] = splat(0);
        }
    }
}

/* `first` is the group's first point in the batch, and `in_tile` the same in the tile. */
static void add_game(const gp_game *game, const gp_model *model, const gp_batch *batch,
                     intptr_t first, size_t in_tile, point_group *group, game_workspace *w)
{
    const size_t G = batch->n_columns, stride = w->moments.stride;
    start_group(game, model, batch, group, w);
    for (int row = 0; row < model->n_rows && !gp_is_cancelled(batch); row += STRIP_ROWS) {
        w->from.rows = centre_at(model, row, 0);
        w->weights = (const vec *)(model->weights + row);
        add_strip(game, model, batch, group, w);
        for (size_t p = 0; p < (size_t)group->count; p++) {
            if (adds_to_means(game, batch) && !group->is_enumerated[p])
                continue;
            double *A = batch->task == GP_MEANS ? NULL : w->moments.A + (in_tile + p) * G * stride;
            flush_columns(game, model, row, w->columns + p * w->n_columns,
                          w->means + p * w->n_columns, A, stride);
        }
    }
    for (size_t p = 0; p < (size_t)group->count; p++) {
        for (int c = 0; c < game->n_columns; c++)
            batch->mean_out[(first + p) * G + game->columns[c].place] +=
                total(w->means[p * w->n_columns + c]);
        if (model->has_prior && !game->is_fourier && spread_size(batch))
            add_game_prior(game, model, batch, group->starts, group->ends + p * model->n_inputs,
                           &w->prior, w->moments.spreads[in_tile + p]);
    }
}

/* As `add_game`, but one of several games that has a single input takes `add_one_column`. */
static void add_any_game(const gp_game *game, const gp_model *model, const gp_batch *batch,
                         intptr_t first, size_t in_tile, point_group *group, game_workspace *w)
{
    if (batch->n_games == 1 || game->first_entry[game->n_players] > 1 ||
        !suits_differences(game->enumerated_kind))
        return add_game(game, model, batch, first, in_tile, group, w);
    const gp_leaf leaf = {game->enumerated_kind, 1, .dims = &game->entries->input,
                          .scale = &game->entries->scale, .variance = game->variance};
    const size_t stride = w->moments.stride;
    double *A = batch->task == GP_MEANS ? NULL : w->moments.A + in_tile * batch->n_columns * stride;
    double **spreads = model->has_prior && spread_size(batch) ? w->moments.spreads + in_tile : NULL;
    const destinations out = {batch->mean_out + first * batch->n_columns, A, stride, 1, spreads};
    const uint32_t left = add_one_column(model, batch, &leaf, game->columns->place, first,
                                         group->count, &w->falls, out);
    for (size_t p = 0; p < (size_t)group->count; p++) {
        point_group one = {.count = 1, .starts = group->starts,
                           .ends = group->ends + p * model->n_inputs};
        if (left >> p & 1)
            add_game(game, model, batch, first + p, in_tile + p, &one, w);
    }
}

static int run_games_tile(const gp_model *model, const gp_batch *batch, intptr_t first,
                          gp_arena *arena)
{
    game_workspace w = reserve_games(model, batch, arena);
    if (!arena->memory)
        return 0;
    const size_t n_points = tile_size(batch, first), G = batch->n_columns;
    const size_t K = model->n_inputs, N = model->n_basis;

    memset(batch->mean_out + first * G, 0, sizeof(double) * n_points * G);
    start_tile(batch, first, &w.moments);
    for (size_t column = 0; batch->task != GP_MEANS && column < n_points * G; column++) {
        double *A = w.moments.A + column * w.moments.stride;
        memset(A, 0, sizeof(double) * w.moments.stride);
        if (batch->A)
            memcpy(A, batch->A + (first * G + column) * N, sizeof(double) * N);
    }
    const size_t most = batch->own_starts ? 1 : GROUP_POINTS;
    for (size_t p = 0; p < n_points; p += most) {
        point_group group = {
            .count = n_points - p < most ? n_points - p : most,
            .starts = batch->starts + (batch->own_starts ? first + p : 0) * batch->n_baselines * K,
            .ends = batch->ends + (first + p) * K,
        };
        for (const gp_game *game = batch->games; game < batch->games + batch->n_games; game++)
            add_any_game(game, model, batch, first + p, p, &group, &w);
    }
    return finish_tile(model, batch, first, &w.moments);
}
