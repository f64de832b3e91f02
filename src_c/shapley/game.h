/* What every part of a game shares: its rows, its quadrature and the range of its mixture. */
#pragma once

#include "../simd/elementary.h"

/* Input k of the strip's rows. `rows` points to input 0, in the model's centres. */
INLINE const vec *input_of(const double *rows, intptr_t k)
{
    return (const vec *)(rows + k * GP_CHUNK);
}

#define EACH_ENTRY(entry, game, player)                                   \
    for (const gp_entry *entry = (game)->entries + (game)->first_entry[player], \
                        *stop_ = (game)->entries + (game)->first_entry[(player) + 1]; \
         entry < stop_; entry++)

INLINE int has_values(const gp_game *game) { return game->columns->second < 0; }

/* Nodes are t - 1/2, ascending and symmetric. */
typedef struct {
    int count;
    const double *nodes, *weights;
} quadrature;

/* A factor's relative slope, (p - q) over their mean, is at most this, and at most log(p / q). */
static const double MAX_SLOPE = 2;

/* The first rule that is exact, or that serves this sum of the factors' relative slopes. If `even`,
   its count must be even. */
INLINE quadrature quadrature_for(const gp_quadratures *all, int n_players, double slope_sum,
                                 int even)
{
    for (int r = 0;; r++) {
        int first = all->first_node[r], count = all->first_node[r + 1] - first;
        if (!(even & count) && (2 * count >= n_players || all->max_slope_sums[r] >= slope_sum))
            return (quadrature){count, all->nodes + first, all->weights + first};
    }
}

INLINE double largest_of(const strip x)
{
    return largest(vmax(vmax(x[0], x[1]), vmax(x[2], x[3])));
}

/* The mixture's terms from `first` to before `stop`. */
typedef struct {
    int first, stop;
} term_range;

INLINE int has_term(term_range range, int c) { return range.first <= c && c < range.stop; }

INLINE void widen(term_range *range, term_range other)
{
    range->first = other.first < range->first ? other.first : range->first;
    range->stop = other.stop > range->stop ? other.stop : range->stop;
}

/* The terms that matter where squared distances in the mixed leaf lie from `nearest` to `most`.
   Earlier terms are constant there. Later ones have vanished, or are negligible beside the
   kernel's drop over `least_step`, the shortest squared step of any player. */
static term_range terms_between(const gp_game *game, double least_step, double nearest, double most)
{
    /* An interaction of two short steps is of the second order in that. */
    const double vanished = 33, order = least_step < 1 ? least_step : 1;
    const double floor = game->negligible * order * (has_values(game) ? 1 : order);
    int first = 0, last = game->n_rates - 1;
    for (most = most > 1 ? most : 1; first < last; first++) {
        double drop = game->rates[first] * most;
        if ((game->heads[first] + game->weights[first]) * (drop < 1 ? drop : 1) > game->negligible)
            break;
    }
    int c = first;
    while (c < last && !(game->rates[c] * nearest > vanished) && game->tails[c] > floor)
        c++;
    return (term_range){first, c + 1};
}

/* The first and last terms also carry the weight of those that were left out. */
INLINE double term_weight(const gp_game *game, term_range range, int c)
{
    return game->weights[c] + (c == range.first ? game->heads[c] : 0) +
           (c == range.stop - 1 ? game->tails[c] : 0);
}

/* A player's squared step in the mixed leaf. */
INLINE double mixed_step(const gp_game *game, int player, const double *start, const double *end)
{
    double sum = 0;
    EACH_ENTRY(entry, game, player) {
        double step = (end[entry->input] - start[entry->input]) * entry->scale;
        sum += entry->mixed ? step * step : 0;
    }
    return sum;
}

/* Each player's squared distances from `at` to the strip's rows, in the mixed leaf. */
static void set_mixed_distances(const gp_game *game, const double *rows, const double *at,
                                strip *r2_out)
{
    for (int j = 0; j < game->n_players; j++) {
        strip sum = {0};
        EACH_ENTRY(entry, game, j)
            if (entry->mixed)
                EACH {
                    vec gap = (at[entry->input] - input_of(rows, entry->input)[i]) * entry->scale;
                    sum[i] += gap * gap;
                }
        EACH r2_out[j][i] = sum[i];
    }
}
