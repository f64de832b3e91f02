/* A for one strip of training rows, and for points that share their baselines. */
#pragma once

#include "enumeration.h"
#include "workspace.h"

typedef struct {
    int count;
    const double *starts, *ends;
    char uses_corners[SHARING_POINTS];
} point_group;

INLINE double game_weight(const gp_game *game, const gp_batch *batch, size_t baseline)
{
    return game->variance * batch->scale * batch->shares[baseline];
}

/* The terms that a point and a baseline need, from each player's squared distances to the strip. */
static term_range terms_for(const gp_game *game, const double *start, const double *end,
                            const strip *point, const strip *baseline)
{
    strip nearest = {0}, most = {0};
    double least_step = 1;
    for (int j = 0; j < game->n_players; j++) {
        double step = mixed_step(game, j, start, end);
        least_step = step > 0 && step < least_step ? step : least_step;
        EACH nearest[i] -= vmin(point[j][i], baseline[j][i]);
        EACH most[i] += vmax(point[j][i], baseline[j][i]);
    }
    return terms_between(game, least_step, -largest_of(nearest), largest_of(most));
}

/* Adds the points that corners serve, and sets the others' ranges. Returns their union. */
static term_range add_corners_or_set_ranges(const gp_game *game, const gp_model *model,
                                            const gp_batch *batch, const point_group *group,
                                            const game_workspace *w, term_range *ranges_of_points)
{
    const size_t K = model->n_inputs, n = group->count;
    strip *baseline = w->distances + n * w->n_players;
    term_range all = {game->n_rates, 0};
    for (size_t p = 0; p < n; p++) {
        set_mixed_distances(game, w->from.rows, group->ends + p * K,
                            w->distances + p * w->n_players);
        ranges_of_points[p] = all;
    }
    for (size_t m = 0; m < (size_t)batch->n_baselines; m++) {
        set_mixed_distances(game, w->from.rows, group->starts + m * K, baseline);
        for (size_t p = 0; p < n; p++) {
            const strip *point = w->distances + p * w->n_players;
            term_range *range = w->ranges + m * n + p;
            if (group->uses_corners[p]) {
                add_corners(game, point, baseline, game_weight(game, batch, m), w->spare,
                            w->columns + p * w->n_columns);
                *range = (term_range){0, 0};
                continue;
            }
            *range = terms_for(game, group->starts + m * K, group->ends + p * K, point, baseline);
            widen(ranges_of_points + p, *range);
            widen(&all, *range);
        }
    }
    return all;
}

/* Whether Owen's integral goes straight into the means. */
INLINE int skips_columns(const gp_game *game, const gp_batch *batch)
{
    return batch->task == GP_MEANS && has_values(game) && !game->is_fourier;
}

INLINE void add_integral(const gp_game *game, const gp_batch *batch, const factor *point,
                         const factor *baseline, double spread, double weight, size_t p,
                         const game_workspace *w)
{
    const quadrature rule = quadrature_for(&batch->quadratures, game->n_players, spread, 0);
    strip *columns = w->columns + p * w->n_columns;
    const destination to_means = {w->means + p * w->n_columns, w->weights}, to_A = {*columns};
    if (has_values(game))
        add_values(game->n_players, point, baseline, rule, weight, w->spare,
                   skips_columns(game, batch) ? to_means : to_A);
    else
        add_interactions(game, point, baseline, rule, weight, w->spare, columns);
}

/* Adds term c of the mixture, for the points and baselines whose ranges have it. */
static void add_product(const gp_game *game, const gp_model *model, const gp_batch *batch,
                        const point_group *group, int c, const term_range *ranges_of_points,
                        const game_workspace *w)
{
    const size_t K = model->n_inputs, n = group->count;
    const size_t M = batch->n_baselines;
    double spreads[SHARING_POINTS];
    set_reference_factors(game, &w->from);
    for (size_t first = 0; first < M && !gp_is_cancelled(batch); first += HELD_BASELINES) {
        const factor *held[HELD_BASELINES] = {first ? NULL : w->from.factors};
        double held_spreads[HELD_BASELINES] = {0};
        for (size_t p = 0; p < n; p++) {
            if (game->n_rates > 1 && !has_term(ranges_of_points[p], c))
                continue;
            /* If no later baselines need them, every point's factors take the same room. */
            factor *point = w->factors + (M > HELD_BASELINES) * p * w->n_players;
            if (!first)
                spreads[p] = set_factors(game, &w->from, group->ends + p * K,
                                         w->steps + p * w->n_entries, w->spare, point);
            for (size_t b = 0, m = first; b < HELD_BASELINES && m < M; b++, m++) {
                const term_range range =
                    game->n_rates > 1 ? w->ranges[m * n + p] : (term_range){0, 1};
                if (!has_term(range, c))
                    continue;
                if (!held[b]) {
                    step_terms *steps = w->steps + n * w->n_entries;
                    factor *own = w->factors + (n + b) * w->n_players;
                    set_step_terms(game, group->starts, group->starts + m * K, steps);
                    held_spreads[b] =
                        set_factors(game, &w->from, group->starts + m * K, steps, w->spare, own);
                    held[b] = own;
                }
                const double weight = game_weight(game, batch, m) * term_weight(game, range, c);
                add_integral(game, batch, point, held[b], spreads[p] + held_spreads[b],
                             weight, p, w);
            }
        }
    }
}

/* Adds to the workspace's columns. Its reference has the strip's rows. */
static void add_strip(const gp_game *game, const gp_model *model, const gp_batch *batch,
                      const point_group *group, game_workspace *w)
{
    const size_t K = model->n_inputs, n = game->n_players;
    if (game->is_fourier) {
        complex_strip *spare = (complex_strip *)w->spare;
        for (size_t p = 0; p < (size_t)group->count; p++)
            for (size_t m = 0; m < (size_t)batch->n_baselines; m++)
                add_wave_columns(game, model, batch, w->from.rows, group->starts + m * K,
                                 group->ends + p * K, game_weight(game, batch, m), spare,
                                 spare + n, spare + 2 * n, w->columns + p * w->n_columns);
        return;
    }
    term_range all = {0, 1}, ranges_of_points[SHARING_POINTS];
    if (game->n_rates > 1)
        all = add_corners_or_set_ranges(game, model, batch, group, w, ranges_of_points);
    if (all.first < all.stop)
        set_offsets_from(game, &w->from);
    for (int c = all.first; c < all.stop; c++) {
        w->from.rate = game->rates[c];
        add_product(game, model, batch, group, c, ranges_of_points, w);
    }
}
