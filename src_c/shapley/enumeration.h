/* A radial kernel of few players, evaluated at every coalition. */
#pragma once

#include "../kernels/radial.h"
#include "game.h"

/* Differences of the kernel's values lose digits over a short step, but not over a step of 0. */
static int suits_enumeration(const gp_game *game, const gp_model *model, const gp_batch *batch,
                             const double *starts, const double *end)
{
    for (int j = 0; game->enumerated_kind >= 0 && j < game->n_players; j++) {
        double longest = 0;
        for (size_t m = 0; m < (size_t)batch->n_baselines && longest < game->min_step; m++)
            longest = fmax(longest, mixed_step(game, j, starts + m * model->n_inputs, end));
        if (longest > 0 && longest < game->min_step)
            return 0;
    }
    return game->enumerated_kind >= 0;
}

/* `point` and `baseline` are each player's squared distances. `worth` has room for 2^players. */
static void add_by_enumeration(const gp_game *game, const strip *point, const strip *baseline,
                               double weight, strip *restrict worth, strip *restrict values_out)
{
    const int n = game->n_players;
    EACH worth[0][i] = splat(0);
    for (int j = 0; j < n; j++)
        for (int S = 0; S < 1 << j; S++)
            EACH {
                worth[S | 1 << j][i] = worth[S][i] + point[j][i];
                worth[S][i] += baseline[j][i];
            }
    for (int S = 0; S < 1 << n; S++) {
        strip k, unused;
        radial_values(game->enumerated_kind, game->shape, worth[S], k, unused);
        EACH worth[S][i] = k[i];
    }
    /* Joining a coalition of s has the weight s! (n - 1 - s)! / n!. */
    double shares[16] = {weight / n};
    for (int s = 1; s < n; s++)
        shares[s] = shares[s - 1] * s / (n - s);
    for (int j = 0; j < n; j++) {
        strip sum = {0};
        for (int others = 0; others < 1 << (n - 1); others++) {
            int S = others + (others >> j << j);
            double share = shares[__builtin_popcount(others)];
            EACH sum[i] += share * (worth[S | 1 << j][i] - worth[S][i]);
        }
        EACH values_out[j][i] += sum[i];
    }
}
