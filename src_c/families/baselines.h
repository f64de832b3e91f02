/* A family's view of the background: some baselines at a time, or pairs of them in the lanes. */
#pragma once

#include "../moments/one_column.h"

/* The baselines whose work on the training rows is kept while a tile's points pass. */
enum { KEPT_BASELINES = 16, BASELINE_VECTORS = KEPT_BASELINES / LANES };

/* The points of a tile. */
typedef struct {
    int count;
    const double *at; /* (count, n_inputs) */
    destinations out;
} point_tile;

typedef struct {
    int count;
    const double *at, *shares; /* (count, n_inputs), (count) */
} baseline_run;

INLINE baseline_run baselines_from(const gp_model *model, const gp_batch *batch, int first)
{
    const int left = batch->n_baselines - first;
    return (baseline_run){left < KEPT_BASELINES ? left : KEPT_BASELINES,
                          batch->starts + (size_t)first * model->n_inputs, batch->shares + first};
}

#define EACH_RUN_OF_BASELINES(run, model, batch)                     \
    for (baseline_run run = baselines_from(model, batch, 0);         \
         run.count > 0 && !gp_is_cancelled(batch);                   \
         run = baselines_from(model, batch, run.shares - batch->shares + run.count))

#define EACH_DIM_OF(k, family, player) \
    for (intptr_t k = (family)->first_dim[player]; k < (family)->first_dim[(player) + 1]; k++)

/* One input of two baselines in each lane. */
typedef struct {
    double own[LANES], other[LANES];
    vec between; /* own - other, in length scales */
} pair_inputs;

/* Puts pairs `first` and on in the lanes, and returns their weights. Pair i is baseline i mod M
   with the one i / M after it, so the first M (M + 1) / 2 have every pair in one order. */
static vec start_pairs(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                       size_t first, size_t n_pairs, pair_inputs *inputs_out)
{
    const size_t M = batch->n_baselines;
    vec weights = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        const size_t pair = first + lane < n_pairs ? first + lane : n_pairs - 1;
        const size_t own = pair % M, other = (own + pair / M) % M;
        const int orders = own != other && n_pairs < M * M ? 2 : 1;
        if (first + lane < n_pairs)
            weights[lane] = orders * batch->shares[own] * batch->shares[other];
        for (int k = 0; k < leaf->n_dims; k++) {
            inputs_out[k].own[lane] = batch->starts[own * model->n_inputs + leaf->dims[k]];
            inputs_out[k].other[lane] = batch->starts[other * model->n_inputs + leaf->dims[k]];
        }
    }
    for (int k = 0; k < leaf->n_dims; k++) {
        double between[LANES];
        for (int lane = 0; lane < LANES; lane++)
            between[lane] = inputs_out[k].own[lane] - inputs_out[k].other[lane];
        inputs_out[k].between = gaps(between, 0, leaf->scale[k]);
    }
    return weights;
}
