/* B at one point x, summed over pairs of baselines b and b', with the b' in the lanes.

   With s and t the chances that a player stays at b and at b', its factor is

       f = 1 - s g - t g' + s t m,      g = 1 - k(x, b),   g' = 1 - k(x, b'),

   and m = g g' + k(x, b) k(x, b') expm1(γ), where γ is the exponent's mixed difference. Its slopes
   towards x are g - t m and g' - s m. As f >= (1 - s)(1 - t), it is safe to divide by it. */
#pragma once

#include "game.h"

/* Between x and b, x and b', b and b'; and the first two less the third. */
enum { TO_FIRST, TO_SECOND, BETWEEN, MIXED_DIFFERENCE };
typedef struct {
    strip fixed, mixed;
} pair_distances;

typedef struct {
    vec at_ends; /* f at s = t = 0, which is 1 except in cohort.h */
    vec g, other_g, m;
} pair_factor;

/* The factor's slopes and m, each over f, at BLOCK of the nodes. */
typedef struct {
    strip along_s, along_t, both;
} node_ratios;

typedef struct {
    pair_distances *distances; /* (players) */
    pair_factor *factors;      /* (players) */
    node_ratios *ratios;       /* (players) */
    vec *sums;                 /* (columns) */
} prior_scratch;

/* Once `least`, the least squared distance above 0, has vanished, all later terms are alike. */
INLINE term_range terms_for_pairs(const gp_game *game, vec least, vec most)
{
    if (game->n_rates == 1)
        return (term_range){0, 1};
    return terms_between(game, -largest(-least), -largest(-least), largest(most));
}

/* `others` are the lanes' baselines. Returns the mixture's terms that they need. */
static term_range set_pair_distances(const gp_game *game, const double *end, const double *start,
                                     const double *const *others, pair_distances *distances_out)
{
    vec least = splat(INFINITY), most = {0};
    for (int j = 0; j < game->n_players; j++) {
        pair_distances sums = {0};
        EACH_ENTRY(entry, game, j) {
            const intptr_t k = entry->input;
            vec other;
            EACH_OF(LANES) other[i] = others[i][k];
            strip gaps = {splat(start[k] - end[k]), other - end[k], start[k] - other}, sine, cosine;
            EACH sine[i] = gaps[i] *= entry->scale, cosine[i] = splat(1);
            if (entry->is_periodic)
                wide_sincos_block(gaps, sine, cosine);
            EACH {
                vec s = i == MIXED_DIFFERENCE
                            ? 2 * sine[TO_FIRST] * sine[TO_SECOND] * cosine[BETWEEN]
                            : sine[i] * sine[i];
                sums.fixed[i] += entry->rate * s;
                sums.mixed[i] += entry->mixed ? s : splat(0);
            }
        }
        distances_out[j] = sums;
        const vec *r2 = sums.mixed;
        most += vmax(r2[TO_FIRST], vmax(r2[TO_SECOND], r2[BETWEEN]));
        EACH_OF(3) least = choose((mask)(r2[i] > 0), vmin(least, r2[i]), least);
    }
    return terms_for_pairs(game, least, most);
}

/* Returns the largest sum of the factors' relative slopes. */
static double set_pair_factors(int n_players, const pair_distances *distances, double rate,
                               pair_factor *restrict factors_out)
{
    vec slope_sum = {0};
    for (int j = 0; j < n_players; j++) {
        strip s, exponent, k, change;
        EACH s[i] = distances[j].fixed[i] + rate * distances[j].mixed[i];
        EACH exponent[i] = -vabs(s[i]);
        exp_and_expm1_block(BLOCK, exponent, k, change);
        /* For γ > 0, k(x, b) k(x, b') expm1(γ) is -k(b, b') expm1(-γ), which cannot overflow. */
        vec size = choose((mask)(s[MIXED_DIFFERENCE] > 0), -k[BETWEEN], k[TO_FIRST] * k[TO_SECOND]);
        vec m = change[TO_FIRST] * change[TO_SECOND] + size * change[MIXED_DIFFERENCE];
        factors_out[j] = (pair_factor){splat(1), -change[TO_FIRST], -change[TO_SECOND], m};
        vec steepest = vmax(vmax(s[TO_FIRST], vabs(s[BETWEEN] - s[TO_FIRST])),
                            vmax(s[TO_SECOND], vabs(s[BETWEEN] - s[TO_SECOND])));
        slope_sum += vmin(splat(MAX_SLOPE), steepest);
    }
    return largest(slope_sum);
}

/* Adds a main effect's B. It is (1 - d/2ds)(1 - d/2dt) of the Shapley value's integrand. */
INLINE vec main_effect_prior(const strip T, const node_ratios *own, const node_ratios *all)
{
    vec sum = {0};
    EACH {
        vec U = all->along_s[i] - own->along_s[i], V = all->along_t[i] - own->along_t[i];
        vec curvature = all->both[i] - (own->both[i] - own->along_s[i] * own->along_t[i]);
        sum += T[i] * own->both[i] * (1 - (U + V) / 2 + (U * V + curvature) / 4);
    }
    return sum;
}

