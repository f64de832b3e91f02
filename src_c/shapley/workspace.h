/* A thread's scratch memory for Shapley values. */
#pragma once

#include "../moments/one_column.h"
#include "../moments/tile.h"
#include "owen.h"
#include "prior.h"
#include "fourier.h"

/* The most points that share the work on a baseline, and the baselines whose factors stay in the
   first-level cache while those points pass. */
enum { GROUP_POINTS = 32, CACHED_BASELINES = 4 };

typedef struct {
    /* The space that one point or baseline has in each array. Players are rounded up to even. */
    size_t n_players, n_entries, n_columns;
    reference from;
    /* These three have the points, and then baselines. */
    step_terms *steps;
    factor *factors;
    strip *distances;
    term_range *ranges; /* (n_baselines, points) */
    const vec *weights; /* the strip's */
    strip *columns;     /* (points, n_columns): A for one strip */
    vec *means;         /* (points, n_columns) */
    strip *work;        /* slopes, the coalitions' worths, or all that Fourier features need */
    prior_scratch prior;
    moment_scratch moments;
    fall_scratch falls;
} game_workspace;

INLINE size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static game_workspace reserve_games(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    game_workspace w = {0};
    size_t n_work = 0, n_points = tile_size(batch, 0), n_ranges = 0;
    n_points = n_points < GROUP_POINTS ? n_points : GROUP_POINTS;
    for (const gp_game *game = batch->games; game < batch->games + batch->n_games; game++) {
        size_t n = game->n_players;
        w.n_players = larger(w.n_players, round_up(n, 2));
        w.n_entries = larger(w.n_entries, game->first_entry[n]);
        w.n_columns = larger(w.n_columns, round_up(game->n_columns << game->is_fourier, 2));
        n_work = larger(n_work, game->is_fourier ? 4 * n + 2 * game->n_columns : 2 * n + 2);
        n_work = larger(n_work, game->enumerated_kind < 0 ? 0 : 1 << n);
        n_ranges = game->n_rates > 1 ? n_points * batch->n_baselines : n_ranges;
    }
    w.from.offsets = reserve(arena, w.n_entries, sizeof(offset));
    w.from.factors = reserve(arena, w.n_players, sizeof(factor));
    w.from.is_far = reserve(arena, w.n_players, 1);
    w.steps = reserve(arena, (n_points + 1) * w.n_entries, sizeof(step_terms));
    w.factors = reserve(arena, (n_points + CACHED_BASELINES) * w.n_players, sizeof(factor));
    w.distances = reserve(arena, n_ranges ? (n_points + 1) * w.n_players : 0, sizeof(strip));
    w.ranges = reserve(arena, n_ranges, sizeof(term_range));
    w.columns = reserve(arena, n_points * w.n_columns, sizeof(strip));
    w.means = reserve(arena, n_points * w.n_columns, sizeof(vec));
    w.work = reserve(arena, n_work, sizeof(strip));
    w.prior.distances = reserve(arena, w.n_players, sizeof(pair_distances));
    w.prior.factors = reserve(arena, w.n_players, sizeof(pair_factor));
    w.prior.ratios = reserve(arena, w.n_players, sizeof(node_ratios));
    w.prior.sums = reserve(arena, w.n_columns, sizeof(vec));
    w.moments = reserve_moments(model, batch, arena);
    w.falls = reserve_falls(model, arena);
    return w;
}
