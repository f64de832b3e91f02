/* A for one strip of training rows, and for points that share their baselines. */
#pragma once

#include "enumeration.h"
#include "workspace.h"

typedef struct {
    int count;
    const double *starts, *ends;
    char is_enumerated[GROUP_POINTS];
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

/* Adds the points that are enumerated, and sets the others' ranges. Returns their union. */
static term_range enumerate_or_set_ranges(const gp_game *game, const gp_model *model,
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
            if (group->is_enumerated[p]) {
                add_by_enumeration(game, point, baseline, game_weight(game, batch, m), w->work,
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
INLINE int adds_to_means(const gp_game *game, const gp_batch *batch)
{
    return batch->task == GP_MEANS && has_values(game) && !game->is_fourier;
}

INLINE void add_integral(const gp_game *game, const gp_batch *batch, const factor *point,
                         const factor *baseline, double slope_sum, double weight, size_t p,
                         const game_workspace *w)
{
    const quadrature rule = quadrature_for(&batch->quadratures, game->n_players, slope_sum, 0);
    strip *columns = w->columns + p * w->n_columns;
    const destination to_means = {w->means + p * w->n_columns, w->weights}, to_A = {*columns};
    if (has_values(game))
        add_values(game->n_players, point, baseline, rule, weight, w->work,
                   adds_to_means(game, batch) ? to_means : to_A);
    else
        add_interactions(game, point, baseline, rule, weight, w->work, columns);
}

/* Adds term c of the mixture, for the points and baselines whose ranges have it. */
static void add_product(const gp_game *game, const gp_model *model, const gp_batch *batch,
                        const point_group *group, int c, const term_range *ranges_of_points,
                        const game_workspace *w)
{
    const size_t K = model->n_inputs, n = group->count;
    const size_t M = batch->n_baselines;
    double slope_sums[GROUP_POINTS];
    set_reference_factors(game, &w->from);
    for (size_t first = 0; first < M && !gp_is_cancelled(batch); first += CACHED_BASELINES) {
        const factor *cached[CACHED_BASELINES] = {first ? NULL : w->from.factors};
        double cached_sums[CACHED_BASELINES] = {0};
        for (size_t p = 0; p < n; p++) {
            if (game->n_rates > 1 && !has_term(ranges_of_points[p], c))
                continue;
            /* If no later baselines need a point's factors, the next point overwrites them. */
            factor *point = w->factors + (M > CACHED_BASELINES ? p * w->n_players : 0);
            if (!first)
                slope_sums[p] = set_factors(game, &w->from, group->ends + p * K,
                                            w->steps + p * w->n_entries, w->work, point);
            for (size_t b = 0, m = first; b < CACHED_BASELINES && m < M; b++, m++) {
                const term_range range =
                    game->n_rates > 1 ? w->ranges[m * n + p] : (term_range){0, 1};
                if (!has_term(range, c))
                    continue;
                if (!cached[b]) {
                    step_terms *steps = w->steps + n * w->n_entries;
                    factor *own = w->factors + (n + b) * w->n_players;
                    set_step_terms(game, group->starts, group->starts + m * K, steps);
                    cached_sums[b] =
                        set_factors(game, &w->from, group->starts + m * K, steps, w->work, own);
                    cached[b] = own;
                }
                const double weight = game_weight(game, batch, m) * term_weight(game, range, c);
                add_integral(game, batch, point, cached[b], slope_sums[p] + cached_sums[b],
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
        complex_strip *work = (complex_strip *)w->work;
        for (size_t p = 0; p < (size_t)group->count; p++)
            for (size_t m = 0; m < (size_t)batch->n_baselines; m++)
                add_fourier_columns(game, model, batch, w->from.rows, group->starts + m * K,
                                    group->ends + p * K, game_weight(game, batch, m), work,
                                    work + n, work + 2 * n, w->columns + p * w->n_columns);
        return;
    }
    term_range all = {0, 1}, ranges_of_points[GROUP_POINTS];
    if (game->n_rates > 1)
        all = enumerate_or_set_ranges(game, model, batch, group, w, ranges_of_points);
    if (all.first < all.stop)
        set_offsets_from(game, &w->from);
    for (int c = all.first; c < all.stop; c++) {
        w->from.rate = game->rates[c];
        add_product(game, model, batch, group, c, ranges_of_points, w);
    }
}
