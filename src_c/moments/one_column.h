/* A Matern leaf whose inputs only one column reads, such as a feature's own term in a sum.

   By Integrated Gradients and by Shapley values alike, that column gets all of f(x) - f(b). So no
   path or coalition is needed, and a whole background is one average. It works with the fall
   1 - k, which keeps its digits where a length scale is long. */
#pragma once

#include "../simd/arena.h"
#include "../simd/real.h"

/* A point whose falls differ from the baselines' by less than this share would lose over four
   digits, and is left to the rule's general method. */
static const double MIN_CHANGE_OF_FALL = 1e-4;

/* For the falls of the baselines, and for those of one point: a value for each centre. */
typedef struct {
    vec *of_baselines, *of_point;
} fall_scratch;

/* Where the answers for some points go. Each array starts at the first of them, and may be NULL. */
typedef struct {
    double *means;
    real *A;
    size_t stride;
    double unit; /* of A */
    double **spreads;
} destinations;

static fall_scratch reserve_falls(const gp_model *model, gp_arena *arena)
{
    const size_t count = round_up(model->n_rows, GP_CHUNK) / LANES;
    vec *both = reserve(arena, 2 * count, sizeof(vec));
    return (fall_scratch){both, both ? both + count : NULL};
}

INLINE int suits_differences(int kind) { return kind == GP_MATERN32 || kind == GP_MATERN52; }

/* At distances r in length scales. */
INLINE void falls_at(int kind, const vec *r, vec *falls_out)
{
    const real rate = kind == GP_MATERN32 ? sqrt(3) : sqrt(5);
    const real curvature = kind == GP_MATERN32 ? 0 : 1. / 3;
    strip x, minus_x, decay, change, tail;
    EACH x[i] = vmin(splat(1000), r[i] * rate), minus_x[i] = -x[i];
    exp_and_expm1_block(BLOCK, minus_x, decay, change);
    /* Near the peak the difference would cancel, so (exp(x) - 1 - x) / x^2 is used. */
    polynomial_block(BLOCK, REAL_EXP_POLYNOMIAL, COUNT(REAL_EXP_POLYNOMIAL), x, tail);
    EACH {
        const vec common = x[i] * decay[i];
        falls_out[i] = choose((mask)(x[i] < (real)(M_LN2 / 2)),
                              common * x[i] * (tail[i] - curvature),
                              -change[i] - common * (1 + curvature * x[i]));
    }
}

/* Adds `share` times the fall from x to each centre. */
NOINLINE void add_falls(const gp_model *model, const gp_leaf *leaf, const double *x, real share,
                        vec *falls_out)
{
    for (int row = 0; row < model->n_rows; row += STRIP_ROWS, falls_out += BLOCK) {
        vec r[BLOCK] = {0}, falls[BLOCK];
        for (int j = 0; j < leaf->n_dims; j++) {
            const double *centres = centre_at(model, row, leaf->dims[j]);
            EACH {
                const vec gap = gaps(centres + i * LANES, x[leaf->dims[j]], leaf->scale[j]);
                r[i] = leaf->n_dims == 1 ? vabs(gap) : r[i] + gap * gap;
            }
        }
        if (leaf->n_dims > 1)
            EACH r[i] = vsqrt(r[i]);
        falls_at(leaf->kind, r, falls);
        EACH falls_out[i] += share * falls[i];
    }
}

static const double NO_FALL = -1;

/* The average fall from x to the baselines, or NO_FALL if they all have x's inputs. */
NOINLINE double mean_fall(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                          const double *starts, const double *x)
{
    vec sum = {0};
    int differs = 0;
    for (int first = 0; first < batch->n_baselines; first += STRIP_ROWS) {
        vec r[BLOCK] = {0}, shares[BLOCK] = {0}, falls[BLOCK];
        for (int m = 0; m < STRIP_ROWS && first + m < batch->n_baselines; m++) {
            const double *start = starts + (size_t)(first + m) * model->n_inputs;
            double r2 = 0;
            for (int j = 0; j < leaf->n_dims; j++) {
                const double gap = start[leaf->dims[j]] - x[leaf->dims[j]];
                r2 += (gap * leaf->scale[j]) * (gap * leaf->scale[j]);
                differs |= gap != 0;
            }
            r[m / LANES][m % LANES] = sqrt(r2);
            shares[m / LANES][m % LANES] = batch->shares[first + m];
        }
        falls_at(leaf->kind, r, falls);
        EACH sum += shares[i] * falls[i];
    }
    return differs ? total(sum) : NO_FALL;
}

/* For up to 32 points from `first` on. Returns a bit for each point that it has left alone. */
static uint32_t add_one_column(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                               size_t column, intptr_t first, int n_points,
                               const fall_scratch *w, destinations out)
{
    const size_t K = model->n_inputs, G = batch->n_columns, M = batch->n_baselines;
    const int n_vectors = round_up(model->n_rows, STRIP_ROWS) / LANES;
    const double factor = leaf->variance * batch->scale;
    const real in_units = factor / out.unit;
    double between_baselines = 0;
    uint32_t left = 0;
    for (int p = 0; p < n_points; p++) {
        const double *starts = batch->starts + (batch->own_starts ? first + p : 0) * M * K;
        const double *x = batch->ends + (first + p) * K;
        if (p == 0 || batch->own_starts) {
            memset(w->of_baselines, 0, sizeof(vec) * n_vectors);
            between_baselines = 0;
            for (size_t m = 0; m < M && !gp_is_cancelled(batch); m++) {
                const double share = batch->shares[m], *start = starts + m * K;
                add_falls(model, leaf, start, share, w->of_baselines);
                const double fall = out.spreads ? mean_fall(model, batch, leaf, starts, start) : 0;
                between_baselines += fall == NO_FALL ? 0 : share * fall;
            }
        }
        const double to_baselines = mean_fall(model, batch, leaf, starts, x);
        if (to_baselines == NO_FALL)
            continue;
        memset(w->of_point, 0, sizeof(vec) * n_vectors);
        add_falls(model, leaf, x, 1, w->of_point);
        vec most_fall = {0}, most_change = {0};
        for (int v = 0; v < n_vectors; v++) {
            most_fall = vmax(most_fall, w->of_point[v]);
            w->of_point[v] = w->of_baselines[v] - w->of_point[v];
            most_change = vmax(most_change, vabs(w->of_point[v]));
        }
        if (!(largest(most_change) > MIN_CHANGE_OF_FALL * largest(most_fall))) {
            left |= 1u << p;
            continue;
        }
        if (out.means)
            out.means[p * G + column] += factor * weighted_total(model, (real *)w->of_point);
        real *A = out.A ? out.A + (p * G + column) * out.stride : NULL;
        for (int v = 0; A && v < n_vectors; v++)
            ((unaligned_vec *)A)[v] += in_units * w->of_point[v];
        if (out.spreads)
            out.spreads[p][batch->task == GP_VARIANCES ? column : column * (G + 1)] +=
                factor * batch->scale * (2 * to_baselines - between_baselines);
    }
    return left;
}