/* Adds BLOCK nodes (s, t), which have the weights T, to the sums or to the covariance. */
INLINE void add_prior_nodes(int with_slopes, const gp_game *game, const gp_batch *batch,
                            const double *s, const double *t, strip T, const prior_scratch *w,
                            double *spread_out)
{
    node_ratios *restrict ratios = w->ratios, all = {0};
    for (int j = 0; j < game->n_players; j++) {
        const pair_factor own = w->factors[j];
        strip f, inverse;
        EACH f[i] = (own.at_ends - s[i] * own.g) - t[i] * (own.other_g - s[i] * own.m);
        /* One division serves all four. */
        vec low = f[0] * f[1], high = f[2] * f[3], all_four = 1 / (low * high);
        EACH inverse[i] = all_four * (i < 2 ? high : low) * f[i ^ 1];
        EACH T[i] *= f[i], ratios[j].both[i] = own.m * inverse[i];
        if (with_slopes)
            EACH {
                vec U = (own.g - t[i] * own.m) * inverse[i];
                vec V = (own.other_g - s[i] * own.m) * inverse[i];
                all.along_s[i] += ratios[j].along_s[i] = U;
                all.along_t[i] += ratios[j].along_t[i] = V;
                all.both[i] += ratios[j].both[i] - U * V;
            }
    }
    for (int c = 0; c < game->n_columns; c++) {
        const gp_column column = game->columns[c];
        const node_ratios *own = ratios + column.first;
        vec sum = {0};
        if (!with_slopes || column.second < 0)
            EACH sum += T[i] * own->both[i];
        else if (column.second == column.first)
            sum = main_effect_prior(T, own, &all);
        else
            EACH sum += T[i] * own->both[i] * ratios[column.second].both[i] / 4;
        w->sums[c] += sum;
        /* Each pair of baselines comes once, so both of its orders are added here. */
        for (int other = 0; with_slopes && batch->task == GP_COVARIANCES && other < c; other++) {
            vec both_orders = {0};
            EACH both_orders += T[i] * (own->along_s[i] * ratios[other].along_t[i] +
                                        own->along_t[i] * ratios[other].along_s[i]);
            spread_out[column.place * batch->n_columns + game->columns[other].place] +=
                total(both_orders) / 2;
        }
    }
}

static void integrate_pair_factors(const gp_game *game, const gp_batch *batch, quadrature rule,
                                   vec weight, const prior_scratch *w, double *spread_out)
{
    for (int row = 0, column = 0; row < rule.count;) {
        double s[BLOCK] = {0}, t[BLOCK] = {0};
        strip T = {0};
        for (int i = 0; i < BLOCK && row < rule.count; i++) {
            s[i] = 0.5 + rule.nodes[row], t[i] = 0.5 + rule.nodes[column];
            T[i] = weight * (rule.weights[row] * rule.weights[column]);
            if (++column == rule.count)
                column = 0, row++;
        }
        if (has_values(game) && batch->task == GP_VARIANCES)
            add_prior_nodes(0, game, batch, s, t, T, w, spread_out);
        else
            add_prior_nodes(1, game, batch, s, t, T, w, spread_out);
    }
}

static void add_game_prior(const gp_game *game, const gp_model *model, const gp_batch *batch,
                           const double *starts, const double *end, const prior_scratch *w,
                           double *spread_out)
{
    const size_t M = batch->n_baselines, K = model->n_inputs;
    const double share = game->variance * batch->scale * batch->scale;
    memset(w->sums, 0, sizeof(vec) * game->n_columns);
    for (size_t m = 0; m < M && !gp_is_cancelled(batch); m++)
        for (size_t first = 0; first <= m; first += LANES) {
            const double *others[LANES];
            vec times;
            EACH_OF(LANES) {
                others[i] = starts + (first + i < m ? first + i : m) * K;
                times[i] = first + i < m ? 2 * batch->shares[first + i]
                                         : (first + i == m) * batch->shares[m];
            }
            const term_range range =
                set_pair_distances(game, end, starts + m * K, others, w->distances);
            for (int c = range.first; c < range.stop; c++) {
                double slope_sum =
                    set_pair_factors(game->n_players, w->distances, game->rates[c], w->factors);
                quadrature rule =
                    quadrature_for(&batch->quadratures, game->n_players, slope_sum, 0);
                vec weight = times * (share * batch->shares[m] * term_weight(game, range, c));
                integrate_pair_factors(game, batch, rule, weight, w, spread_out);
            }
        }
    const size_t diagonal = batch->task == GP_COVARIANCES ? batch->n_columns + 1 : 1;
    for (int c = 0; c < game->n_columns; c++)
        spread_out[game->columns[c].place * diagonal] += total(w->sums[c]);
}
