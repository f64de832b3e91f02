/* A and B's diagonal for the Shapley values of a family of squared exponentials.

   The integrals are those of shapley/owen.h and shapley/prior.h. With few players, each count has
   its own code, whose products stay in the registers and need no division. A factor is held as
   its change from 1, which keeps its digits where a length scale is long. */
#pragma once

#include "baselines.h"

/* A value for each term and player, with room for whole blocks. */
typedef vec by_factor[GP_MAX_SCALES * GP_MAX_PLAYERS];

typedef struct {
    by_factor changes, factors;
} baseline_factors;

typedef struct {
    real nodes[GP_MAX_PLAYERS / 2], weights[GP_MAX_PLAYERS / 2];
} owen_rule;

#define EACH_PLAYER(j, n) _Pragma("GCC unroll 16") for (int j = 0; j < (n); j++)

#define FOR_PLAYER_COUNT(n, f, ...)                                                               \
    switch (n) {                                                                                  \
        FOUR_COUNTS(1, f, __VA_ARGS__) FOUR_COUNTS(5, f, __VA_ARGS__)                             \
        FOUR_COUNTS(9, f, __VA_ARGS__) FOUR_COUNTS(13, f, __VA_ARGS__)                            \
    }
#define FOUR_COUNTS(n, ...) \
    ONE_COUNT(n, __VA_ARGS__) ONE_COUNT(n + 1, __VA_ARGS__) ONE_COUNT(n + 2, __VA_ARGS__) \
    ONE_COUNT(n + 3, __VA_ARGS__)
#define ONE_COUNT(n, f, ...) case n: f(n, __VA_ARGS__); break;

static owen_rule owen_rule_of(const gp_family *family)
{
    owen_rule rule = {0};
    for (int node = 0; 2 * node < family->n_players; node++)
        rule.nodes[node] = family->nodes[node], rule.weights[node] = family->weights[node];
    return rule;
}

/* Adds to each player's sum `weight` times the integral of all the others' starts + t slopes. */
INLINE void add_products_of_others(int n, const owen_rule *rule, real weight, const vec *starts,
                                   const vec *slopes, vec *sums)
{
    _Pragma("GCC unroll 1") for (int node = 0; 2 * node < n; node++) {
        vec factors[GP_MAX_PLAYERS], before[GP_MAX_PLAYERS], after = splat(1);
        EACH_PLAYER(j, n) {
            factors[j] = starts[j] + rule->nodes[node] * slopes[j];
            before[j] = j ? before[j - 1] * factors[j - 1] : splat(weight * rule->weights[node]);
        }
        EACH_PLAYER(j, n) {
            sums[n - 1 - j] += before[n - 1 - j] * after;
            after *= factors[n - 1 - j];
        }
    }
}

/* Turns the players' squared distances, which `changes` starts with, into each term's k - 1.
   Equal distances give equal bits, so a player that does not move gets exactly 0. */
NOINLINE void set_changes(const gp_family *family, vec *changes)
{
    const int n = family->n_players, count = family->n_scales * n;
    for (int s = family->n_scales - 1; s >= 0; s--)
        for (int j = 0; j < n; j++)
            changes[s * n + j] = changes[j] * (real)(family->rates[s] / -2);
    for (int j = count; j % BLOCK; j++)
        changes[j] = splat(0);
    for (int j = 0; j < count; j += BLOCK) {
        strip unused;
        exp_and_expm1_block(BLOCK, changes + j, unused, changes + j);
    }
}

/* Between x and a vector of centres. */
NOINLINE void set_changes_at(const gp_model *model, const gp_family *family, const double *x,
                             int row, vec *changes_out)
{
    const gp_leaf *leaf = &family->leaf;
    for (int j = 0; j < family->n_players; j++) {
        vec r2 = {0};
        EACH_DIM_OF(k, family, j) {
            const intptr_t input = leaf->dims[k];
            const vec gap = gaps(centre_at(model, row, input), x[input], leaf->scale[k]);
            r2 += gap * gap;
        }
        changes_out[j] = r2;
    }
    set_changes(family, changes_out);
}

/* `weights` has one for each baseline and term. `A_out` is at the point's first column. */
INLINE void add_values_of(int n, const gp_family *family, const owen_rule *rule, int n_baselines,
                          const real *weights, const vec *point, const baseline_factors *baselines,
                          real *A_out, size_t stride)
{
    vec values[GP_MAX_PLAYERS];
    EACH_PLAYER(j, n) values[j] = splat(0);
    for (int s = 0; s < family->n_scales; s++)
        for (int m = 0; m < n_baselines; m++) {
            vec slopes[GP_MAX_PLAYERS], sums[GP_MAX_PLAYERS];
            EACH_PLAYER(j, n) {
                slopes[j] = point[s * n + j] - baselines[m].changes[s * n + j];
                sums[j] = splat(0);
            }
            add_products_of_others(n, rule, *weights++, baselines[m].factors + s * n, slopes, sums);
            EACH_PLAYER(j, n) values[j] += slopes[j] * sums[j];
        }
    EACH_PLAYER(j, n) *(vec *)(A_out + family->columns[j] * stride) += values[j];
}

