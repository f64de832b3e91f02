/* B's diagonal for a weighted sum of points that share their baselines. It is prior.h's integral
   between every two paths, where the two now end at different points x and x'. */
#pragma once

#include "workspace.h"

/* Between x and x', b and x', x and b', b and b'. */
enum { ENDS, FIRST_START, SECOND_START, STARTS };

/* Four factors are multiplied before they are divided by, so each is kept above exp(-this). */
static const double MAX_CORNER_EXPONENT = 150;

typedef struct {
    const double *start, *end;
} path_ends;

/* `others` are the lanes' paths. Returns the mixture's terms that they need. */
static term_range set_corner_distances(const gp_game *game, path_ends own, const path_ends *others,
                                       pair_distances *distances_out)
{
    vec least = splat(INFINITY), most = {0};
    for (int j = 0; j < game->n_players; j++) {
        pair_distances sums = {0};
        EACH_ENTRY(entry, game, j) {
            const intptr_t k = entry->input;
            vec start, end;
            EACH_OF(LANES) start[i] = others[i].start[k], end[i] = others[i].end[k];
            const double x = own.end[k], b = own.start[k];
            strip s = {x - end, b - end, x - start, b - start};
            strip angles, cosine;
            EACH angles[i] = s[i] *= entry->scale;
            if (entry->is_periodic)
                wide_sincos_block(angles, s, cosine);
            EACH {
                sums.fixed[i] += entry->rate * (s[i] * s[i]);
                sums.mixed[i] += entry->mixed ? s[i] * s[i] : splat(0);
            }
        }
        distances_out[j] = sums;
        const vec *r2 = sums.mixed;
        most += vmax(vmax(r2[0], r2[1]), vmax(r2[2], r2[3]));
        EACH least = choose((mask)(r2[i] > 0), vmin(least, r2[i]), least);
    }
    return terms_for_pairs(game, least, most);
}

/* Returns the largest sum of the factors' relative slopes. */
static double set_corner_factors(int n_players, const pair_distances *distances, double rate,
                                 pair_factor *restrict factors_out)
{
    vec slope_sum = {0};
    for (int j = 0; j < n_players; j++) {
        strip x, k, change, at;
        EACH x[i] = -vmin(splat(MAX_CORNER_EXPONENT),
                          distances[j].fixed[i] + rate * distances[j].mixed[i]);
        exp_and_expm1_block(BLOCK, x, k, change);
        /* Differences keep their digits in k - 1 near the peak, and in k far from it. */
        const mask is_near = (mask)(vmax(vmax(x[0], x[1]), vmax(x[2], x[3])) > -1);
        EACH at[i] = choose(is_near, change[i], k[i]);
        const vec g = at[ENDS] - at[FIRST_START], other_g = at[ENDS] - at[SECOND_START];
        factors_out[j] = (pair_factor){k[ENDS], g, other_g, g - (at[SECOND_START] - at[STARTS])};
        vec steepest = {0};
        EACH_OF(2) steepest = vmax(steepest, vmax(vabs(x[ENDS] - x[FIRST_START + i]),
                                                  vabs(x[STARTS] - x[FIRST_START + i])));
        slope_sum += vmin(splat(MAX_SLOPE), steepest);
    }
    return largest(slope_sum);
}

/* Path j leads from baseline j mod M to point j / M. Sets its ends, and returns its weight. */
INLINE double find_path(const gp_model *model, const gp_batch *batch, size_t j, path_ends *ends_out)
{
    const size_t M = batch->n_baselines, K = model->n_inputs;
    *ends_out = (path_ends){batch->starts + j % M * K, batch->ends + j / M * K};
    return batch->shares[j % M] * batch->weight_sets[j / M];
}

/* Adds B between path j and the paths up to it, in both orders, to the scratch's sums. */
static void add_earlier_paths(const gp_game *game, const gp_model *model, const gp_batch *batch,
                              size_t j, const prior_scratch *w)
{
    path_ends own, others[LANES];
    const double share = game->variance * batch->scale * batch->scale;
    const double own_weight = share * find_path(model, batch, j, &own);
    for (size_t first = 0; first <= j && !gp_is_cancelled(batch); first += LANES) {
        vec weights;
        EACH_OF(LANES) {
            const size_t other = first + i, orders = other < j ? 2 : other == j;
            const double weight = find_path(model, batch, other < j ? other : j, others + i);
            weights[i] = orders * own_weight * weight;
        }
        const term_range range = set_corner_distances(game, own, others, w->distances);
        for (int c = range.first; c < range.stop; c++) {
            const double slope_sum =
                set_corner_factors(game->n_players, w->distances, game->rates[c], w->factors);
            const quadrature rule =
                quadrature_for(&batch->quadratures, game->n_players, slope_sum, 0);
            const vec of_term = weights * term_weight(game, range, c);
            integrate_pair_factors(game, batch, rule, of_term, w, NULL);
        }
    }
}

/* A tile is one point, and its row of the means gets its pairs with the points up to it. The task
   is GP_VARIANCES, and the weight sets are a weight for each point. */
static int run_cohort_tile(const gp_model *model, const gp_batch *batch, intptr_t point,
                           gp_arena *arena)
{
    const game_workspace w = reserve_games(model, batch, arena);
    if (!arena->memory)
        return 0;
    double *sums_out = memset(batch->mean_out + point * batch->n_columns, 0,
                              sizeof(double) * batch->n_columns);
    for (const gp_game *game = batch->games; game < batch->games + batch->n_games; game++) {
        memset(w.prior.sums, 0, sizeof(vec) * game->n_columns);
        for (size_t m = 0; m < (size_t)batch->n_baselines; m++)
            add_earlier_paths(game, model, batch, point * batch->n_baselines + m, &w.prior);
        for (int c = 0; c < game->n_columns; c++)
            sums_out[game->columns[c].place] += total(w.prior.sums[c]);
    }
    return 0;
}
