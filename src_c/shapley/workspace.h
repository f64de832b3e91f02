/* A thread's scratch memory for Shapley values. */
#pragma once

#include "../moments/tile.h"
#include "owen.h"
#include "prior.h"
#include "fourier.h"

/* The most points that share the work on a baseline, and the baselines whose factors stay in the
   first-level cache while those points pass. */
enum { SHARING_POINTS = 32, HELD_BASELINES = 4 };

typedef struct {
    /* The room that one point or baseline has in each array. Players are rounded up to a couple. */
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
    strip *spare; /* slopes, corners, or all that waves need */
    prior_scratch prior;
    products products;
} game_workspace;

INLINE size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static game_workspace reserve_games(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    game_workspace w = {0};
    size_t n_spare = 0, n_points = tile_size(batch, 0), n_ranges = 0;
    n_points = n_points < SHARING_POINTS ? n_points : SHARING_POINTS;
    for (const gp_game *game = batch->games; game < batch->games + batch->n_games; game++) {
        size_t n = game->n_players;
        w.n_players = larger(w.n_players, round_up(n, 2));
        w.n_entries = larger(w.n_entries, game->first_entry[n]);
        w.n_columns = larger(w.n_columns, round_up(game->n_columns << game->is_fourier, 2));
        n_spare = larger(n_spare, game->is_fourier ? 4 * n + 2 * game->n_columns : 2 * n + 2);
        n_spare = larger(n_spare, game->enumerated_kind < 0 ? 0 : 1 << n);
        n_ranges = game->n_rates > 1 ? n_points * batch->n_baselines : n_ranges;
    }
    w.from.offsets = reserve(arena, w.n_entries, sizeof(offset));
    w.from.factors = reserve(arena, w.n_players, sizeof(factor));
    w.from.is_far = reserve(arena, w.n_players, 1);
    w.steps = reserve(arena, (n_points + 1) * w.n_entries, sizeof(step_terms));
    w.factors = reserve(arena, (n_points + HELD_BASELINES) * w.n_players, sizeof(factor));
    w.distances = reserve(arena, (n_ranges > 0) * (n_points + 1) * w.n_players, sizeof(strip));
    w.ranges = reserve(arena, n_ranges, sizeof(term_range));
    w.columns = reserve(arena, n_points * w.n_columns, sizeof(strip));
    w.means = reserve(arena, n_points * w.n_columns, sizeof(vec));
    w.spare = reserve(arena, n_spare, sizeof(strip));
    w.prior.distances = reserve(arena, w.n_players, sizeof(pair_distances));
    w.prior.factors = reserve(arena, w.n_players, sizeof(pair_factor));
    w.prior.ratios = reserve(arena, w.n_players, sizeof(node_ratios));
    w.prior.sums = reserve(arena, w.n_columns, sizeof(vec));
    w.products = reserve_products(model, batch, arena);
    return w;
}
