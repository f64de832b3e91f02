/* A radial leaf whose inputs only one column reads, such as a feature's own term in a sum.

   By Integrated Gradients and by Shapley values alike, that column gets all of f(x) - f(b). So no
   path or coalition is needed, and a whole background is one average. It works with the fall
   1 - k, which keeps its digits where a length scale is long. */
#pragma once

#include "../integrated_gradients/geometry.h"
#include "tile.h"

/* A point whose falls differ from the baselines' by less than this share would lose over four
   digits, and is left to the rule's general method. */
static const double MIN_CHANGE_OF_FALL = 1e-4;

/* For the falls of the baselines, and for those of one point: a value for each centre. */
typedef struct {
    vec *of_baselines, *of_point;
} fall_scratch;

static fall_scratch reserve_falls(const gp_model *model, gp_arena *arena)
{
    const size_t count = round_up(model->n_rows, GP_CHUNK) / LANES;
    vec *both = reserve(arena, 2 * count, sizeof(vec));
    return (fall_scratch){both, both ? both + count : NULL};
}

INLINE int suits_differences(int kind) { return kind == GP_MATERN32 || kind == GP_MATERN52; }

INLINE void falls_at(int kind, vec *r2, vec *falls_out)
{
    const drop_origin peak = {splat(0), splat(0), splat(1), splat(kind == GP_MATERN32 ? 3 : 5. / 3)};
    drops found;
    /* The floor avoids 0 / 0, and beyond the ceiling the fall is 1. */
    EACH r2[i] = vmax(splat(1e-300), vmin(splat(1e6), r2[i]));
    if (kind == GP_MATERN32)
        matern_drops(GP_MATERN32, 0, &peak, r2, &found);
    else
        matern_drops(GP_MATERN52, 0, &peak, r2, &found);
    EACH falls_out[i] = found.k_drop[i];
}

/* Adds `share` times the fall from x to each centre. */
NOINLINE void add_falls(const gp_model *model, const gp_leaf *leaf, const double *x, double share,
                        vec *falls_out)
{
    for (int v = 0; v * LANES < model->n_rows; v += BLOCK) {
        const row_values *centres = chunk_of_centres(model, v / CHUNK_VECTORS * GP_CHUNK);
        vec r2[BLOCK] = {0}, falls[BLOCK];
        for (int j = 0; j < leaf->n_dims; j++)
            EACH {
                const vec gap = centres[leaf->dims[j]][v % CHUNK_VECTORS + i] - x[leaf->dims[j]];
                r2[i] += (gap * leaf->scale[j]) * (gap * leaf->scale[j]);
            }
        falls_at(leaf->kind, r2, falls);
        EACH falls_out[v + i] += share * falls[i];
    }
}

/* The average fall from x to the baselines. It is exactly 0 if they all have x's inputs. */
NOINLINE double mean_fall(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                          const double *starts, const double *x)
{
    vec sum = {0};
    for (int first = 0; first < batch->n_baselines; first += BLOCK * LANES) {
        vec r2[BLOCK] = {0}, shares[BLOCK] = {0}, falls[BLOCK];
        for (int m = 0; m < BLOCK * LANES && first + m < batch->n_baselines; m++)
            for (int j = 0; j < leaf->n_dims; j++) {
                const double *start = starts + (size_t)(first + m) * model->n_inputs;
                const double gap = start[leaf->dims[j]] - x[leaf->dims[j]];
                r2[m / LANES][m % LANES] += (gap * leaf->scale[j]) * (gap * leaf->scale[j]);
                if (gap != 0)
                    shares[m / LANES][m % LANES] = batch->shares[first + m];
            }
        falls_at(leaf->kind, r2, falls);
        EACH sum += shares[i] * falls[i];
    }
    return total(sum);
}

/* For up to 32 points from `first` on. `A` and `spreads` start at the first of them, and may be
   NULL. Returns a bit for each point that it has left alone. */
static uint32_t add_one_column(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                               size_t column, intptr_t first, int n_points,
                               const fall_scratch *w, double *A, size_t stride, double **spreads)
{
    const size_t K = model->n_inputs, G = batch->n_columns, M = batch->n_baselines;
    const int n_vectors = round_up(model->n_rows, LANES) / LANES;
    const size_t bytes = sizeof(vec) * round_up(n_vectors, BLOCK);
    const double factor = leaf->variance * batch->scale;
    const vec *weights = (const vec *)model->weights;
    double between_baselines = 0;
    uint32_t left = 0;
    for (int p = 0; p < n_points; p++) {
        const double *starts = batch->starts + (batch->own_starts ? first + p : 0) * M * K;
        const double *x = batch->ends + (first + p) * K;
        if (p == 0 || batch->own_starts) {
            memset(w->of_baselines, 0, bytes);
            between_baselines = 0;
            for (size_t m = 0; m < M && !gp_is_cancelled(batch); m++) {
                const double share = batch->shares[m], *start = starts + m * K;
                add_falls(model, leaf, start, share, w->of_baselines);
                between_baselines += spreads ? share * mean_fall(model, batch, leaf, starts, start) : 0;
            }
        }
        const double to_baselines = mean_fall(model, batch, leaf, starts, x);
        if (to_baselines == 0)
            continue;
        memset(w->of_point, 0, bytes);
        add_falls(model, leaf, x, 1, w->of_point);
        vec most_fall = {0}, most_change = {0}, mean = {0};
        for (int v = 0; v < n_vectors; v++) {
            most_fall = vmax(most_fall, w->of_point[v]);
            w->of_point[v] = w->of_baselines[v] - w->of_point[v];
            most_change = vmax(most_change, vabs(w->of_point[v]));
            mean += weights[v] * w->of_point[v];
        }
        if (!(largest(most_change) > MIN_CHANGE_OF_FALL * largest(most_fall))) {
            left |= 1u << p;
            continue;
        }
        batch->mean_out[(first + p) * G + column] += factor * total(mean);
        for (int v = 0; A && v < n_vectors; v++)
            ((unaligned_vec *)(A + (p * G + column) * stride))[v] += factor * w->of_point[v];
        if (spreads)
            spreads[p][batch->task == GP_VARIANCES ? column : column * (G + 1)] +=
                factor * batch->scale * (2 * to_baselines - between_baselines);
    }
    return left;
}
