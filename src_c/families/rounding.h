/* How far rounding may have moved a column of A. docs/maths.md explains the estimate. */
#pragma once

#include "baselines.h"

static const double ULP = BY_PRECISION(0x1p-24, 0x1p-53);
/* Values below this may have underflowed. */
static const double LEAST_VALUE = BY_PRECISION(1e-12, 1e-80);

/* A point's distances in one input, in the leaf's length scales. */
typedef struct {
    double step, cubed_step; /* averaged over the baselines */
    double reach;            /* the step, plus the typical gap to a centre */
} spans;

/* The most that the family's values along the way amount to, as a share of its variance. A fall
   and a long path count three times, since their errors were measured to be that large. */
INLINE double size_of_values(const gp_batch *batch, const gp_family *family, spans of)
{
    if (family->leaf.kind != GP_SQUARED_EXPONENTIAL)
        return 3 * (2 * of.reach < 1 ? 4 * of.reach * of.reach : 1);
    double size = batch->least_size;
    for (int s = 0; s < family->n_scales; s++) {
        const double rate = family->rates[s], near = rate * of.reach * of.reach;
        const double bounded = near < 1 ? near : 1, length = of.step * sqrt(rate);
        /* On a very long path, rounding also opens a gap between a centre and the path. */
        const double of_path = (length < 2 ? 1 + length : 3) * length * sqrt(bounded) +
                               3 * ULP * of.cubed_step * rate * sqrt(rate);
        size += family->shares[s] * (batch->follows_paths ? of_path : bounded);
    }
    return size;
}

INLINE spans spans_at(const gp_model *model, const gp_batch *batch, const gp_family *family,
                      const double *x, int k)
{
    const intptr_t input = family->leaf.dims[k];
    const double scale = family->leaf.scale[k], gap = x[input] - family->middle[k];
    spans found = {0};
    for (size_t m = 0; m < (size_t)batch->n_baselines; m++) {
        const double step = fabs(batch->starts[m * model->n_inputs + input] - x[input]) * scale;
        found.step += batch->shares[m] * step;
        found.cubed_step += batch->shares[m] * step * step * step;
    }
    found.reach = found.step + sqrt(gap * gap + family->spread[k] * family->spread[k]) * scale;
    return found;
}

/* Adds to each column's size. An ULP of that is the error in the column's entries. */
static void add_sizes(const gp_model *model, const gp_batch *batch, const gp_family *family,
                      const point_tile *points, double *sizes_out)
{
    const double factor = fabs(family->leaf.variance * batch->scale);
    for (size_t p = 0; p < (size_t)points->count; p++)
        for (int j = 0; j < family->n_players; j++)
            EACH_DIM_OF(k, family, j) {
                const double *x = points->at + p * model->n_inputs;
                const spans own = spans_at(model, batch, family, x, k);
                if (own.step != 0)
                    sizes_out[p * batch->n_columns + family->columns[j]] +=
                        factor * (size_of_values(batch, family, own) + LEAST_VALUE);
            }
}