/* `baselines` has room for those that are kept. */
static void add_family_games(const gp_model *model, const gp_batch *batch, const gp_family *family,
                             const point_tile *points, baseline_factors *baselines)
{
    const size_t K = model->n_inputs, stride = points->out.stride;
    const double in_units = family->leaf.variance * batch->scale / points->out.unit;
    const owen_rule rule = owen_rule_of(family);
    EACH_RUN_OF_BASELINES(run, model, batch) {
        real weights[GP_MAX_SCALES * KEPT_BASELINES];
        for (int s = 0; s < family->n_scales; s++)
            for (int m = 0; m < run.count; m++)
                weights[s * run.count + m] = in_units * family->shares[s] * run.shares[m];
        for (int row = 0; row < model->n_rows; row += LANES) {
            for (int m = 0; m < run.count; m++) {
                set_changes_at(model, family, run.at + m * K, row, baselines[m].changes);
                for (int j = 0; j < family->n_scales * family->n_players; j++)
                    baselines[m].factors[j] = 1 + baselines[m].changes[j];
            }
            for (size_t p = 0; p < (size_t)points->count; p++) {
                by_factor point;
                set_changes_at(model, family, points->at + p * K, row, point);
                FOR_PLAYER_COUNT(family->n_players, add_values_of, family, &rule, run.count,
                                 weights, point, baselines,
                                 points->out.A + p * batch->n_columns * stride + row, stride)
            }
        }
    }
}

/* Between a point and each lane's two baselines, and between those. */
typedef struct {
    by_factor own, other, between;
} pair_changes;

/* A player's factor is 1 + s own + t other + s t mixed, which for each s is a line in t. */
INLINE void add_pair_values_of(int n, const gp_family *family, const owen_rule *rule,
                               const pair_changes *changes, vec *values)
{
    for (int term = 0; term < family->n_scales; term++) {
        const vec *own = changes->own + term * n, *other = changes->other + term * n;
        vec mixed[GP_MAX_PLAYERS], sums[GP_MAX_PLAYERS];
        EACH_PLAYER(j, n) {
            mixed[j] = changes->between[term * n + j] - own[j] - other[j];
            sums[j] = splat(0);
        }
        _Pragma("GCC unroll 1") for (int node = 0; 2 * node < n; node++) {
            const real s = rule->nodes[node], weight = family->shares[term] * rule->weights[node];
            vec starts[GP_MAX_PLAYERS], slopes[GP_MAX_PLAYERS];
            EACH_PLAYER(j, n) starts[j] = 1 + s * own[j], slopes[j] = other[j] + s * mixed[j];
            add_products_of_others(n, rule, weight, starts, slopes, sums);
        }
        EACH_PLAYER(j, n) values[j] += mixed[j] * sums[j];
    }
}

static void add_family_game_prior(const gp_model *model, const gp_batch *batch,
                                  const gp_family *family, const point_tile *points,
                                  pair_inputs *inputs)
{
    const gp_leaf *leaf = &family->leaf;
    const size_t M = batch->n_baselines, n_pairs = M * (M + 1) / 2;
    const double factor = leaf->variance * batch->scale * batch->scale;
    const owen_rule rule = owen_rule_of(family);
    pair_changes changes;
    for (size_t first = 0; first < n_pairs && !gp_is_cancelled(batch); first += LANES) {
        const vec weights = start_pairs(model, batch, leaf, first, n_pairs, inputs);
        for (int j = 0; j < family->n_players; j++) {
            changes.between[j] = splat(0);
            EACH_DIM_OF(k, family, j)
                changes.between[j] += inputs[k].between * inputs[k].between;
        }
        set_changes(family, changes.between);
        for (size_t p = 0; p < (size_t)points->count; p++) {
            const double *x = points->at + p * model->n_inputs;
            vec values[GP_MAX_PLAYERS];
            for (int j = 0; j < family->n_players; j++) {
                changes.own[j] = changes.other[j] = values[j] = splat(0);
                EACH_DIM_OF(k, family, j) {
                    const vec own = gaps(inputs[k].own, x[leaf->dims[k]], leaf->scale[k]);
                    const vec other = gaps(inputs[k].other, x[leaf->dims[k]], leaf->scale[k]);
                    changes.own[j] += own * own, changes.other[j] += other * other;
                }
            }
            set_changes(family, changes.own);
            set_changes(family, changes.other);
            FOR_PLAYER_COUNT(family->n_players, add_pair_values_of, family, &rule, &changes, values)
            for (int j = 0; j < family->n_players; j++)
                points->out.spreads[p][family->columns[j]] += factor * total(weights * values[j]);
        }
    }
}
